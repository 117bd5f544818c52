package ship

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
)

// A look decides a log's next step from its position and its files. It runs inside Offload, on a
// copy of the position. The files may change under it, so it counts only once it has been confirmed.
type look struct {
	position
	options *Options
	files   []*file
	notes   notes
	history *history // It is set if the position is lost.
	now     env.Instant
	wall    int64
	// caughtUp is the time of the last look that found nothing to send, or 0.
	caughtUp int64

	// source is the file that the step is from, or nil if there is no step.
	source *file
	dating
	bytes int
	// reachesEnd means that the step takes all that can be taken of the log for now.
	reachesEnd bool
	// unsettled means that time alone may change what there is to do.
	unsettled bool
	// halfLine is a file that ends in the middle of a line, if any.
	halfLine *file
	// needsHistory means that the log's place can be found only with more of its story.
	needsHistory bool
	// disturbed means that a file changed in a way that spoils the look.
	disturbed bool
	losses    []string
	// doubt is why lines that are taken to have been sent may be new ones.
	doubt error
	err   error
}

// notes are what a process has learnt of files that have not changed since.
type notes map[Stat]*note

type note struct {
	since env.Instant
	met   env.Instant // when the file was first seen, in any state
	whole fingerprint
	own   bool // The file is no copy.
}

// renew returns the notes on the files, which are new for those that have changed.
func (old notes) renew(files []*file, now env.Instant) notes {
	n := make(notes, len(files))
	for _, f := range files {
		if n[f.Stat] = old[f.Stat]; n[f.Stat] != nil {
			continue
		}
		n[f.Stat] = &note{since: now, met: now}
		for before, known := range old { // The order does not matter.
			if f.sameFile(before) && f.Size >= before.Size {
				n[f.Stat].met = min(n[f.Stat].met, known.met)
			}
		}
	}
	return n
}

// keepTimes drops what was learnt by reading, after a look that may have read other files than it meant to.
func (n notes) keepTimes() notes {
	for _, kept := range n { // The order does not matter.
		*kept = note{since: kept.since, met: kept.met}
	}
	return n
}

// settled reports whether a file has stayed as it is for a while. Its own time counts only if that is
// well in the past, since it may come from another host's clock.
func (k *look) settled(f *file) bool {
	return k.now.Sub(k.notes[f.Stat].since) >= settleTime || k.wall-f.Modified > int64(time.Minute)
}

func (k *look) run() {
	if len(k.files) == 0 {
		k.noteMissing()
		return
	}
	k.Missing = 0
	k.identify()
	if k.Lost && !k.unsettled {
		k.recover()
	}
	if !k.Lost && !k.unsettled {
		k.adopt()
		k.step()
	}
	k.disturbed = k.disturbed || !k.copiesHold()
	for _, f := range k.files {
		k.disturbed = k.disturbed || errors.Is(f.err, fs.ErrNotExist)
		k.err = cmp.Or(k.err, f.err)
	}
}

// noteMissing keeps the places, since the files may only be out of sight, as on a file system that is not mounted.
func (k *look) noteMissing() {
	if k.Missing == 0 && (k.Intent != nil || k.Behind) {
		k.lose("all of its files are gone, and some of their lines had not been sent")
	}
	k.Missing = cmp.Or(k.Missing, k.wall)
}

func (k *look) lose(format string, args ...any) {
	k.losses = append(k.losses, fmt.Sprintf(format, args...))
}

// adopt brings the places up to date with their files, and drops those that have none.
func (k *look) adopt() {
	k.turnToCopy()
	k.noteGone()
	newest := k.newest()
	// The room is for new places, which must not move the others.
	kept := make([]place, 0, len(k.Places)+len(k.files))
	for i := range k.Places {
		p := &k.Places[i]
		switch f := k.fileOf(p); {
		case f != nil:
			k.doubtIdentity(f, p)
			p.Done = p.Done && f.Stat == p.Seen
			p.see(f)
			kept = append(kept, *p)
			f.place = &kept[len(kept)-1]
		case k.intends(p):
			k.Intent = nil
			fallthrough
		case p == newest && !k.missedNothingAfter(p):
			k.lose("rotation has outrun the shipper: the file that it had read up to byte %d is gone, with any lines after those", p.Offset)
		}
	}
	k.Places = kept
	k.takeBack()
}

