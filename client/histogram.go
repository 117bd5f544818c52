package client

import (
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query"
)

// Histogram counts the events of a replay.
type Histogram struct {
	// Events is how many there are. First and Last are the times of the oldest and the newest.
	Events      uint64
	First, Last time.Time
	// Counts has a number for each of up to 240 bars of a round Width. The first begins at Start.
	Start  time.Time
	Width  time.Duration
	Counts []uint64
	// Stories has a number for each story that has events.
	Stories map[string]uint64
}

// Histogram has the player count the events, which is much quicker than to read them. It comes in place of Next, for a
// replay from [Client.Replay], and ends it; check Err afterwards. The bars span the query's range, or where that is
// open the events. Without an Until they reach at least to horizon.
func (r *Replay) Histogram(horizon time.Time) Histogram {
	if r.source != nil || r.newest != nil || r.follow {
		r.Close()
		r.err = errs.New(errs.InvalidArgument, "only a replay that has not begun, and neither plays back nor follows, has a histogram")
	}
	r.histogram = &query.Histogram{}
	r.fetch()
	counted, span := r.histogram, query.New("", nil, r.query.Since, r.query.Until, nil, "").Span
	if !r.query.Since.IsZero() && span.Start < event.Always.End {
		counted.Cover(span.Start)
	}
	if !r.query.Until.IsZero() {
		horizon = r.query.Until.Add(-time.Nanosecond)
	}
	if len(counted.Counts) > 0 && horizon.After(time.Unix(0, int64(counted.Start()))) {
		counted.Cover(uint64(horizon.Sub(time.Unix(0, 0)))) // which stops at the greatest time
	}
	h := Histogram{Start: time.Unix(0, int64(counted.Start())).UTC(), Width: counted.Width(), Counts: counted.Counts, Stories: map[string]uint64{}}
	for i, n := range counted.Stories {
		if n > 0 {
			h.Events, h.Stories[r.stories[i]] = h.Events+n, n
		}
	}
	if h.Events > 0 {
		h.First, h.Last = time.Unix(0, int64(counted.First)).UTC(), time.Unix(0, int64(counted.Last)).UTC()
	}
	return h
}
