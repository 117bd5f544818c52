package store

import (
	"fmt"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// hangTime is how long a disk may take over a little work before it is taken out of use.
const hangTime = 30 * time.Second

var errHung = fmt.Errorf("it has not answered for %v", hangTime)

// askDisk offloads work on a disk, and gives up on the disk if that takes longer than the
// limit. Nothing can interrupt a call that hangs, so the work then goes on by itself, and
// may yet take effect. The disk gets no more until all such work has ended.
func askDisk[T any](s *Store, d *disk, limit time.Duration, work func() (T, error)) (none T, _ error) {
	if d.hung {
		return none, errHung
	}
	var value T
	var err error
	done, ended := false, s.env.NewCond()
	d.calls++
	s.env.Go("disk", func() {
		value, err = env.Get(s.env, work)
		d.calls--
		done, d.hung = true, d.hung && d.calls > 0
		ended.Broadcast()
	})
	// Counting ticks keeps a pause of the whole process from being held against the disk.
	const tick = time.Second
	for waited, steps := tick, d.steps; !env.Await(ended, s.env.Now().Add(tick), func() bool { return done }); waited += tick {
		if d.steps != steps {
			waited, steps = 0, d.steps
		}
		if waited >= limit && !d.hung {
			s.env.Probe("store finds that a disk hangs")
			d.hung = true
			s.unmount(d, errHung)
		}
		if d.hung {
			return none, errHung
		}
	}
	return value, err
}

// onDisk is askDisk for a little work that returns only an error.
func (s *Store) onDisk(d *disk, work func() error) error {
	_, err := askDisk(s, d, hangTime, func() (struct{}, error) { return struct{}{}, work() })
	return err
}

// stepping is a disk's file system during a listing, which may rightly take long. It
// tells askDisk of each step.
type stepping struct {
	env.FS
	step func()
}

func (s *Store) stepping(d *disk, files env.FS) env.FS {
	return stepping{files, func() { s.env.Resume(func() { d.steps++ }) }}
}

func (s stepping) List(dir string) ([]string, error) {
	s.step()
	return s.FS.List(dir)
}

func (s stepping) Open(name string) (env.File, error) {
	s.step()
	return s.FS.Open(name)
}
