package inplace

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/scan"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/offline/rebuild"
	"github.com/tidemark-log/tidemark/core/ordered"
)

// findUnrecorded notices a lost log in an archive that has no list of them, as one of an earlier
// release has not, by the files that it has left. A crash leaves files without records too, but
// keepers send their events again. So only those count that have events which no live file has.
func (t *tidemark) findUnrecorded() error {
	if backup, err := rebuild.IsBackup(t.store); err != nil || backup {
		return err // a backup has the files of other runs, and only a base log
	}
	byDir := map[string]life{}
	for _, l := range t.lives {
		byDir[l.Dir()] = l
	}
	var faults []error
	for l := range ordered.Values(byDir) {
		live := t.index.Files(l.Life, event.Always)
		// If a file cannot be read, the replay that needs it says so.
		lacking, _ := scan.CountLacking(t.store, t.unrecorded(l.Life, live), live, l.floor)
		if lacking > 0 {
			faults = append(faults, fmt.Errorf("%s has files that no record names, so a manifest log may be lost; %s", l.Dir(), mendManifest))
		}
	}
	return errors.Join(faults...)
}

// unrecorded returns the sound files that graphers of this epoch have written for a life, and that are not live.
func (t *tidemark) unrecorded(l manifest.Life, live []manifest.File) (files []manifest.File) {
	recorded := make(map[string]bool, len(live))
	for _, f := range live {
		recorded[f.Path] = true
	}
	names, _ := t.store.List(l.Dir()) // a replay of the story meets the same fault
	names = slices.DeleteFunc(names, func(base string) bool {
		n, ours := archive.ParseFileName(base)
		return !ours || n.Incarnation != l.Incarnation || n.Process <= t.inventory.GetEpoch().GetAfterProcess() || recorded[l.Dir()+"/"+base]
	})
	for _, base := range names {
		f := &scan.File{File: manifest.File{Path: l.Dir() + "/" + base, Span: event.Always, Events: -1}, Foreign: &scan.Foreign{Whole: true}}
		if _, err := f.Inspect(t.store); err == nil {
			files = append(files, f.File)
		}
	}
	return files
}
