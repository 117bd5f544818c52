package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Directory is a Tree in a file system, local or shared.
type Directory struct {
	FS env.FS
	// SectionRecords, unless 0, is how many records of a log are read at a time.
	SectionRecords int
}

// TempDir holds objects until they are whole. With all of them in one place,
// clearing up after a crash takes one listing.
const TempDir = "%tmp"

const tempSuffix = ".tmp"

// CacheTime is longer than NFS, by default, remembers a directory or a name that it has missed.
const CacheTime = 75 * time.Second

// MakeDirs syncs the directories that exist too: whoever made them may have died
// before it could.
func (d Directory) MakeDirs(dir string) error {
	parent, wanted := path.Dir(dir), []string{TempDir, dir}
	if parent != "." {
		wanted = []string{TempDir, parent, dir}
	}
	for _, each := range wanted {
		if err := d.FS.Mkdir(each); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if err := d.FS.SyncDir("."); err != nil || parent == "." {
		return err
	}
	return d.FS.SyncDir(parent)
}

// Put implements Archive.
func (d Directory) Put(final string, draft FileName, write func(io.Writer) error) error {
	temp := TempDir + "/" + draft.String() + tempSuffix
	err := d.writeSynced(temp, write)
	if err == nil {
		err = d.FS.Rename(temp, final)
	}
	if err == nil {
		err = d.FS.SyncDir(path.Dir(final))
	}
	if err != nil {
		_ = d.FS.Remove(temp) // or else RemoveDrafts does
	}
	return err
}

func (d Directory) writeSynced(name string, write func(io.Writer) error) error {
	f, err := d.FS.Create(name)
	if err != nil {
		return err
	}
	err = write(io.NewOffsetWriter(f, 0))
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close()) // NFS reports a failed write as late as the close
}

// Open implements Archive.
func (d Directory) Open(path string) (Object, error) { return d.FS.Open(path) }

// List looks past NFS's cache. Its list is nil only if there is no such directory.
func (d Directory) List(dir string) ([]string, error) {
	d.Revalidate(dir)
	names, err := d.FS.List(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, env.ErrNotDir):
		return nil, nil
	case err != nil:
		return nil, err
	default:
		return append([]string{}, names...), nil
	}
}

// Revalidate opens each directory on the way to a path, from the root down,
// so that an NFS client asks the server again about names that it once missed.
func (d Directory) Revalidate(path string) {
	_ = d.FS.Revalidate(".") // the look-up that follows shows any fault
	for i, c := range path {
		if c == '/' {
			_ = d.FS.Revalidate(path[:i])
		}
	}
}

// Contents implements Archive.
func (d Directory) Contents() (manifest.Contents, error) { return manifest.List(d.FS) }

// ReadLog implements Archive.
func (d Directory) ReadLog(cluster uint64, log string, from manifest.Cursor) manifest.News {
	return manifest.ReadSection(d.FS, cluster, log, from, cmp.Or(d.SectionRecords, manifest.SectionRecords))
}

// Append implements Archive.
func (d Directory) Append(log manifest.Log, r manifest.Record, now int64) (manifest.Log, error) {
	next, err := log.Append(d.FS, r, now)
	if err != nil {
		return manifest.Log{}, err
	}
	if err := d.noteEnd(log, next); err != nil {
		return manifest.Log{}, fmt.Errorf("cannot list %s: %w", manifest.Path(log.Name), err)
	}
	return next, nil
}

// KeepCheckpoint implements Archive. The logs stay whole, for ChronoLog's readers.
func (d Directory) KeepCheckpoint(c manifest.Checkpoint, _ manifest.Positions, draft FileName, write func(io.Writer) error) error {
	before, err := d.Contents()
	if err == nil {
		err = d.MakeDirs(manifest.Dir)
	}
	if err == nil {
		err = d.Put(c.Path(), draft, write)
	}
	if err != nil || len(before.Checkpoints) < 2 {
		return err
	}
	var stale []string
	for _, older := range before.Checkpoints[1:] {
		stale = append(stale, path.Base(older.Path()))
	}
	return d.Remove(manifest.Dir, stale...)
}

// KeepInventory implements Archive.
func (d Directory) KeepInventory(inventory *wire.Inventory, draft FileName) error {
	return WriteInventory(d, inventory, draft)
}

// KeptInventory implements Archive.
func (d Directory) KeptInventory(epoch uint64) (*wire.Inventory, error) {
	return ReadInventoryOf(d, epoch)
}

// Root implements InDirectory.
func (d Directory) Root() Directory { return d }

// CheckOwner returns an error unless a cluster in this epoch may write here. It goes by the
// inventory too, since the manifest may have been lost with the catalog.
func (d Directory) CheckOwner(cluster, epoch uint64) error {
	if err := manifest.CheckOwner(d.FS, cluster, epoch); err != nil {
		return err
	}
	if kept, _ := ReadInventory(d); len(kept.GetStories()) > 0 && kept.Cluster != cluster && kept.Epoch.GetNumber() >= epoch {
		return fmt.Errorf("%s: %w", InventoryPath(kept.Epoch.GetNumber()), manifest.ErrOtherCatalog)
	}
	return nil
}
