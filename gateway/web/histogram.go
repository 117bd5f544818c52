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

// count has the player count q. The bars span the range, or where that is open the events, and reach at least to horizon.
func count(ctx context.Context, c *client.Client, q client.Query, horizon time.Time) (histogram, error) {
	replay := c.Replay(ctx, q)
	counted := replay.Histogram(horizon)
	h := histogram{
		Events: counted.Events, Start: lines.FormatTime(counted.Start, nil), Width: int64(counted.Width),
		Counts: append([]uint64{}, counted.Counts...), Stories: len(counted.Stories), Busiest: busiest(counted.Stories),
	}
	if h.Events > 0 {
		h.First, h.Last = lines.FormatTime(counted.First, nil), lines.FormatTime(counted.Last, nil)
	}
	err := h.note(replay, h.Events > 0)
	return h, err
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
