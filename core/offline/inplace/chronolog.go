package inplace

import (
	"errors"
	"fmt"
	"path"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/chronolog"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/scan"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/ordered"
)

// chronoLog is the layout of ChronoLog 3.3.
type chronoLog struct {
	disk     env.FS
	manifest *chronolog.Manifest
	live     map[Story][]chronolog.File
}

func (c *chronoLog) refresh(int64) error {
	archive.Directory{FS: c.disk}.Revalidate(manifest.Dir + "/")
	err := c.manifest.CatchUp(c.disk)
	first := c.live == nil
	c.live = map[Story][]chronolog.File{}
	for _, s := range c.manifest.Stories() {
		c.live[Story{s.Chronicle, s.Name}] = s.Files
	}
	if first {
		return errors.Join(err, c.findLostLogs())
	}
	return err
}

// findLostLogs names the logs that are missing or empty although their groups have written
// files. ChronoLog keeps no list of its logs, but a grapher begins its group's as it starts.
func (c *chronoLog) findLostLogs() error {
	store, live, groups := archive.Directory{FS: c.disk}, map[string]bool{}, map[uint32]bool{}
	for _, files := range c.live {
		for _, f := range files {
			live[f.Path] = true
		}
	}
	for _, name := range pathsAtDepth(store, fileDepth) {
		if n, ok := archive.ParseFileName(path.Base(name)); ok && !live[name] {
			groups[n.Group] = true
		}
	}
	var faults []error
	for _, group := range ordered.Keys(groups) {
		log := manifest.Path(manifest.LogName(0, group, 0))
		size, _ := archive.SizeOf(store, log) // A log that cannot be opened counts as empty.
		if size == 0 {
			faults = append(faults, fmt.Errorf("%s is missing or empty, so the files of group %d are left out; put it back from a copy", log, group))
		}
	}
	return errors.Join(faults...)
}

// fileDepth is that of <chronicle>/<story>/<file>.
const fileDepth = 3

// pathsAtDepth passes over what cannot be listed.
func pathsAtDepth(store archive.Tree, depth int) []string {
	paths := []string{"."}
	for range depth {
		var inner []string
		for _, dir := range paths {
			names, _ := store.List(dir)
			for _, name := range names {
				inner = append(inner, path.Join(dir, name))
			}
		}
		paths = inner
	}
	return paths
}

func (c *chronoLog) stories(chronicle *string) ([]Story, error) {
	return within(chronicle, c.live), nil
}

func (c *chronoLog) files(s Story, span event.Span) (files []*scan.File) {
	for _, f := range c.live[s] {
		if window := (event.Span{Start: f.Start, End: max(f.End, f.Start+1)}); window.Overlaps(span) {
			files = append(files, &scan.File{File: manifest.File{Path: f.Path, Span: window, Events: f.Events}, Wanted: span, Foreign: &scan.Foreign{}})
		}
	}
	return files
}

func (c *chronoLog) floor(Story) uint64 { return 0 }

func (c *chronoLog) positions() manifest.Positions { return nil }
