package backup

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/manifest"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/rebuild"
)

// MarkDir is what a backup has and other archives have not.
const MarkDir = rebuild.BackupDir

const (
	markPath    = MarkDir + "/source.json"
	markVersion = 1
	// lostAndFound is all that an empty disk has.
	lostAndFound = "lost+found"
)

// mark says whose backup a directory is, from before it has any of the files.
type mark struct {
	Version int    `json:"version"`
	Cluster uint64 `json:"cluster"`
}

// directory is where backups go. All its methods block, and belong inside Offload.
type directory struct{ archive.Directory }

var errLive = errors.New("it is a cluster's archive, and no backup; name another directory")

// source returns the cluster whose backup this is. Without a mark, its error wraps fs.ErrNotExist.
func (d directory) source() (cluster uint64, err error) {
	var m mark
	switch err := archive.Stream(d, markPath, func(r *io.SectionReader) error { return json.NewDecoder(r).Decode(&m) }); {
	case err != nil:
		return 0, fmt.Errorf("%s: %w", markPath, err)
	case m.Version > markVersion:
		return 0, fmt.Errorf("a newer release wrote it, in version %d; use that release", m.Version)
	}
	return m.Cluster, nil
}

// epoch returns that of the newest backup, or 0 if there is none.
func (d directory) epoch() (uint64, error) {
	contents, err := d.Contents()
	if slices.ContainsFunc(contents.Logs, func(log string) bool { return log != manifest.BaseLog(manifest.EpochOf(log)) }) {
		return 0, errLive // a grapher has been at work here
	}
	return contents.Epoch(), err
}

// Check returns an error unless a directory is empty or has a backup, finished or
// not. It changes nothing. It blocks, and belongs inside Offload.
func Check(disk env.FS) error {
	_, err := directory{archive.Directory{FS: disk}}.check(anyCluster)
	return err
}

const anyCluster = 0

// check is Check for one cluster's backup.
func (d directory) check(cluster uint64) (marked bool, err error) {
	source, err := d.source()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, d.checkEmpty()
	case err != nil:
		return false, err
	case source != cluster && cluster != anyCluster:
		return false, fmt.Errorf("it is the backup of another cluster, %x, and this is %x; name another directory", source, cluster)
	}
	epoch, err := d.epoch()
	// A log that is damaged has no owner, and the run replaces it.
	if owner, unread := manifest.Owner(d.FS, manifest.BaseLog(epoch)); unread == nil && owner != source {
		return false, errLive // it has been rebuilt for another catalog
	}
	return true, err
}

func (d directory) checkEmpty() error {
	names, err := d.List(".")
	names = slices.DeleteFunc(names, func(name string) bool { return name == MarkDir || name == archive.TempDir || name == lostAndFound })
	switch {
	case slices.Contains(names, manifest.Dir), slices.Contains(names, archive.InventoryDir):
		return errLive
	case len(names) > 0:
		return fmt.Errorf("it is no backup, and has other things in it, such as %q; name a directory that is new or empty", names[0])
	default:
		return err
	}
}

// claim readies the directory for a run.
func (d directory) claim(cluster uint64) error {
	marked, err := d.check(cluster)
	if err != nil {
		return err
	}
	if err := d.MakeDirs(MarkDir); err != nil {
		return err
	}
	if err := d.RemoveDrafts(func(archive.FileName) bool { return true }); err != nil {
		return err
	}
	if marked {
		return d.FS.SyncDir(MarkDir) // the run that wrote the mark may have died before it could
	}
	return d.Put(markPath, archive.FileName{}, func(w io.Writer) error { return json.NewEncoder(w).Encode(mark{markVersion, cluster}) })
}

// commit makes b the directory's backup, as the next epoch. Its files must be in place.
func (d directory) commit(b *Backup) error {
	last, err := d.epoch()
	if err != nil {
		return err
	}
	// The files' names are made durable only now, along with those that an interrupted run has left.
	for _, s := range b.Inventory.Stories {
		if life := manifest.LifeOf(s); len(b.Files[life]) > 0 {
			if err := d.FS.SyncDir(life.Dir()); err != nil {
				return err
			}
		}
	}
	epoch := b.Inventory.Epoch
	epoch.Number, epoch.BaseRecords = last+1, 1
	for range b.records {
		epoch.BaseRecords++
	}
	if err := archive.WriteInventory(d, b.Inventory, archive.FileName{}); err != nil {
		return err
	}
	if err := d.MakeDirs(manifest.Dir); err != nil {
		return err
	}
	return d.Put(manifest.Path(manifest.BaseLog(epoch.Number)), archive.FileName{}, func(w io.Writer) error {
		_, err := manifest.WriteBase(w, b.Inventory.Cluster, epoch.Number, b.Began, b.records)
		return err
	})
}

// prune removes what b, which has been committed, has made needless. The earlier
// logs go first, so that no record outlasts its file.
func (d directory) prune(b *Backup) (files int64, err error) {
	epoch := b.Inventory.Epoch.Number
	// A file that has no name of our making is known to be ours only by a record.
	recorded := map[string]bool{}
	if earlier, err := d.read(epoch - 1); err == nil {
		recorded = baseNames(earlier)
	}
	for _, newest := range []string{manifest.Path(manifest.BaseLog(epoch)), archive.InventoryPath(epoch)} {
		dir, keep := path.Dir(newest), path.Base(newest)
		if _, err := d.removeIf(dir, func(base string) bool { return base != keep && path.Ext(base) == path.Ext(keep) }); err != nil {
			return 0, err
		}
	}
	needed := baseNames(b)
	dirs, err := storyDirs(d)
	for _, dir := range dirs {
		n, failure := d.removeIf(dir, func(base string) bool {
			_, ours := archive.ParseFileName(base)
			return !needed[base] && (ours || recorded[base])
		})
		files, err = files+n, cmp.Or(err, failure)
	}
	return files, err
}

// baseNames leaves the directories out, since a disk that ignores letter case may
// list a file under another story's than its own.
func baseNames(b *Backup) map[string]bool {
	names := map[string]bool{}
	for f := range b.All() {
		names[path.Base(f.Path)] = true
	}
	return names
}

func (d directory) removeIf(dir string, doomed func(base string) bool) (int64, error) {
	names, err := list(d, dir)
	if names = slices.DeleteFunc(names, func(base string) bool { return !doomed(base) }); len(names) == 0 {
		return 0, err
	}
	return int64(len(names)), d.Remove(dir, names...)
}

// storyDirs returns whatever lies where a story's directory would.
func storyDirs(a archive.Tree) (dirs []string, err error) {
	chronicles, err := a.List(".")
	for _, chronicle := range chronicles {
		if _, ok := name.Unescape(chronicle); !ok {
			continue
		}
		stories, failure := list(a, chronicle)
		for _, story := range stories {
			dirs = append(dirs, chronicle+"/"+story)
		}
		err = cmp.Or(err, failure)
	}
	return dirs, err
}

// list passes over what cannot be ours: links, and directories such as lost+found that are another user's.
func list(a archive.Tree, dir string) ([]string, error) {
	names, err := a.List(dir)
	if errors.Is(err, env.ErrSymlink) || errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	return names, err
}