// missedNothingAfter reports whether a file that is gone had been sent, and the oldest that is left was there by then.
func (k *look) missedNothingAfter(p *place) bool { return p.Done && k.files[0].Modified < k.caughtUp }

// turnToCopy saves what it can of an intent whose file has been truncated, from a copy that ends within its range.
func (k *look) turnToCopy() {
	at := slices.IndexFunc(k.Places, func(p place) bool { return k.intends(&p) })
	if at < 0 || k.fileOf(&k.Places[at]) != nil {
		return
	}
	for _, f := range slices.Backward(k.files) {
		if p := f.place; p != nil && p.Spare && p.Generation == k.Intent.From.Generation && p.Offset > k.Intent.From.Offset {
			k.lose("the file was truncated, and its copy lacks the lines after byte %d", p.Offset)
			p.Spare, k.Places[at].Spare = false, true
			return
		}
	}
}

func (k *look) intends(p *place) bool {
	return k.Intent != nil && k.Intent.From.Generation == p.Generation && !p.Spare
}

// step repeats the intent, or else makes one for the oldest file that has something to send.
func (k *look) step() {
	for _, f := range k.files {
		if f.place != nil && k.intends(f.place) {
			from := k.Intent.From.Offset
			k.take(f, f.read(from, int(f.place.Offset-from)))
			k.disturbed = k.bytes != int(f.place.Offset-from) || !f.begins(f.place.fingerprint)
			if k.options.Format.stops(k.dating) { // The flags have changed since the intent was made, and its other lines must not be dropped.
				k.err = k.stoppedAt(f, from)
			}
			return
		}
	}
	for i, f := range k.files {
		if f.original != nil || f.Size == 0 || f.place != nil && f.place.Done {
			continue
		}
		if passed := k.advance(f, k.files[i+1:]); !passed {
			return
		}
	}
	k.Behind, k.reachesEnd = false, true
}

// advance makes a step from a file if it can. It reports whether the newer files may have their turn instead.
func (k *look) advance(f *file, newer []*file) (passed bool) {
	var from int64
	if f.place != nil {
		from = f.place.Offset
	}
	next := slices.IndexFunc(newer, func(n *file) bool { return n.Size > 0 })
	superseded := next >= 0 && (newer[next].Modified >= f.Modified || k.settled(f))
	r := k.readRange(f, from, superseded)
	if r.last && !bytes.HasSuffix(r.text, []byte("\n")) && r.size < len(r.text) {
		k.halfLine = f
	}
	switch {
	case r.size > 0:
		k.intend(f, r)
		k.reachesEnd = r.last && next < 0 && k.bytes == r.size
		k.Behind = !k.reachesEnd
		return false
	case len(r.text) > 0:
		open := bytes.IndexByte(r.text, '\n') >= 0 // The next line may continue the last event.
		k.unsettled = k.unsettled || superseded || open
		// A file's time shows that its writer has yet to leave it, unless the file is a copy that has just been made.
		return !superseded && (next < 0 || !open || k.now.Sub(k.notes[f.Stat].met) >= 2*settleTime)
	case f.damage != nil && !k.settled(f):
		k.unsettled = true
		return false
	case f.damage != nil:
		k.lose("%s cannot be read beyond byte %d: %v", f.path, from, f.damage)
		k.placeOf(f).Done = true
	case f.place != nil && !f.live:
		f.place.Done = true
	}
	k.disturbed = k.disturbed || f.place != nil && !f.begins(f.place.fingerprint)
	return true
}

// A reading is some of a file from an offset.
type reading struct {
	from int64
	// before is the Window before the offset, and text follows it in the same array.
	before, text []byte
	// size is how much of the text makes events that have ended.
	size int
	// last means that the file has no more such events.
	last bool
}

