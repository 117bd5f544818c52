package scan

import (
	"cmp"
	"math"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/table"
	"github.com/tidemark-log/tidemark/core/event"
)

// Weight is about how many events a source has from a time on.
type Weight struct {
	Start, Events uint64
	file          *File
}

// BeginAtNewest has the scan stand before the newest n events of a span, and reports whether there are so many.
// Contents returns what there is, without reading it. The scan must merge all blocks.
//
// It guesses from which time on there are enough, and counts them. If duplicates, the search or the end of the
// span have left too few, it guesses further back. So it takes a few passes over the events from there on, and holds none.
func (s *Scan) BeginAtNewest(span event.Span, n uint64, contents func() ([]*File, []Weight)) (enough bool, err error) {
	stride := s.env.Knob("events that a playback skips in one step", 1<<16, 1)
	for guess, tried := max(n, 1), uint64(math.MaxUint64); ; guess = 2 * min(guess, math.MaxUint64/2) {
		files, weights := contents()
		var from uint64
		s.env.Offload(func() { from = max(startOfNewest(s.options.Archive, files, weights, guess), span.Start) })
		if from == tried && from > span.Start {
			continue
		}
		tried = from
		count, err := s.count(from, stride)
		if err != nil {
			return false, err
		}
		if count < n && from > span.Start {
			s.env.Probe("a playback looks further back")
			continue
		}
		err = s.Begin(from)
		if err == nil {
			_, err = s.skip(count-min(count, n), stride)
		}
		return count >= n, err
	}
}

// Counting reports whether the pass only counts events, which a later pass will read again.
func (s *Scan) Counting() bool { return s.counting }

func (s *Scan) count(from uint64, stride int) (uint64, error) {
	s.counting = true
	defer func() { s.counting = false }()
	if err := s.Begin(from); err != nil {
		return 0, err
	}
	return s.skip(math.MaxUint64, stride)
}

// skip passes over up to n events, and returns how many there were. The host gets a turn after each stride.
func (s *Scan) skip(n uint64, stride int) (skipped uint64, err error) {
	for more := true; more && skipped < n && err == nil; {
		err = s.drive(func() error {
			for i := 0; i < stride && skipped < n; i++ {
				record, _, err := s.pager.Merger.Next()
				if record == nil {
					more = err != nil
					return err
				}
				skipped++
			}
			return nil
		})
	}
	return skipped, err
}

// startOfNewest guesses a time from which on there are n events or more. If there are fewer, it returns 0.
func startOfNewest(a archive.Reader, files []*File, weights []Weight, n uint64) (start uint64) {
	for _, f := range files {
		weights = append(weights, Weight{f.Span.Start, 0, f})
	}
	slices.SortStableFunc(weights, func(a, b Weight) int { return cmp.Compare(b.Start, a.Start) })
	var total uint64
	for _, w := range weights {
		if f := w.file; f != nil {
			if f.gone || f.Span.End <= start || total >= n && f.Foreign != nil {
				continue
			}
			// A copy is inspected, so that the pass which reads the file meets its faults and flaws too.
			seen := *f
			if _, err := seen.Inspect(a); err != nil || !seen.Span.Overlaps(f.Wanted) {
				continue
			}
			w.Start, w.Events = seen.Span.Start, uint64(seen.Events)
			if w.Events > n { // One large file may have them all, long after its start.
				if t, enough := table.NewReader(a, seen.File, f.Wanted, 0).TimeFromEnd(int64(n)); enough {
					w.Start, start = t, max(start, t)
				}
			}
		}
		if total < n && total+w.Events >= n {
			start = max(start, w.Start)
		}
		total += w.Events
	}
	return start
}
