package node

import (
	"errors"
	"io/fs"
	"os"
	"sync"

	"github.com/gofrs/flock"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/runtime/host"
)

// diskDir is the directory that a store's disk has at its path. An open handle stays with a
// directory that is moved away or mounted over, so each use looks at the path again.
type diskDir struct {
	path string

	mu   sync.Mutex
	info fs.FileInfo
	dir  *host.Dir // It is nil while no directory is open.
	lock *flock.Flock
}

// open implements store.Disk's Open. It locks the directory itself. A lock file would be left in
// a directory that proves to be no store's, and would lock nothing once the disk had been emptied.
func (d *diskDir) open() (env.FS, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	info, err := os.Stat(d.path)
	if err != nil {
		return nil, err
	}
	if d.dir != nil && os.SameFile(info, d.info) {
		return d.dir, nil
	}
	_ = d.release() // The store lists whatever it finds next.
	lock, err := LockDir(d.path)
	if err != nil {
		return nil, err
	}
	dir, err := host.OpenDir(d.path)
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	d.info, d.dir, d.lock = info, dir, lock
	return dir, nil
}

func (d *diskDir) close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.release()
}

func (d *diskDir) release() error {
	if d.dir == nil {
		return nil
	}
	err := errors.Join(d.dir.Close(), d.lock.Unlock())
	d.dir, d.lock = nil, nil
	return err
}