// readRange reads enough for at least one event, if the file has one.
func (k *look) readRange(f *file, from int64, superseded bool) reading {
	back := int(min(from, Window))
	for limit := k.options.StepBytes; ; limit = min(2*limit, event.MaxPayloadBytes) {
		want := limit
		if !f.packed {
			want = int(min(int64(limit), max(f.Size-from, 0)+Window))
		}
		buf := f.read(from-int64(back), back+want)
		if len(buf) < back {
			k.disturbed = true
			return reading{}
		}
		r := reading{from: from, before: buf[:back], text: buf[back:]}
		lines, events := k.options.Format.cut(r.text)
		atEnd := len(r.text) < want
		switch unread := r.text[lines:]; {
		case bytes.IndexByte(unread, '\n') >= 0, !atEnd && events > 0:
			r.size = events
		case !atEnd && want < limit: // The file has grown since it was listed.
			k.disturbed = true
		case !atEnd && limit < event.MaxPayloadBytes:
			continue
		case !atEnd: // No event can be longer, so this one is split.
			r.size = cmp.Or(lines, limit)
		case f.packed && f.damage == nil, (superseded || f.packed) && (len(unread) == 0 || k.settled(f)):
			r.size, r.last = len(r.text), true
		case k.options.Once || k.settled(f):
			r.size, r.last = lines, true
		default:
			r.size, r.last = events, true
		}
		return r
	}
}

// intend makes a reading the intent, and moves the file's place past it.
func (k *look) intend(f *file, r reading) {
	through := r.before[:len(r.before)+len(r.text)]
	head := through
	if r.from > Window {
		head = f.head(Window)
	}
	fingerprintAt := func(size int) fingerprint {
		offset, end := r.from+int64(size), len(r.before)+size
		return newFingerprint(offset, head[:min(int64(len(head)), offset, Window)], through[max(end-Window, 0):end])
	}
	if k.err = k.options.Format.checkText(f, head); k.err != nil {
		return
	}
	k.disturbed = k.disturbed || f.place != nil && fingerprintAt(0) != f.place.fingerprint
	p := k.placeOf(f)
	k.Intent = &intent{From: Spot{p.Generation, r.from}, Previous: k.Previous}
	k.Stamp = max(k.wall, k.Stamp+1)
	k.take(f, r.text[:r.size])
	if k.options.Format.stops(k.dating) {
		if len(k.events) == 0 {
			k.err = k.stoppedAt(f, r.from)
			return
		}
		end, _ := spotOf(k.events[len(k.events)-1].Key, k.ID)
		k.bytes, k.undated, k.cause = int(end.Offset-r.from), 0, nil
	}
	p.fingerprint, p.Spare, k.Previous = fingerprintAt(k.bytes), false, k.previous
	k.spareCopies(f)
	// If a power cut took lines that had been sent, the file would no longer fit its fingerprint.
	if f.err == nil {
		f.err = f.content.Sync()
	}
}

func (k *look) stoppedAt(f *file, offset int64) error {
	return fmt.Errorf("%s, after byte %d: %w", path.Base(f.path), offset, k.cause)
}

// take makes the events of the intent.
func (k *look) take(f *file, text []byte) {
	format := k.options.Format
	k.source, k.bytes = f, len(text)
	k.dating = format.date(format.split(text, k.Stamp, k.ID, k.Intent.From), k.Intent.Previous, k.Stamp)
}

// placeOf returns a file's place, which it makes if need be.
func (k *look) placeOf(f *file) *place {
	if f.place == nil {
		k.addPlace(f, place{Generation: k.Next, fingerprint: newFingerprint(0, nil, nil)})
		k.Next++
	}
	return f.place
}

func (k *look) addPlace(f *file, p place) {
	p.see(f)
	k.Places = append(k.Places, p)
	f.place = &k.Places[len(k.Places)-1]
}

// spareCopies gives a place to each copy that the step has gone beyond. If the original
// were truncated now, the copy would no longer fit the original's place, and would pass for new.
func (k *look) spareCopies(original *file) {
	for _, f := range k.files {
		if f.original == original && k.whole(f).Offset < original.place.Offset {
			k.addPlace(f, place{Generation: original.place.Generation, fingerprint: k.whole(f), Done: true, Spare: true})
			k.doubt = fmt.Errorf("%s is taken for a copy of the file's beginning; if the same lines were written again, they are not sent again", path.Base(f.path))
		}
	}
}

// confirm reports whether a second listing, made after the look, bears the look out. No file
// may have been renamed or replaced, and none that the look passed over may have changed.
func (k *look) confirm(again []*file) bool {
	passed := true
	return !k.disturbed && slices.EqualFunc(k.files, again, func(f, g *file) bool {
		passed = passed && f != k.source
		// An empty rotation may have become a copy. Without a time of birth, any may be a new file with an old inode.
		mayChange := f.live || f == k.source || !passed && f.Born != 0 && f.Size > 0 && f.original == nil
		return f.path == g.path && f.sameFile(g.Stat) && (f.Stat == g.Stat || mayChange)
	})
}
