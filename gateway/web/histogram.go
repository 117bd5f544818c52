package web

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

const maxBusiest = 6

// A histogram counts the events of one replay.
type histogram struct {
	Events  uint64       `json:"events"`
	First   string       `json:"first,omitempty"`
	Last    string       `json:"last,omitempty"`
	Start   string       `json:"start"`
	Width   int64        `json:"width_ns,string"`
	Counts  []uint64     `json:"counts"`
	Stories int          `json:"stories"`
	Busiest []storyCount `json:"busiest"`
	outcome
}

type storyCount struct {
	Story  string `json:"story"`
	Events uint64 `json:"events"`
}

// count replays q. Its bars span the range, or where that is open the events, and reach
// at least to horizon unless that is zero. It keeps a number for each bar and each story.
func count(ctx context.Context, c *client.Client, q client.Query, horizon time.Time) (h histogram, err error) {
	b := bars{counts: []uint64{}}
	if !q.Since.IsZero() {
		b.cover(q.Since)
	}
	var last time.Time
	byStory := map[string]uint64{}
	replay := c.Replay(ctx, q)
	for e := range replay.All() {
		if h.Events == 0 {
			h.First = lines.FormatTime(e.Time, nil)
		}
		h.Events, last = h.Events+1, e.Time
		b.add(e.Time)
		byStory[e.Story]++
	}
	if err := h.note(replay, h.Events > 0); err != nil {
		return h, err
	}
	if h.Events > 0 {
		h.Last = lines.FormatTime(last, nil)
	}
	if !q.Until.IsZero() {
		horizon = q.Until.Add(-time.Nanosecond)
	}
	if len(b.counts) > 0 && horizon.After(b.start()) {
		b.cover(horizon)
	}
	h.Start, h.Width, h.Counts = lines.FormatTime(b.start(), nil), int64(b.width()), b.counts
	h.Stories, h.Busiest = len(byStory), busiest(byStory)
	return h, nil
}

func busiest(byStory map[string]uint64) []storyCount {
	all := make([]storyCount, 0, len(byStory))
	for story, n := range byStory {
		all = append(all, storyCount{story, n})
	}
	slices.SortFunc(all, func(a, b storyCount) int {
		return cmp.Or(cmp.Compare(b.Events, a.Events), cmp.Compare(a.Story, b.Story))
	})
	return all[:min(len(all), maxBusiest)]
}
