package store

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/ordered"
)

// A roll call makes sure that pieces are there, at their full length. It reads none of
// them, and so finds such losses long before the scrubber would.
const (
	rollCallRest = 30 * time.Second       // between two of a whole disk
	rollCallPace = 100 * time.Millisecond // between two objects, except just after a mount
	// newestPieces is how many are called before a disk is taken into use. A disk that
	// loses writes loses its newest, and calling millions would hold up a start for long.
	newestPieces = 1024
)

// measure returns errShort or fs.ErrNotExist if a piece is not all there.
func measure(disk env.FS, k Key) error {
	f, err := disk.Open(k.File())
	if err != nil {
		return err
	}
	defer f.Close()
	size, err := f.Size()
	if err == nil && size < k.fileBytes() {
		return errShort
	}
	return err
}

// newest returns the pieces of the objects that graphers wrote last.
func newest(pieces []Key) (chosen []Key) {
	type dated struct {
		Key
		archive.FileName
	}
	all := make([]dated, len(pieces))
	for i, k := range pieces {
		all[i].Key = k
		all[i].FileName, _ = archive.ParseFileName(path.Base(k.Path)) // a checkpoint comes last
	}
	slices.SortStableFunc(all, func(a, b dated) int {
		return cmp.Or(cmp.Compare(b.Process, a.Process), cmp.Compare(b.Sequence, a.Sequence))
	})
	for _, each := range all[:min(len(all), newestPieces)] {
		chosen = append(chosen, each.Key)
	}
	return chosen
}

// callPiece has a valid piece checked if it is not all there.
func (s *Store) callPiece(d *disk, k Key) {
	if d.stateOf(k) != valid {
		return
	}
	files := d.files
	if err := s.onDisk(d, func() error { return measure(files, k) }); errors.Is(err, fs.ErrNotExist) || errors.Is(err, errShort) {
		s.suspect(d, k)
	}
}

func (s *Store) runRollCalls(d *disk) {
	for called := 0; ; {
		mount, pace := d.mounts, rollCallPace
		if mount != called {
			pace = 0
		}
		for _, path := range ordered.Keys(d.objects) {
			if d.mounts != mount || !d.works() {
				break
			}
			for _, h := range slices.Clone(d.objects[path]) {
				s.callPiece(d, Key{path, h.size, h.part})
			}
			s.env.Sleep(pace)
		}
		called = mount
		env.Await(d.alarm, s.env.Now().Add(rollCallRest), func() bool { return d.mounts != called })
	}
}
