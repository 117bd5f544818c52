package node

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/tidemark-log/tidemark/runtime/host"
)

// Errors of Start, which may come wrapped.
var (
	ErrInUse     = errors.New("is in use by another Tidemark process")
	ErrNoData    = errors.New("holds no Tidemark data")
	ErrNoArchive = errors.New("the cluster's archive is not named")
)

// The entries of a data directory, beside a keeperName for each WAL.
const (
	lockName     = "lock"
	catalogName  = "catalog"
	archiveName  = "archive"
	keeperPrefix = "keeper-"
)

func keeperName(i int) string { return keeperPrefix + strconv.Itoa(i) }

// dataDir is a data directory that this process has locked, and the other
// directories that it has open.
type dataDir struct {
	path       string
	keepers    int // The directory had so many keepers.
	hadCatalog bool
	abandoned  bool         // The directory's new catalog is to be removed again.
	lock       *flock.Flock // It is nil if the roles keep nothing.
	dirs       []*host.Dir
	disks      []*diskDir
}

func openDataDir(o Options) (*dataDir, error) {
	if !o.Roles.has(Visor) && !o.Roles.has(Keeper) {
		return &dataDir{}, nil
	}
	path, err := filepath.Abs(o.Dir)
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
	d := &dataDir{path: path, hadCatalog: has(catalogName), lock: flock.New(filepath.Join(path, lockName), flock.SetPermissions(0o600))}
	for has(keeperName(d.keepers)) {
		d.keepers++
	}
	if i := slices.IndexFunc(entries, d.isStrayKeeper); i >= 0 {
		return nil, fmt.Errorf("%s has %s but no %s; put that back, or rename the one that is there", path, entries[i].Name(), keeperName(d.keepers))
	}
	if err := d.checkFit(o); err != nil {
		return nil, err
	}
	// A directory that has other things in it keeps its mode. Our own entries are private anyway.
	if len(entries) == 0 {
		if err := MakePrivate(path); err != nil {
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

// CheckIdle returns ErrInUse, wrapped, if a process has the data directory or disk.
func CheckIdle(dir string) error {
	path := filepath.Join(dir, lockName)
	if IsDisk(dir) {
		path = dir
	}
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	switch locked, err := lock.TryRLock(); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !locked:
		return fmt.Errorf("%s %w", dir, ErrInUse)
	default:
		return lock.Unlock()
	}
}

// isStrayKeeper reports whether an entry is a keeper's that would not be started.
func (d *dataDir) isStrayKeeper(e fs.DirEntry) bool {
	i, err := strconv.Atoi(strings.TrimPrefix(e.Name(), keeperPrefix))
	return err == nil && e.Name() == keeperName(i) && i > d.keepers
}

// checkFit refuses a directory that lacks what the roles need, or has data that
// they would leave unused without a word.
func (d *dataDir) checkFit(o Options) error {
	embeds := o.Roles.has(Visor) && o.Etcd == nil
	switch {
	case o.Mending:
		return nil
	case d.hadCatalog && !o.Roles.has(Visor):
		return fmt.Errorf("%s has a catalog, so it is a visor's or serve's; give the keeper a directory of its own", d.path)
	case d.hadCatalog && !embeds:
		return fmt.Errorf("%s is a catalog, and none is copied to an outside etcd; leave out --etcd, or begin in another directory", d.catalogPath())
	case d.keepers > 0 && !o.Roles.has(Keeper):
		return fmt.Errorf("%s holds a keeper's events; move it to a directory of its own, and run a keeper on that", filepath.Join(d.path, keeperName(0)))
	case d.keepers > 1 && o.Roles == Keeper:
		return fmt.Errorf("%s has %d keepers; move each to a directory of its own, as %s", d.path, d.keepers, keeperName(0))
	case d.keepers > 0 && embeds && !d.hadCatalog && len(o.Join) == 0:
		return fmt.Errorf("%s is missing, and without it the rest of the data cannot be read; put it back, or run 'tidemark archive rebuild --data %s'",
			d.catalogPath(), o.Dir)
	case o.MustExist && !d.hadCatalog && exists(OwnArchive(d.path)):
		return fmt.Errorf("%s has an archive and no catalog; if that is lost, run 'tidemark archive rebuild --data %[2]s'; "+
			"if the archive is ChronoLog's, 'tidemark archive adopt --data %[2]s'", d.path, o.Dir)
	case o.MustExist && !d.hadCatalog:
		return fmt.Errorf("%s %w", d.path, ErrNoData)
	default:
		return nil
	}
}

// MakePrivate makes a directory, durably, that others cannot read.
func MakePrivate(path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	if err := os.Chmod(path, 0o700); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return host.SyncParent(path)
}

func (d *dataDir) catalogPath() string { return filepath.Join(d.path, catalogName) }

// sub opens a directory in the data directory, and makes it if it is absent.
func (d *dataDir) sub(name string) (*host.Dir, string, error) {
	path := filepath.Join(d.path, name)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := MakePrivate(path); err != nil {
			return nil, "", err
		}
	}
	return d.open(path)
}

// archive opens the configured archive, which must exist, or else our own.
func (d *dataDir) archive(configured string) (*host.Dir, string, error) {
	if configured == "" {
		// Ours is made before all else. A second would split the events between the two.
		own := OwnArchive(d.path)
		if _, err := os.Lstat(own); errors.Is(err, fs.ErrNotExist) && d.hadCatalog {
			return nil, "", fmt.Errorf("%s is missing; put it back, or if the archive is elsewhere set grapher.hdf5_archive_dir, or archive=stores", own)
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
	for _, disk := range d.disks {
		err = errors.Join(err, disk.close())
	}
	if d.abandoned {
		err = errors.Join(err, os.RemoveAll(d.catalogPath()))
	}
	if d.lock == nil {
		return err
	}
	return errors.Join(err, d.lock.Unlock())
}
