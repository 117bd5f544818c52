package inplace

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/scan"
	"github.com/tidemark-log/tidemark/core/archive/table"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/ordered"
)

// flat is the layout from before ChronoLog 3.3: one directory, and no manifest. Nothing
// is ever deleted from it, so a file that has been seen is not forgotten.
type flat struct {
	disk   env.FS
	window time.Duration
	now    int64
	stems  map[stem]*shelf
}

// shelf is the files of one stem.
type shelf struct {
	slots  map[slot]bool
	newest uint64 // second
	probed bool   // since the last listing
}

// longestWindow is how far a file is taken to reach beyond the second in its name,
// unless windows are said to be longer. Their length may have been another in the past.
const longestWindow = time.Hour

func newFlat(disk env.FS, window time.Duration) *flat {
	return &flat{disk: disk, window: window, stems: map[stem]*shelf{}}
}

func (f *flat) refresh(now int64) error {
	// Without this, NFS would answer each probe with the failure of the one before.
	_ = f.disk.Revalidate(".") // the listing shows any fault
	names, err := f.disk.List(".")
	for _, base := range names {
		if stem, at, ok := parseFlatName(base); ok {
			f.add(stem, at)
		}
	}
	for _, s := range f.stems {
		s.probed = false
	}
	f.now = now
	return err
}

func (f *flat) add(stem stem, at slot) {
	s := f.stems[stem]
	if s == nil {
		s = &shelf{slots: map[slot]bool{}}
		f.stems[stem] = s
	}
	s.slots[at], s.newest = true, max(s.newest, at.second)
}

func (s *shelf) sorted() []slot {
	return slices.SortedFunc(maps.Keys(s.slots), func(a, b slot) int { return cmp.Or(cmp.Compare(a.second, b.second), cmp.Compare(a.write, b.write)) })
}

func (f *flat) stories(chronicle *string) (stories []Story, failure error) {
	for _, stem := range ordered.Keys(f.stems) {
		possible := slices.DeleteFunc(stem.splits(), func(s Story) bool { return chronicle != nil && s.Chronicle != *chronicle })
		if stem.ambiguous() {
			var err error
			possible, err = f.owners(stem, possible)
			failure = errors.Join(failure, err)
		}
		stories = append(stories, possible...)
	}
	return stories, failure
}

// owners returns those of the possible stories that have a file under the stem.
func (f *flat) owners(stem stem, possible []Story) (found []Story, failure error) {
	for _, at := range f.stems[stem].sorted() {
		if len(found) == len(possible) {
			break
		}
		err := table.With(archive.Directory{FS: f.disk}, at.name(stem), func(t *table.Table) error {
			if t.Found.Events == 0 {
				return nil
			}
			owner, err := stem.owner(t)
			if err == nil && slices.Contains(possible, owner) && !slices.Contains(found, owner) {
				found = append(found, owner)
			}
			return err
		})
		if err != nil && failure == nil {
			failure = fmt.Errorf("%s: %w", at.name(stem), err)
		}
	}
	if len(found) > 0 {
		return found, nil // whoever reads those meets the same fault
	}
	return nil, failure
}

func (f *flat) files(story Story, span event.Span) (files []*scan.File) {
	stem := stemOf(story)
	s := f.stems[stem]
	if s == nil {
		return nil
	}
	if !s.probed {
		s.probed = true
		f.probe(stem, s)
	}
	for _, at := range s.sorted() {
		if reach := (event.Span{Start: at.start(), End: at.start() + uint64(max(f.window, longestWindow))}); reach.Overlaps(span) {
			foreign := &scan.Foreign{Loose: true, Belongs: stem.belongsTo(story)}
			files = append(files, &scan.File{File: manifest.File{Path: at.name(stem), Span: reach, Events: -1}, Wanted: span, Foreign: foreign})
		}
	}
	return files
}

func (f *flat) floor(Story) uint64 { return 0 }

func (f *flat) positions() manifest.Positions { return nil }

// A listing can hide only files that are new. Those are mostly of the windows that
// follow the newest, or, if the story has been quiet, of the last few.
const nextWindows, recentWindows = 8, 24

// probe looks up by name the files that a cached listing would not show. It leaves out
// windows that have not ended: they have no file yet, and some NFS clients remember a
// failed look-up whatever is done about it.
func (f *flat) probe(stem stem, s *shelf) {
	width, now := uint64(f.window/time.Second), uint64(max(f.now, 0))/uint64(time.Second)
	if width == 0 {
		return
	}
	f.probeWindow(stem, s, s.newest)
	for second := s.newest + width; second+width <= now; second += width {
		if left := (now - second) / width; second-s.newest > nextWindows*width && left > recentWindows {
			second += (left - recentWindows) * width
		}
		f.probeWindow(stem, s, second)
	}
}

func (f *flat) probeWindow(stem stem, s *shelf, second uint64) {
	for at := (slot{second: second}); s.slots[at] || f.exists(at.name(stem)); at.write++ {
		f.add(stem, at)
	}
}

func (f *flat) exists(path string) bool {
	handle, err := f.disk.Open(path)
	if err == nil {
		_ = handle.Close() // nothing was written
	}
	return err == nil
}
