package grapher

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/tidemark-log/tidemark/core/event"
)

// section is sorted events of one chunk that go to one file.
type section struct {
	window  uint64 // its end, or lateWindow
	records event.Records
	last    event.Key
	repeats bool   // some key is there twice
	chunk   []byte // in the first of a chunk's sections, if they all lie in it
}

// lateWindow stands for all windows that are past their time. Their events are
// gathered by arrival, so that a year of old logs makes a few files.
const lateWindow = math.MaxUint64

// split checks a chunk and cuts it at the edges of the windows from lateBefore
// on. It runs offloaded.
func split(chunk []byte, checksum uint32, width, lateBefore uint64) ([]section, error) {
	var sections []section
	var sums []uint32
	for unread := chunk; len(unread) > 0; {
		batch, rest, err := event.ParseFirst(unread)
		if err != nil {
			return nil, err
		}
		unread, sums = rest, append(sums, batch.Sum())
		sections = appendSections(sections, batch, width, lateBefore)
	}
	if event.SumOfSums(sums) != checksum {
		return nil, errors.New("its batches are not those that were sent")
	}
	// Files are written at different times, and one must not keep the other's memory.
	if slices.ContainsFunc(sections, func(p section) bool { return p.window != sections[0].window }) {
		for i := range sections {
			sections[i].records = bytes.Clone(sections[i].records)
		}
	} else if len(sections) > 0 {
		sections[0].chunk = chunk
	}
	return sections, nil
}

func appendSections(sections []section, batch event.Batch, width, lateBefore uint64) []section {
	for rest := batch.Records(); len(rest) > 0; {
		p, end := section{window: lateWindow}, lateBefore
		if start := rest.First().Time(); start >= lateBefore {
			end = event.Window(start, width).End
			p.window = end
		}
		if batch.Span().End <= end {
			p.records, rest = rest, nil
		} else {
			p.records, rest = rest.Split(end)
		}
		p.last, p.repeats = p.records.LastKey()
		sections = append(sections, p)
	}
	return sections
}

// mergeSections returns the events in order, each once. It runs offloaded.
func mergeSections(sections []section) (events []event.Records) {
	if events, ok := lineUp(sections); ok {
		return events
	}
	sources := make([]event.Source, len(sections))
	for i, p := range sections {
		first := p.records.First().Key()
		sources[i] = event.Source{
			Span: event.Span{Start: first.Time, End: math.MaxUint64}, Client: first.Client, Index: first.Index,
			Run: event.InMemory(event.Block{Records: p.records}),
		}
	}
	for merger := event.NewMerger(sources); ; {
		s, _ := merger.NextStretch(math.MaxInt, math.MaxInt) // runs in memory do not fail, and their records stay valid
		if s.Count == 0 {
			return events
		}
		events = append(events, s.Records)
	}
}

// lineUp is mergeSections if no two sections interleave, as with a story that has one writer. It spares a
// pass over events that have long left the processor's cache.
func lineUp(sections []section) (events []event.Records, ok bool) {
	sorted := slices.SortedFunc(slices.Values(sections), func(a, b section) int { return a.last.Compare(b.last) })
	for i, p := range sorted {
		if p.repeats || i > 0 && sorted[i-1].last.Compare(p.records.First().Key()) >= 0 {
			return nil, false
		}
		events = append(events, p.records)
	}
	return events, true
}
