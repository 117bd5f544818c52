// Package throttle decides which batches a keeper takes under a chronicle's limits, and how
// keepers share a rate. It does no I/O, and time is an input.
//
// A keeper judges each batch by itself, so no append waits for a visor. Its heartbeats say how
// much of each rate it would take, and the answers say how much it may: see [Shares].
//
// This package is implementation and may change.
package throttle

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

const (
	// shortestWindow is the least time over which demand is measured. Heartbeats may come in quick succession.
	shortestWindow = time.Second / 2
	// maxDemands bounds a heartbeat. The demands that it leaves out are the smallest.
	maxDemands = 1024
	// quietPart is how much of a chronicle's rate its quiet stories may take ahead of the others.
	quietPart = 0.5
)

// Throttle is one keeper's account of the chronicles that have limits. The zero value is ready.
type Throttle struct {
	chronicles map[string]*chronicle
	demands    []*wire.Portion
	measuredAt env.Instant
}

type chronicle struct {
	meter
	storyLimit uint64
	// reserve counts what quiet stories take while the meter is full. Without it, a
	// flood would keep the meter full and shut them out.
	reserve bucket
	stories map[uint64]*story // By incarnation, while they are in use.
}

type story struct {
	meter
	recent bucket // It tells whether the story is quiet.
}

// Take counts a batch of so many bytes, or returns an errs.RateLimited and counts nothing. The limits may be nil.
func (t *Throttle) Take(limits *wire.Limits, request *wire.AppendRequest, bytes int, now env.Instant) error {
	id := request.Story
	if !limits.Any() {
		delete(t.chronicles, id.Chronicle)
		return nil
	}
	c := t.chronicle(id.Chronicle, limits)
	s := c.story(id.Incarnation)
	// Each copy counts for its part, so that a rate means the same however many there are.
	cost := float64(bytes) / float64(min(max(len(request.Keepers), 1), wire.MaxCopies))
	if s.full(now) {
		s.refusedUntil = now.Add(refusalMemory)
		return errs.New(errs.RateLimited, "%s is over its limit of %d bytes a second; %s", id.Label(), s.limit, advice)
	}
	if !c.admit(s, cost, now) {
		return errs.New(errs.RateLimited, "chronicle %q is over its limit of %d bytes a second; %s", id.Chronicle, c.limit, advice)
	}
	s.count(cost)
	c.count(cost)
	return nil
}

const advice = "send less, or raise that with 'tidemark limit'"

// chronicle begins afresh when the limits have changed, so that a higher one holds at once.
func (t *Throttle) chronicle(name string, limits *wire.Limits) *chronicle {
	c := t.chronicles[name]
	if c != nil && c.limit == limits.Rate && c.storyLimit == limits.StoryRate {
		return c
	}
	if t.chronicles == nil {
		t.chronicles = map[string]*chronicle{}
	}
	c = &chronicle{meter: meter{limit: limits.Rate, share: whole}, storyLimit: limits.StoryRate, stories: map[uint64]*story{}}
	t.chronicles[name] = c
	return c
}

func (c *chronicle) story(incarnation uint64) *story {
	s := c.stories[incarnation]
	if s == nil {
		s = &story{meter: meter{limit: c.storyLimit, share: whole}}
		c.stories[incarnation] = s
	}
	return s
}

// admit reports whether the chronicle's rate has room for a story's batch. A story is quiet
// while it stays within an equal share of the quietPart.
func (c *chronicle) admit(s *story, cost float64, now env.Instant) bool {
	if c.limit == 0 {
		return true
	}
	reserveRate := c.rate() * quietPart
	quietRate := reserveRate / float64(len(c.stories))
	s.recent.drain(quietRate, now)
	c.reserve.drain(reserveRate, now)
	if c.full(now) {
		c.refusedUntil = now.Add(refusalMemory)
		if s.recent.bytes+cost > capacity(quietRate) || c.reserve.bytes >= capacity(reserveRate) {
			return false
		}
		c.reserve.bytes += cost
	}
	s.recent.bytes = min(s.recent.bytes+cost, capacity(quietRate)) // A story that calms down soon counts as quiet.
	return true
}

// Demands returns how much of each rate the keeper would take, and forgets what is no longer in use.
func (t *Throttle) Demands(now env.Instant) []*wire.Portion {
	window := now.Sub(t.measuredAt)
	if window < shortestWindow {
		return t.demands
	}
	var demands []*wire.Portion
	note := func(name string, incarnation uint64, m *meter) (idle bool) {
		millionths, idle := m.measure(window, now)
		if millionths > 0 {
			demands = append(demands, &wire.Portion{Chronicle: name, Incarnation: incarnation, Millionths: millionths})
		}
		return idle
	}
	for _, name := range ordered.Keys(t.chronicles) {
		c := t.chronicles[name]
		for _, incarnation := range ordered.Keys(c.stories) {
			if note(name, incarnation, &c.stories[incarnation].meter) {
				delete(c.stories, incarnation)
			}
		}
		if note(name, 0, &c.meter) && len(c.stories) == 0 {
			delete(t.chronicles, name)
		}
	}
	slices.SortStableFunc(demands, func(a, b *wire.Portion) int { return cmp.Compare(b.Millionths, a.Millionths) })
	t.demands, t.measuredAt = demands[:min(len(demands), maxDemands)], now
	return t.demands
}

// Hear takes a visor's answer to the demands. The keeper may take all of a rate that the answer does not name.
func (t *Throttle) Hear(shares []*wire.Portion, now env.Instant) {
	given := make(map[rateID]uint32, len(shares))
	for _, share := range shares {
		given[idOf(share)] = share.Millionths
	}
	for name, c := range t.chronicles {
		c.setShare(cmp.Or(given[rateID{name, 0}], whole), now)
		for incarnation, s := range c.stories {
			s.setShare(cmp.Or(given[rateID{name, incarnation}], whole), now)
		}
	}
}
