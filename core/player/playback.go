package player

import (
	"cmp"
	"math"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
)

// openMerge returns a merge that stands before the replay's first event.
//
// A playback has to find that event. It guesses from where on there are enough,
// counts them, and guesses further back if duplicates, the filter or the end of the
// range left too few. That takes a few passes over the events from there on.
func (r *replay) openMerge() (*merge, error) {
	newest := r.request.Newest
	if newest == 0 {
		return r.newMerge(r.span.Start)
	}
	for guess, tried := newest, uint64(math.MaxUint64); ; guess = 2 * min(guess, math.MaxUint64/2) {
		from := r.startOfNewest(guess)
		if from == tried && from > r.span.Start {
			continue
		}
		tried = from
		m, err := r.newMerge(from)
		if err != nil {
			return nil, err
		}
		count, err := m.skip(math.MaxUint64)
		if m.close(); err != nil {
			return nil, err
		}
		if count < newest && from > r.span.Start {
			r.env.Probe("player looks further back for a playback")
			continue
		}
		r.full = count >= newest
		if m, err = r.newMerge(from); err != nil {
			return nil, err
		}
		if _, err := m.skip(count - min(count, newest)); err != nil {
			m.close()
			return nil, err
		}
		return m, nil
	}
}

// skip passes over up to n events that count, and returns how many there were.
func (m *merge) skip(n uint64) (skipped uint64, err error) {
	const stride = 1 << 16 // between looks at whether the reader is still there
	for more := true; more && skipped < n && err == nil; {
		err = m.drive(func() error {
			for i := 0; i < stride && skipped < n; i++ {
				record, _, err := m.merger.Next()
				if more = record != nil || err != nil; record == nil {
					return err
				}
				passes, err := m.search.Passes(record)
				if err != nil {
					return err
				}
				if passes {
					skipped++
				}
			}
			return nil
		})
	}
	return skipped, err
}

// startOfNewest guesses a time from which on the range has n events.
func (r *replay) startOfNewest(n uint64) uint64 {
	type weight struct {
		start, events uint64
		file          *storyFile
	}
	var weights []weight
	for _, p := range r.pins {
		for _, w := range p.Weights {
			weights = append(weights, weight{w.Start, w.Events, nil})
		}
	}
	span := r.archiveSpan(r.span.Start)
	for i, f := range r.files {
		if f.Span.Overlaps(span) {
			weights = append(weights, weight{f.Span.Start, uint64(f.Events), &r.files[i]})
		}
	}
	slices.SortStableFunc(weights, func(a, b weight) int { return cmp.Compare(b.start, a.start) })
	var total uint64
	for _, w := range weights {
		if total += w.events; total < n {
			continue
		}
		if w.file != nil && w.events > n {
			r.env.Offload(func() {
				if t, ok := archive.NewReader(r.archive, w.file.File, span, 0).TimeFromEnd(int64(n)); ok {
					w.start = t
				}
			})
		}
		return max(w.start, r.span.Start)
	}
	return r.span.Start
}
