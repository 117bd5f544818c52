package inplace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/session"
)

// Follow is a replay, and then in rounds the events of new files. A new file may repeat
// events, as a second write of a window and a merged file do. So a round leaves out what
// the printed files of the same times have, and no event needs to be remembered.
type Follow struct {
	archive *Archive
	query   session.Query
	round   *Replay

	printed map[string]*file   // by path
	through manifest.Positions // all that was published up to here has been printed
	waiting map[string]int     // for how many rounds each file has been unreadable
	warned  bool               // of repeats

	// Of the round:
	taken     map[string]*file // what it will have printed
	covers    manifest.Positions
	live      []*file
	unsettled map[string]*file // taken only in part, or not at all
}

// quietRounds is for how long a file that cannot be read is taken to be on its way.
const quietRounds = 3

// waitingFor begins the subject of a fault that may yet pass.
const waitingFor = "waiting for "

// Follow returns a follower that begins at its first Next.
func (a *Archive) Follow(q session.Query) *Follow {
	f := &Follow{archive: a, query: q, printed: map[string]*file{}, waiting: map[string]int{}}
	f.begin()
	return f
}

// Next blocks until there are events, which stay valid.
func (f *Follow) Next() (event.Block, error) {
	for {
		if block, err := f.round.Next(); err != nil || len(block.Records) > 0 {
			return block, err
		}
		f.settle()
		f.archive.env.Sleep(f.archive.options.ScanInterval)
		f.archive.refresh()
		f.query.Newest = nil
		f.begin()
	}
}

func (f *Follow) begin() {
	f.round = f.archive.Replay(f.query)
	f.round.follow, f.taken, f.unsettled = f, map[string]*file{}, map[string]*file{}
}

// choose returns the live files that may have news, and the printed ones that they may
// repeat. If a file is retired under a round, that chooses again, to go on after an event.
func (f *Follow) choose(live []*file, after event.Record) (news, repeated []*file) {
	if f.live = live; after == nil {
		f.covers = f.archive.layout.positions()
	}
	for _, each := range live {
		if old := f.printed[each.Path]; old != nil && old.wanted.Covers(each.wanted) {
			continue
		}
		if !each.publishedWithin(f.through) {
			news = append(news, each)
		}
		switch {
		case f.taken[each.Path] != nil:
		case after == nil || each.publishedWithin(f.covers):
			f.taken[each.Path] = each
		default: // the next round sees to its older events
			rest := *each
			rest.wanted.Start = after.Time() + 1
			f.taken[each.Path], f.unsettled[each.Path] = &rest, each
		}
	}
	return news, f.printedBeside(news)
}

// printedBeside returns the parts of printed files that have the times of new ones.
func (f *Follow) printedBeside(news []*file) (parts []*file) {
	fresh := stretchesOf(news)
	for _, old := range f.printed {
		if shared, found := fresh.overlap(old); found {
			part := *old
			part.wanted, parts = shared, append(parts, &part)
		}
	}
	slices.SortFunc(parts, func(a, b *file) int { return cmp.Compare(a.Path, b.Path) })
	return parts
}

// publishedWithin reports whether all its events were in an archive of ours at these positions.
func (f *file) publishedWithin(p manifest.Positions) bool { return f.Log != "" && f.Within(p) }

// postpone leaves a file, none of which has been printed, to the next round. It may
// still be being written, or NFS may not show it yet.
func (f *Follow) postpone(failed *failure) {
	path := failed.run.file.Path
	delete(f.taken, path)
	f.unsettled[path] = failed.run.file
	if f.waiting[path]++; f.waiting[path] > quietRounds {
		f.archive.fault(waitingFor+path, fmt.Errorf("%w; it will be tried again", failed))
	}
}

func (f *Follow) warnOfRepeats(failed *failure) {
	if !f.warned {
		f.warned = true
		f.archive.options.Warn(fmt.Errorf("events may be printed twice, since a file that was printed cannot be read again: %w", failed))
	}
}

// settle ends a round, and forgets the retired files whose successors have been printed.
func (f *Follow) settle() {
	maps.Copy(f.printed, f.taken)
	for path := range f.waiting {
		if f.unsettled[path] == nil {
			delete(f.waiting, path)
			delete(f.archive.faults, waitingFor+path)
		}
	}
	if len(f.unsettled) == 0 {
		f.through = f.covers
	}
	live, open := make(map[string]bool, len(f.live)), stretchesOf(slices.Collect(maps.Values(f.unsettled)))
	for _, each := range f.live {
		live[each.Path] = true
	}
	maps.DeleteFunc(f.printed, func(path string, old *file) bool {
		_, needed := open.overlap(old)
		return !live[path] && !needed
	})
}

// stretches has, for each story, the times that some files reach, as sorted spans that are apart.
type stretches map[uint32][]event.Span

func stretchesOf(files []*file) stretches {
	all := stretches{}
	for _, f := range slices.SortedFunc(slices.Values(files), func(a, b *file) int { return cmp.Compare(a.reach().Start, b.reach().Start) }) {
		spans, reach := all[f.story], f.reach()
		if last := len(spans) - 1; last >= 0 && reach.Start <= spans[last].End {
			spans[last].End = max(spans[last].End, reach.End)
		} else if reach.Start < reach.End {
			all[f.story] = append(spans, reach)
		}
	}
	return all
}

// overlap returns a span that holds all the times that a file shares with the stretches.
func (s stretches) overlap(f *file) (shared event.Span, found bool) {
	spans, reach := s[f.story], f.reach()
	from := sort.Search(len(spans), func(i int) bool { return spans[i].End > reach.Start })
	to := sort.Search(len(spans), func(i int) bool { return spans[i].Start >= reach.End })
	if from >= to {
		return event.Span{}, false
	}
	return intersect(reach, event.Span{Start: spans[from].Start, End: spans[to-1].End}), true
}
