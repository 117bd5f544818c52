package resume

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"
)

// The catalog keeps a name for seven days after the day on which it was given. Clocks may differ by another day.
const daysBack, daysAhead = 8, 1

// A candidate is an earlier file of the load that has the same first line.
type candidate struct {
	first instalment
	due   instalment // The file is yet to be compared with it.
	lines int        // So many records have been found to be the same.
	bytes int        // It also has so much of the next record.
}

func (c candidate) dueAt() int { return c.lines + c.due.count() }

// A search finds the earlier file that a file continues, as the lines come.
type search struct {
	run   *Run
	fresh string // It is the name of the first instalment if the file turns out to be new.

	lines     int
	open      []candidate // These have more records than have come.
	dueAt     int         // No open candidate can be compared before this record.
	contained []candidate // The file begins with the whole of each.
}

func newSearch(ctx context.Context, r *Run, first line) (*search, error) {
	s := &search{run: r}
	digest, today := first.digest(len(first.Data)), r.now().UnixNano()/int64(24*time.Hour)
	for day := today - daysBack; day <= today+daysAhead; day++ {
		for number := 0; ; number++ {
			name := r.firstName(digest, day, number)
			if r.taken[name] {
				continue
			}
			in, found, err := r.find(ctx, name)
			if err != nil {
				return nil, err
			}
			if found {
				s.open = append(s.open, candidate{first: in, due: in})
				continue
			}
			if day == today {
				s.fresh = name
			}
			break
		}
	}
	return s, nil
}

// see takes in the file's next line.
func (s *search) see(ctx context.Context, l line) error {
	s.lines++
	if s.lines < s.dueAt {
		return nil
	}
	queue := s.open
	s.open, s.dueAt = nil, math.MaxInt
	for len(queue) > 0 {
		c := queue[0]
		queue = queue[1:]
		if c.dueAt() > s.lines {
			s.open, s.dueAt = append(s.open, c), min(s.dueAt, c.dueAt())
			continue
		}
		switch c.due.match(l) {
		case differs:
			continue
		case same:
			c.lines, c.bytes = s.lines, 0
		case outgrown:
			c.bytes = c.due.sealedLength()
		}
		next, found, err := s.run.find(ctx, s.run.nameAfter(c.due))
		c.due = next
		switch {
		case err != nil:
			return err
		case found:
			queue = append(queue, c)
		default:
			s.contained = append(s.contained, c)
		}
	}
	return nil
}

// whole reports whether a candidate is all of the file so far.
func (s *search) whole(c candidate) bool { return c.lines == s.lines }

// settled reports whether no further line could change the choice.
func (s *search) settled() bool {
	return len(s.open) == 0 && (len(s.contained) < 2 || !slices.ContainsFunc(s.contained, s.whole))
}

// choice returns the name of the file's first instalment. A log does not shrink, so the file continues none of the open candidates.
func (s *search) choice() string {
	if len(s.contained) == 0 {
		return s.fresh
	}
	newer := func(a, b candidate) int { return cmp.Compare(a.first.time, b.first.time) }
	longest := slices.MaxFunc(s.contained, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.lines, b.lines), cmp.Compare(a.bytes, b.bytes), newer(a, b))
	})
	if s.run.several || s.whole(longest) {
		return longest.first.name // A shorter candidate may be what another of the run's files continues.
	}
	return slices.MaxFunc(s.contained, newer).first.name // The others were rotated away before it began.
}
