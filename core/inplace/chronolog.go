package inplace

import (
	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/chronolog"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/manifest"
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
	c.live = map[Story][]chronolog.File{}
	for _, s := range c.manifest.Stories() {
		c.live[Story{s.Chronicle, s.Name}] = s.Files
	}
	return err
}

func (c *chronoLog) stories(chronicle *string) ([]Story, error) {
	return within(chronicle, c.live), nil
}

func (c *chronoLog) files(s Story, span event.Span) (files []*file) {
	for _, f := range c.live[s] {
		if window := (event.Span{Start: f.Start, End: max(f.End, f.Start+1)}); window.Overlaps(span) {
			files = append(files, &file{File: manifest.File{Path: f.Path, Span: window, Events: f.Events}, wanted: span})
		}
	}
	return files
}

func (c *chronoLog) floor(Story) uint64 { return 0 }

func (c *chronoLog) positions() manifest.Positions { return nil }
