package grapher

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/tidemark-log/tidemark/core/event"
)

// piece is sorted events of one chunk that go to one file.
type piece struct {
	window  uint64 // its end, or lateWindow
	records event.Records
	last    event.Key
	repeats bool   // some key is there twice
	chunk   []byte // in the first of a chunk's pieces, if they all lie in it
}

// lateWindow stands for all windows that are past their time. Their events are
// gathered by arrival, so that a year of old logs makes a few files.
const lateWindow = math.MaxUint64

// split checks a chunk and cuts it at the edges of the windows from lateBefore
// on. It runs offloaded.
func split(chunk []byte, checksum uint32, width, lateBefore uint64) ([]piece, error) {
	var pieces []piece
	var sums []uint32
	for unread := chunk; len(unread) > 0; {
		batch, rest, err := event.ParseFirst(unread)
		if err != nil {
			return nil, err
		}
		unread, sums = rest, append(sums, batch.Sum())
		pieces = appendPieces(pieces, batch, width, lateBefore)
	}
	if event.SumOfSums(sums) != checksum {
		return nil, errors.New("its batches are not those that were sent")
	}
	// Files are written at different times, and one must not keep the other's memory.
	if slices.ContainsFunc(pieces, func(p piece) bool { return p.window != pieces[0].window }) {
		for i := range pieces {
			pieces[i].records = bytes.Clone(pieces[i].records)
		}
	} else if len(pieces) > 0 {
		pieces[0].chunk = chunk
	}
	return pieces, nil
}

func appendPieces(pieces []piece, batch event.Batch, width, lateBefore uint64) []piece {
	for rest := batch.Records(); len(rest) > 0; {
		p, end := piece{window: lateWindow}, lateBefore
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
		pieces = append(pieces, p)
	}
	return pieces
}

// mergePieces returns the events in order, each once. It runs offloaded.
func mergePieces(pieces []piece) (events []event.Records) {
	if events, ok := lineUp(pieces); ok {
		return events
	}
	sources := make([]event.Source, len(pieces))
	for i, p := range pieces {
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

// lineUp is mergePieces if no two pieces interleave, as with a story that has one writer. It spares a
// pass over events that have long left the processor's cache.
func lineUp(pieces []piece) (events []event.Records, ok bool) {
	sorted := slices.SortedFunc(slices.Values(pieces), func(a, b piece) int { return a.last.Compare(b.last) })
	for i, p := range sorted {
		if p.repeats || i > 0 && sorted[i-1].last.Compare(p.records.First().Key()) >= 0 {
			return nil, false
		}
		events = append(events, p.records)
	}
	return events, true
}
