package ship

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// identify gives each place to the file that it is of, and marks the files that are only copies.
// Several files may have a place's bytes, so the surest signs are used first.
func (k *look) identify() {
	for i := range k.Places {
		unchanged := func(f *file) bool { return !f.live && f.place == nil && f.Stat == k.Places[i].Seen }
		if at := slices.IndexFunc(k.files, unchanged); at >= 0 {
			k.files[at].place = &k.Places[i]
		}
	}
	// Compression keeps a file's time.
	k.match(func(p *place, f *file) bool {
		return f.packed && !p.Packed && f.Modified == p.Seen.Modified && f.begins(p.fingerprint) && k.whole(f).Offset == p.Seen.Size
	})
	k.findCopies()
	// A writer may add to a rotated file until it opens the new one. Without a time of birth, the inode may be another file's by now.
	k.match(func(p *place, f *file) bool {
		surely := f.Born != 0 || !f.live && p.Varied
		return p.Rotated && f.sameFile(p.Seen) && surely && f.begins(p.fingerprint)
	})
	// Not every program that compresses or moves a file keeps its time.
	k.match(func(p *place, f *file) bool {
		return p.Rotated && !p.Packed && (f.packed || p.Moving && !f.live) && f.begins(p.fingerprint) && f.endsAt(p.Offset)
	})
	// The file that was being read is the oldest that fits. After copytruncate that is the copy, whatever the live file holds by now.
	k.match(func(p *place, f *file) bool {
		beingRead := !p.Rotated || p == k.newest() && !p.Packed && !f.live
		return beingRead && (p.Varied || !f.succeeds(p)) && f.begins(p.fingerprint)
	})
	k.match(func(p *place, f *file) bool { return p.Varied && !f.live && f.begins(p.fingerprint) })
}

// succeeds reports whether a live file was made, and then written, in the place of the one that was last seen.
// A file that is moved, restored or mirrored keeps a time from before its birth.
func (f *file) succeeds(p *place) bool {
	return f.live && p.Seen.Born != 0 && f.Born > p.Seen.Born && f.Modified >= f.Born
}

// doubtIdentity says so if a live file has a place only because it has the same bytes.
func (k *look) doubtIdentity(f *file, p *place) {
	// On a network file system a file's time may change some while after its last write.
	retimed := f.Size == p.Seen.Size && f.Modified > p.Seen.Modified && (!p.Varied || k.caughtUp == 0)
	switch {
	case !f.live || p.Offset == 0:
	case !f.sameFile(p.Seen):
		k.doubt = fmt.Errorf("the file has been replaced by one that begins with the %d bytes that were sent, and those are not sent again", p.Offset)
	case retimed:
		k.doubt = errors.New("the file has a new time but has not grown; if the same lines were written again, they are not sent again")
	}
}

// match gives each place that has no file yet to the oldest free file that fits.
func (k *look) match(fits func(*place, *file) bool) {
	for i := range k.Places {
		p := &k.Places[i]
		if k.fileOf(p) != nil {
			continue
		}
		for _, f := range k.candidates(i) {
			if f.place == nil && f.original == nil && fits(p, f) {
				f.place = p
				break
			}
		}
	}
}

// candidates returns the files that a place may be of. If its bytes are such as many
// files have, that is only those between the files of the places before and after it.
func (k *look) candidates(i int) []*file {
	if k.Places[i].Varied {
		return k.files
	}
	from, to := 0, len(k.files)
	for j := range k.Places {
		switch at := slices.Index(k.files, k.fileOf(&k.Places[j])); {
		case at < 0:
		case j < i:
			from = max(from, at+1)
		case j > i && at >= from:
			to = min(to, at)
		}
	}
	return k.files[from:to]
}

func (k *look) fileOf(p *place) *file {
	for _, f := range k.files {
		if f.place == p {
			return f
		}
	}
	return nil
}

// newest returns the last place that lines were read from, or nil.
func (k *look) newest() *place {
	for i := len(k.Places) - 1; i >= 0; i-- {
		if !k.Places[i].Spare {
			return &k.Places[i]
		}
	}
	return nil
}

// findCopies marks each unknown file that is a copy of a newer file's beginning. Rotation by
// copytruncate makes one for a moment, and rotation by copy for good.
func (k *look) findCopies() {
	for i, f := range slices.Backward(k.files) {
		renamed := slices.ContainsFunc(k.Places, func(p place) bool { return f.sameFile(p.Seen) && (f.Born != 0 || !p.Rotated) })
		if f.place != nil || f.live || f.Size == 0 || renamed || k.notes[f.Stat].own {
			continue
		}
		for _, newer := range k.files[i+1:] {
			if f.original == nil && newer.original == nil && k.repeats(f, newer) {
				k.judgeCopy(f, newer, newer == k.files[i+1] && (newer.live || newer.kind == moving) && !f.packed)
			}
		}
		k.notes[f.Stat].own = f.original == nil
	}
}

// repeats reports whether a file was made after a newer one that begins with all of its bytes.
func (k *look) repeats(f, newer *file) bool {
	if newer.packed || f.began() < newer.Born {
		return false
	}
	head := f.head(Window)
	return len(head) > 0 && bytes.Equal(head, newer.head(int64(len(head)))) && newer.begins(k.whole(f))
}

// judgeCopy tells a copy from a file whose lines have merely been logged again since a truncation.
// Where nothing shows which it is, the lines are sent, since that loses none. Only the latest rotation can be in the making.
func (k *look) judgeCopy(f, newer *file, latest bool) {
	whole := k.whole(f)
	switch {
	case latest && !k.settled(f):
		f.original, k.unsettled = newer, true
	case newer.kind == moving && latest, whole.Varied && (newer.Size > whole.Offset || newer.Modified <= f.Modified):
		f.original = newer
	}
}

// whole is the file's method, which it calls only once for a file that does not change.
func (k *look) whole(f *file) fingerprint {
	n := k.notes[f.Stat]
	if n.whole.Offset == 0 {
		n.whole = f.whole()
	}
	return n.whole
}

// copiesHold reports whether no original has been truncated during the look.
func (k *look) copiesHold() bool {
	return !slices.ContainsFunc(k.files, func(f *file) bool { return f.original != nil && !f.original.begins(k.whole(f)) })
}
