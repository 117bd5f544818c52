package inplace

import (
	"cmp"
	"math"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
)

// findNewest has a replay of the newest n events begin late enough to read little, and
// pass over the surplus. Rows only bound the events, some being duplicates, so it counts
// them in a trial replay, and holds none.
func (r *Replay) findNewest() {
	if r.query.Newest == nil {
		return
	}
	n, a := *r.query.Newest, r.archive
	files := a.live(r.query, r.query.Span)
	slices.SortStableFunc(files, func(a, b *file) int { return cmp.Compare(b.Span.Start, a.Span.Start) })
	for rows := int64(min(max(n, 1), math.MaxInt64/4)); ; rows *= 2 {
		a.env.Offload(func() { r.from = max(startOfNewest(a.store, files, rows), r.query.Span.Start) })
		if count := r.count(); count >= n || r.from == r.query.Span.Start {
			r.surplus = count - min(count, n)
			return
		}
	}
}

func (r *Replay) count() (events uint64) {
	trial := &Replay{archive: r.archive, query: r.query, follow: r.follow, trial: true, from: r.from}
	for trial.plan(); ; {
		block, _ := trial.Next()
		if len(block.Records) == 0 {
			return events
		}
		events += uint64(len(block.Stories))
	}
}

// startOfNewest returns a time from which on the files, the latest first, have about
// so many rows or more. If they have fewer, it is 0.
func startOfNewest(store archive.Archive, files []*file, rows int64) (start uint64) {
	left := rows
	for _, f := range files {
		if f.Span.End <= start || left <= 0 && !f.inspected {
			continue
		}
		if _, err := f.inspect(store, false); err != nil || !f.Span.Overlaps(f.wanted) {
			continue // the replay meets the same fault
		}
		// One large file may have them all, long after its start.
		if t, enough := archive.NewReader(store, f.File, f.wanted, 0).TimeFromEnd(rows); enough {
			start, left = max(start, t), 0
		} else if left > 0 {
			if left -= f.Events; left <= 0 {
				start = f.Span.Start
			}
		}
	}
	return start
}
