package backup

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/ordered"
)

// upkeep is a history that a run is adding to. Its methods block, and belong inside Offload.
type upkeep struct {
	*History
	named      map[string]namedFile // by path: the files that the runs name
	unreadable map[uint64]error     // by number: the runs whose records are lost
	previous   *Backup              // the newest run that can be read, or nil
	mended     []string             // the paths of what has been written again
	removed    int64                // how many files of events have been
}

// namedFile is a file that a run's record names.
type namedFile struct {
	checked
	lastRun uint64
}

// claim readies the directory for a run of a cluster's, and mends its records and its mark.
func (d directory) claim(cluster uint64) (*upkeep, error) {
	h, err := d.check(cluster)
	if err != nil {
		return nil, err
	}
	if err := d.MakeDirs(recordDir); err != nil {
		return nil, err
	}
	if err := d.RemoveDrafts(func(archive.FileName) bool { return true }); err != nil {
		return nil, err
	}
	u := &upkeep{History: h, named: map[string]namedFile{}, unreadable: map[uint64]error{}}
	for _, run := range h.mark.Runs {
		if err := u.takeIn(run); err != nil {
			return nil, err
		}
	}
	u.noteLesserDamage()
	// The run that wrote a record may have died before it could make the name durable.
	if err := d.FS.SyncDir(recordDir); err != nil {
		return nil, err
	}
	h.mark.Cluster = cluster
	return u, d.writeMark(h.mark)
}

// twice repeats a read that has failed. An error may pass, and an accepted loss would then give up what is sound.
func twice[T any](read func() (T, error)) (T, error) {
	if value, err := read(); err == nil {
		return value, nil
	}
	return read()
}

// takeIn reads a run, and writes a copy of its record again if the other has had to stand in.
func (u *upkeep) takeIn(run Run) error {
	b, err := twice(func() (*Backup, error) { return u.Read(run) })
	if err != nil {
		u.unreadable[run.Number] = err
		return nil
	}
	written, err := u.dir.writeRecord(b)
	if run.Number <= u.marked {
		u.mended = append(u.mended, written...)
	}
	u.name(b)
	u.previous = b
	return err
}

func (u *upkeep) name(b *Backup) {
	for f := range b.All() {
		u.named[f.Path] = namedFile{b.checked(f), b.Number}
	}
}

// noteLesserDamage counts the mark and the view as mended if they need it. Every run replaces both.
func (u *upkeep) noteLesserDamage() {
	if len(u.mark.Runs) > 0 && u.markFault != nil {
		u.mended = append(u.mended, markPath)
	}
	if u.marked == 0 || u.marked != u.newest().Number {
		return
	}
	if _, err := u.dir.readView(u.marked); err != nil {
		u.mended = append(u.mended, manifest.Path(manifest.BaseLog(u.marked))+" with its inventory")
	}
}

// commit adds b as the next run. Sound has the paths of all files that are in place, for this run or for earlier ones.
func (u *upkeep) commit(b *Backup, sound []string) error {
	// The files' names are made durable only now, along with those that an interrupted run has left.
	dirs := map[string]bool{}
	for _, file := range sound {
		dirs[path.Dir(file)] = true
	}
	for _, dir := range ordered.Keys(dirs) {
		if err := u.dir.FS.SyncDir(dir); err != nil {
			return err
		}
	}
	b.Number = u.newest().Number + 1
	b.Inventory.Epoch.Number, b.Inventory.Epoch.BaseRecords = b.Number, 1
	for range b.records {
		b.Inventory.Epoch.BaseRecords++
	}
	if _, err := u.dir.writeRecord(b); err != nil {
		return err
	}
	if err := u.dir.writeView(b); err != nil {
		return err
	}
	u.name(b)
	u.shown, u.mark.Runs = b.Number, append(u.mark.Runs, b.Run)
	return u.dir.writeMark(u.mark)
}

// giveUp accepts the loss of some files, and of the runs that cannot be read.
func (u *upkeep) giveUp(files []string) error {
	u.mark.GivenUp = files
	u.mark.Runs = slices.DeleteFunc(u.mark.Runs, func(run Run) bool { return u.unreadable[run.Number] != nil })
	clear(u.unreadable)
	return u.dir.writeMark(u.mark)
}

// expire removes the runs that are no longer needed, and the files that only they name. With
// strays, it also removes what interrupted runs have left.
func (u *upkeep) expire(now Moment, keep time.Duration, strays bool) error {
	expired := countExpired(u.mark.Runs, now, keep)
	for expired > 0 && u.mark.Runs[expired].Number > u.shown {
		expired-- // the view must not outlast its files
	}
	if expired == 0 && !strays {
		return nil
	}
	u.mark.Runs = u.mark.Runs[expired:]
	if expired > 0 {
		if err := u.dir.writeMark(u.mark); err != nil {
			return err
		}
	}
	kept := func(number uint64) bool {
		return slices.ContainsFunc(u.mark.Runs, func(run Run) bool { return run.Number == number })
	}
	// The records go first, so that none outlasts its files.
	_, err := u.dir.removeIf(recordDir, func(base string) bool { return recordNumber(base) != 0 && !kept(recordNumber(base)) })
	if err != nil {
		return err
	}
	maps.DeleteFunc(u.unreadable, func(number uint64, _ error) bool { return !kept(number) })
	return u.removeFiles(strays)
}

// removeFiles goes by names without their directories, since a disk that ignores letter case
// may list a file under another story's than its own.
func (u *upkeep) removeFiles(strays bool) error {
	needed, outdated := map[string]bool{}, map[string]bool{}
	for name, f := range u.named {
		if f.lastRun >= u.mark.Runs[0].Number {
			needed[path.Base(name)] = true
			continue
		}
		outdated[path.Base(name)] = true
		delete(u.named, name)
	}
	if len(u.unreadable) > 0 {
		return nil // such a run may name any file
	}
	dirs, err := storyDirs(u.dir)
	for _, dir := range dirs {
		removed, failure := u.dir.removeIf(dir, func(base string) bool {
			// A file that has no name of our making is known to be ours only by a record.
			_, ours := archive.ParseFileName(base)
			return !needed[base] && (outdated[base] || ours && strays)
		})
		u.removed, err = u.removed+removed, cmp.Or(err, failure)
	}
	return err
}
