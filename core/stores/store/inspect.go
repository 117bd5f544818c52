package store

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/ordered"
)

const (
	// probeInterval is how often a disk is asked whether it is there, and how full.
	probeInterval = 5 * time.Second
	// patience is how long a disk or a piece may fail to be read before it is given up.
	// A verdict that came too soon would have good pieces replaced and deleted.
	patience = 45 * time.Second
)

// suspect is a piece whose state is in doubt.
type suspect struct {
	key   Key
	since env.Instant
}

func (s *Store) suspect(d *disk, k Key) {
	if !d.suspected[k] {
		d.suspected[k], d.suspects = true, append(d.suspects, &suspect{k, s.env.Now()})
		d.alarm.Broadcast()
	}
}

// runInspector watches a disk, and resolves its suspects. Each disk has its own, so that one
// which hangs holds up no other.
func (s *Store) runInspector(d *disk) {
	known := 0 // how many suspects have had a look since the last probe
	for probeAt := s.env.Now().Add(probeInterval); ; known = len(d.suspects) {
		if !env.Await(d.alarm, probeAt, func() bool { return len(d.suspects) > known }) {
			s.tidy(d)
			if d.works() {
				s.probe(d)
			}
			if !d.works() {
				s.remount(d)
			}
			probeAt, known = s.env.Now().Add(probeInterval), 0
		}
		for i := known; i < len(d.suspects); i++ {
			if doubt := d.suspects[i]; s.resolve(d, doubt) {
				delete(d.suspected, doubt.key)
				d.suspects, i = slices.Delete(d.suspects, i, i+1), i-1
			}
		}
	}
}

func (s *Store) probe(d *disk) {
	s.beat(d)
	files := d.files
	free, err := askDisk(s, d, hangTime, func() (int64, error) {
		f, err := files.Open(IdentityName)
		if err != nil {
			return 0, err
		}
		_ = f.Close() // nothing was written
		return files.Free()
	})
	if s.env.Unlucky("store misses a disk") {
		err = fs.ErrNotExist
	}
	switch now := s.env.Now(); {
	case !d.works():
	case err == nil:
		d.free, d.failingSince = free, 0
	case errors.Is(err, fs.ErrNotExist), d.failingSince != 0 && now.Sub(d.failingSince) >= patience:
		s.unmount(d, err)
	case d.failingSince == 0:
		d.failingSince = now
	}
}

// resolve reports whether a suspect's state is known now.
func (s *Store) resolve(d *disk, doubt *suspect) (known bool) {
	k := doubt.key
	s.exclusively(d, k, func() {
		known = d.stateOf(k) == absent || s.check(d, k) == nil
		if !known && s.env.Now().Sub(doubt.since) >= patience {
			s.condemn(d, k, errors.New("it cannot be read"))
			known = true // until a reader or the scrubber comes by
		}
	})
	return known
}

// check reads a piece and records what it finds. It fails if the disk does, and nothing
// is known then. The caller has the piece to itself.
func (s *Store) check(d *disk, k Key) error {
	was, files := d.stateOf(k), d.files
	err := inFrames(k, func(offset, length int64) error {
		return s.onDisk(d, func() error {
			_, err := ReadPiece(files, k, offset, length)
			return err
		})
	})
	if err == nil && was != valid {
		err = s.onDisk(d, func() error { return files.SyncDir(path.Dir(k.Path)) }) // its commit may have got no further
	}
	switch {
	case err == nil && was != valid:
		s.env.Probe("store finds a doubtful piece sound")
		s.note(d, k, valid)
	case errors.Is(err, fs.ErrNotExist):
		s.note(d, k, absent)
	case errors.Is(err, errCorrupt):
		s.condemn(d, k, err)
	default:
		return err
	}
	return nil
}

func (s *Store) condemn(d *disk, k Key, why error) {
	if d.stateOf(k) == valid {
		s.countDamage(d, k, why)
		s.note(d, k, invalid)
	}
}

func (s *Store) countDamage(d *disk, k Key, why error) {
	s.env.Probe("store finds a damaged piece")
	s.env.Log().Warn("a piece is damaged, and will be made again from the others", "disk", d.Path, "piece", k.File(), "cause", why)
	s.totals.DamagedPieces++
}

// runScrubber reads every piece once in each interval, or as often as its rate allows. Each
// lap begins at random, so that a store which restarts often still gets to all.
func (s *Store) runScrubber() {
	type object struct {
		disk *disk
		path string
	}
	for {
		var lap []object
		for _, d := range s.disks {
			for _, path := range ordered.Keys(d.objects) {
				lap = append(lap, object{d, path})
			}
		}
		if len(lap) == 0 {
			s.env.Sleep(min(s.settings.ScrubInterval, time.Minute))
			continue
		}
		first := s.env.Random() % uint64(len(lap))
		for _, o := range slices.Concat(lap[first:], lap[:first]) {
			bytes := s.scrub(o.disk, o.path)
			s.env.Sleep(max(s.settings.ScrubInterval/time.Duration(len(lap)+1), time.Duration(bytes*int64(time.Second)/int64(s.settings.ScrubRate))))
		}
	}
}

func (s *Store) scrub(d *disk, path string) (bytes int64) {
	for _, h := range slices.Clone(d.objects[path]) {
		k := Key{path, h.size, h.part}
		s.exclusively(d, k, func() {
			if d.stateOf(k) != absent && s.check(d, k) != nil {
				s.suspect(d, k)
			}
		})
		bytes += k.bytes()
	}
	s.totals.ScrubbedBytes += uint64(bytes)
	return bytes
}
