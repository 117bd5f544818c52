package inplace

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/scan"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query"
)

// Follow is a replay, and then in rounds the events of new files. A new file may repeat
// events, as a second write of a window and a merged file do. So a round leaves out what
// the printed files of the same times have, and no event needs to be remembered.
type Follow struct {
	archive *Archive
	query   query.Query
	round   *Replay

	printed map[string]*scan.File // by path
	through manifest.Positions    // all that was published up to here has been printed
	waiting map[string]int        // for how many rounds each file has been unreadable
	warned  bool                  // of repeats

	// Of the round:
	lastPrinted      event.Record
	lastPrintedStory uint32
	taken            map[string]*scan.File // what it will have printed
	covers           manifest.Positions
	live             []*scan.File
	postponed        map[string]*scan.File // taken only in part, or not at all
}

// quietRounds is for how long a file that cannot be read is taken to be on its way.
const quietRounds = 3

// waitingFor begins the subject of a fault that may yet pass.
const waitingFor = "waiting for "

// Follow returns a follower that begins at its first Next.
func (a *Archive) Follow(q query.Query) *Follow {
	f := &Follow{archive: a, query: q, printed: map[string]*scan.File{}, waiting: map[string]int{}}
	f.begin()
	return f
}

// FollowNew returns a follower of the files that the archive has yet to hear of, also if another of its readers hears of them first.
func (a *Archive) FollowNew(q query.Query) (*Follow, error) {
	q.Newest = new(uint64(0))
	f := a.Follow(q)
	_, err := f.round.Next()
	return f, err
}

// Next blocks until there are events, which stay valid.
func (f *Follow) Next() (event.Block, error) {
	for {
		block, err := f.round.Next()
		if err != nil {
			return event.Block{}, err
		}
		if news := f.unprinted(block); len(news.Records) > 0 {
			return news, nil
		} else if len(block.Records) > 0 {
			continue
		}
		f.endRound()
		f.archive.env.Sleep(f.archive.options.ScanInterval)
		f.archive.refresh()
		f.query.Newest = nil
		f.begin()
	}
}

// In a round's merge each story has two lanes. That of the printed files comes first, so an event which
// has been printed follows directly upon its own copy.
func laneOf(story uint32) uint32                        { return 2*story + 1 }
func fromLane(lane uint32) (story uint32, printed bool) { return lane / 2, lane%2 == 0 }

// unprinted returns the events of a merged block that no printed file has, under their stories.
func (f *Follow) unprinted(merged event.Block) (news event.Block) {
	for len(merged.Records) > 0 {
		record, lane := merged.Pop()
		switch story, printed := fromLane(lane); {
		case printed:
			f.lastPrinted, f.lastPrintedStory = record, story
		case story != f.lastPrintedStory || !bytes.Equal(record, f.lastPrinted):
			news.Records, news.Stories = append(news.Records, record...), append(news.Stories, story)
		}
	}
	return news
}

func (f *Follow) begin() {
	f.round = f.archive.Replay(f.query)
	f.round.follow, f.taken, f.postponed = f, map[string]*scan.File{}, map[string]*scan.File{}
}

// choose returns the live files that may have news, and the printed files that they may
// repeat, all in their lanes. If a file is retired under a round, the round chooses again, and resumes from a time.
func (f *Follow) choose(live []*scan.File, from uint64, resumes bool) (news []*scan.File) {
	f.live = live
	if !resumes {
		f.covers = f.archive.layout.positions()
	}
	for _, each := range live {
		each.Story = laneOf(each.Story)
		if old := f.printed[each.Path]; old != nil && old.Wanted.Covers(each.Wanted) {
			continue
		}
		if !publishedWithin(each, f.through) {
			news = append(news, each)
		}
		switch {
		case f.taken[each.Path] != nil:
		case !resumes || publishedWithin(each, f.covers):
			f.taken[each.Path] = each
		default: // the next round sees to its older events
			rest := *each
			rest.Wanted.Start = from + 1
			f.taken[each.Path], f.postponed[each.Path] = &rest, each
		}
	}
	return append(news, f.printedBeside(news)...)
}

// printedBeside returns the parts of printed files that have the times of new ones.
func (f *Follow) printedBeside(news []*scan.File) (parts []*scan.File) {
	fresh := stretchesOf(news)
	for _, old := range f.printed {
		if shared, found := fresh.overlap(old); found {
			part := *old
			part.Wanted, part.Story = shared, old.Story-1
			parts = append(parts, &part)
		}
	}
	slices.SortFunc(parts, func(a, b *scan.File) int { return cmp.Compare(a.Path, b.Path) })
	return parts
}

// publishedWithin reports whether all its events were in an archive of ours at these positions.
func publishedWithin(f *scan.File, p manifest.Positions) bool { return f.Log != "" && f.Within(p) }

// postpone leaves a file, none of which has been printed, to the next round. It may
// still be being written, or NFS may not show it yet.
func (f *Follow) postpone(failed *scan.Failure) {
	path := failed.File.Path
	delete(f.taken, path)
	f.postponed[path] = failed.File
	f.waiting[path]++
	if f.waiting[path] > quietRounds {
		f.archive.fault(waitingFor+path, fmt.Errorf("%w; it will be tried again", failed))
	}
}

func (f *Follow) warnOfRepeats(failed *scan.Failure) {
	if !f.warned {
		f.warned = true
		f.archive.options.Warn(fmt.Errorf("events may be printed twice, since a file that was printed cannot be read again: %w", failed))
	}
}

// endRound ends a round, and forgets the retired files whose successors have been printed.
func (f *Follow) endRound() {
	maps.Copy(f.printed, f.taken)
	for path := range f.waiting {
		if f.postponed[path] == nil {
			delete(f.waiting, path)
			delete(f.archive.faults, waitingFor+path)
		}
	}
	if len(f.postponed) == 0 {
		f.through = f.covers
	}
	live, open := make(map[string]bool, len(f.live)), stretchesOf(slices.Collect(maps.Values(f.postponed)))
	for _, each := range f.live {
		live[each.Path] = true
	}
	maps.DeleteFunc(f.printed, func(path string, old *scan.File) bool {
		_, needed := open.overlap(old)
		return !live[path] && !needed
	})
}

// stretches has, for each story, the times that some files reach, as sorted spans that are apart.
type stretches map[uint32][]event.Span

func stretchesOf(files []*scan.File) stretches {
	all := stretches{}
	for _, f := range slices.SortedFunc(slices.Values(files), func(a, b *scan.File) int { return cmp.Compare(a.Reach().Start, b.Reach().Start) }) {
		spans, reach := all[f.Story], f.Reach()
		if last := len(spans) - 1; last >= 0 && reach.Start <= spans[last].End {
			spans[last].End = max(spans[last].End, reach.End)
		} else if reach.Start < reach.End {
			all[f.Story] = append(spans, reach)
		}
	}
	return all
}

// overlap returns a span that holds all the times that a file shares with the stretches.
func (s stretches) overlap(f *scan.File) (shared event.Span, found bool) {
	spans, reach := s[f.Story], f.Reach()
	from := sort.Search(len(spans), func(i int) bool { return spans[i].End > reach.Start })
	to := sort.Search(len(spans), func(i int) bool { return spans[i].Start >= reach.End })
	if from >= to {
		return event.Span{}, false
	}
	return reach.Intersect(event.Span{Start: spans[from].Start, End: spans[to-1].End}), true
}
