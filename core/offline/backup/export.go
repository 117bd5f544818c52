package backup

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

const (
	// exportMark says whose export a directory is, until that has finished. From then on
	// it is ChronoLog's archive, and no run changes it.
	exportMark    = "%export.json"
	exportVersion = 1
	exportLog     = "1"
)

// exportOwner is what exportMark has.
type exportOwner struct {
	Version int    `json:"version"`
	Cluster uint64 `json:"cluster"`
}

// Exported is what Export has done.
type Exported struct {
	*Backup
	Copied Count
	// PartlyExpired counts the files with events below their story's floor. ChronoLog's
	// manifest has no floors, so to a reader of the export those events are there.
	PartlyExpired int64
}

// Export writes the files of a scope, nil for all, to a directory as ChronoLog 3.3 would
// have, but in the given layout. They have every event that was acknowledged before the
// call. The directory must be empty, or have an export that was interrupted.
func Export(e env.Env, source Source, disk env.FS, scope *wire.Scope, layout wire.Layout, o Options) (Exported, error) {
	j := newJob(e, source, disk, o)
	j.layout, j.lives, j.converted = &layout, map[string]manifest.Life{}, map[string]manifest.File{}
	b, err := j.gatherScope(scope)
	if err == nil {
		err = env.Do(e, func() error { return j.dir.finishExport(b) })
	}
	if err != nil {
		return Exported{}, err
	}
	result := Exported{Backup: b, Copied: j.copied}
	for _, s := range b.Inventory.Stories {
		for _, f := range b.Files[manifest.LifeOf(s)] {
			if f.Span.Start < s.Floor {
				result.PartlyExpired++
			}
		}
	}
	return result, nil
}

func (j *job) gatherScope(scope *wire.Scope) (*Backup, error) {
	began := j.env.Wall()
	inventory, err := j.inventory()
	if err != nil {
		return nil, err
	}
	var stories []*story
	for _, s := range inventory.Stories {
		if inScope(s, scope) {
			life := manifest.LifeOf(s)
			stories, j.lives[life.Dir()] = append(stories, &story{Life: life}), life
		}
	}
	if scope != nil && len(stories) == 0 {
		return nil, errs.New(errs.NotExist, "chronicle %q does not exist, or has no such story", scope.Chronicle)
	}
	if err := env.Do(j.env, func() error { return j.dir.claimForExport(inventory.Cluster) }); err != nil {
		return nil, err
	}
	j.through, err = j.source.Flush(scope)
	if err != nil {
		return nil, err
	}
	if err := j.copyAll(stories); err != nil {
		return nil, err
	}
	b := j.assemble(began, inventory, stories)
	for _, s := range inventory.Stories {
		files := b.Files[manifest.LifeOf(s)]
		for i, f := range files {
			if j.converts(f) {
				files[i] = j.converted[f.Path]
			}
		}
	}
	inventory.Stories = slices.DeleteFunc(inventory.Stories, func(s *wire.Inventory_Story) bool { return len(b.Files[manifest.LifeOf(s)]) == 0 })
	return b, nil
}

func (d directory) claimForExport(cluster uint64) error {
	names, err := d.List(".")
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == archive.TempDir || name == lostAndFound })
	switch {
	case slices.Contains(names, exportMark) && !slices.Contains(names, archive.InventoryDir):
		var m exportOwner
		err = archive.Stream(d, exportMark, func(r *io.SectionReader) error { return json.NewDecoder(r).Decode(&m) })
		if err == nil && m != (exportOwner{exportVersion, cluster}) {
			err = errors.New("it has an unfinished export of another cluster or release; name another directory")
		}
	case slices.Contains(names, manifest.Dir):
		err = errors.New("it has an archive already, such as an export that has finished; name a directory that is new or empty")
	case len(names) > 0:
		err = fmt.Errorf("it has other things in it, such as %q; name a directory that is new or empty", names[0])
	}
	if err == nil {
		err = d.MakeDirs(archive.TempDir)
	}
	if err == nil {
		err = d.RemoveDrafts(func(archive.FileName) bool { return true })
	}
	if err != nil {
		return err
	}
	return d.Put(exportMark, archive.FileName{}, func(w io.Writer) error { return json.NewEncoder(w).Encode(exportOwner{exportVersion, cluster}) })
}

// finishExport removes what only an interrupted run wanted, and writes the manifest.
func (d directory) finishExport(b *Backup) error {
	needed := baseNames(b)
	dirs, err := storyDirs(d)
	for _, dir := range dirs {
		_, failure := d.removeIf(dir, func(base string) bool { return !needed[base] && strings.HasSuffix(base, ".h5") })
		err = cmp.Or(err, failure)
	}
	for _, s := range b.Inventory.Stories {
		err = cmp.Or(err, d.FS.SyncDir(manifest.LifeOf(s).Dir()))
	}
	err = cmp.Or(err, d.MakeDirs(manifest.Dir))
	if err != nil {
		return err
	}
	if err := d.Put(manifest.Path(exportLog), archive.FileName{}, b.writePlainLog); err != nil {
		return err
	}
	return cmp.Or(d.FS.Remove(exportMark), d.FS.SyncDir("."))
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

// plainRecord has ChronoLog's fields alone. With one of ours, a log is taken for Tidemark's.
type plainRecord struct {
	Op        string  `json:"op"`
	Writer    string  `json:"writer,omitempty"`
	Time      int64   `json:"time,omitempty"`
	Chronicle *string `json:"chronicle,omitempty"`
	Story     *string `json:"story,omitempty"`
	File      string  `json:"file,omitempty"`
	Start     *uint64 `json:"start,omitempty"`
	End       uint64  `json:"end,omitempty"`
	Events    int64   `json:"events,omitempty"`
}

func (b *Backup) writePlainLog(w io.Writer) error {
	buffer := bufio.NewWriter(w)
	log := json.NewEncoder(buffer)
	log.SetEscapeHTML(false)
	err := log.Encode(plainRecord{Op: manifest.OpOpen, Writer: exportLog, Time: b.Began})
	for _, s := range b.Inventory.Stories {
		life := manifest.LifeOf(s)
		for _, f := range b.Files[life] {
			r := manifest.Publication(life, f, uint64(time.Second))
			err = cmp.Or(err, log.Encode(plainRecord{Op: r.Op, Chronicle: r.Chronicle, Story: r.Story, File: r.File, Start: r.Start, End: r.End, Events: r.Events}))
		}
	}
	return cmp.Or(err, buffer.Flush())
}
