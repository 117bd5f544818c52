package node

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/tidemark-log/tidemark/runtime/host"
)

// Errors of Start, which come wrapped.
var (
	ErrInUse  = errors.New("is in use by another Tidemark process")
	ErrNoData = errors.New("holds no Tidemark data")
)

// The entries of a data directory, beside a keeperName for each WAL.
const (
	lockName    = "lock"
	catalogName = "catalog"
	archiveName = "archive"
)

func keeperName(i int) string { return fmt.Sprintf("keeper-%d", i) }

// dataDir is a data directory that this process has locked.
type dataDir struct {
	path    string
	keepers int // how many it had
	lock    *flock.Flock
	dirs    []*host.Dir
}

func openDataDir(path string, mustExist bool) (*dataDir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	d := &dataDir{path: path, lock: flock.New(filepath.Join(path, lockName), flock.SetPermissions(0o600))}
	for has(keeperName(d.keepers)) {
		d.keepers++
	}
	switch {
	case d.keepers > 0 && !has(catalogName):
		return nil, fmt.Errorf("%s is missing, and without it the rest of the data cannot be read; put it back", d.catalogPath())
	case mustExist && !has(catalogName):
		return nil, fmt.Errorf("%s %w", path, ErrNoData)
	case len(entries) == 0:
		// One that has other things in it keeps its mode. Ours are private anyway.
		if err := makePrivate(path); err != nil {
			return nil, err
		}
	}
	if locked, err := d.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s %w", path, ErrInUse)
	}
	return d, nil
}

// makePrivate makes a directory, durably, that others cannot read.
func makePrivate(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	if err := os.Chmod(path, 0o700); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	parent, err := os.Open(filepath.Dir(path))
	if errors.Is(err, fs.ErrPermission) {
		return nil // then somebody else made the entry
	} else if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

func (d *dataDir) catalogPath() string { return filepath.Join(d.path, catalogName) }

// sub opens a directory in the data directory, and makes it if it is absent.
func (d *dataDir) sub(name string) (*host.Dir, string, error) {
	path := filepath.Join(d.path, name)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := makePrivate(path); err != nil {
			return nil, "", err
		}
	}
	return d.open(path)
}

// archive opens the configured archive, which must exist, or else our own.
func (d *dataDir) archive(configured string) (*host.Dir, string, error) {
	if configured == "" {
		// Ours is made before any keeper. A second would split the events between the two.
		own := filepath.Join(d.path, archiveName)
		if _, err := os.Lstat(own); errors.Is(err, fs.ErrNotExist) && d.keepers > 0 {
			return nil, "", fmt.Errorf("%s is missing; put it back, or if the archive is elsewhere set grapher.hdf5_archive_dir", own)
		}
		return d.sub(archiveName)
	}
	path, err := filepath.Abs(configured)
	if err != nil {
		return nil, "", err
	}
	dir, _, err := d.open(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("the archive directory %s does not exist; mount it, or make it if it is new", path)
	}
	return dir, path, err
}

func (d *dataDir) open(path string) (*host.Dir, string, error) {
	dir, err := host.OpenDir(path)
	if err == nil {
		d.dirs = append(d.dirs, dir)
	}
	return dir, path, err
}

func (d *dataDir) close() (err error) {
	for _, dir := range d.dirs {
		err = errors.Join(err, dir.Close())
	}
	return errors.Join(err, d.lock.Unlock())
}
