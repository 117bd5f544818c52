package inplace

import (
	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/scan"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/wire"
)

// fixed is a layout whose stories and files are given, as a run of a backup gives them.
type fixed struct {
	lives map[Story]life
	live  map[manifest.Life][]manifest.File
}

// OpenFixed returns an archive that has just these stories and files, whatever its manifest says.
func OpenFixed(e env.Env, disk env.FS, stories []*wire.Inventory_Story, files map[manifest.Life][]manifest.File, o Options) *Archive {
	layout := fixed{map[Story]life{}, files}
	for _, s := range stories {
		layout.lives[Story{s.Chronicle, s.Name}] = life{manifest.LifeOf(s), s.Floor}
	}
	return &Archive{env: e, store: archive.Directory{FS: disk}, layout: layout, options: o, faults: map[string]bool{}}
}

func (fixed) refresh(int64) error { return nil }

func (x fixed) stories(chronicle *string) ([]Story, error) { return within(chronicle, x.lives), nil }

func (x fixed) files(s Story, span event.Span) (files []*scan.File) {
	l := x.lives[s]
	span.Start = max(span.Start, l.floor)
	for _, f := range x.live[l.Life] {
		if f.Span.Overlaps(span) {
			files = append(files, &scan.File{File: f, Wanted: span})
		}
	}
	return files
}

func (x fixed) floor(s Story) uint64 { return x.lives[s].floor }

func (fixed) positions() manifest.Positions { return nil }
