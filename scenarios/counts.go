package scenarios

import (
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/wire"
)

// count is a request for a histogram. It has an operation for each story, which is not among the history's.
type count struct {
	stories   []*Operation
	histogram *query.Histogram
}

// counted returns the stories of a Count.
func (step Step) counted() []StoryName {
	if step.Force {
		return storiesOf(Stories[step.Story].Chronicle)
	}
	return []StoryName{Stories[step.Story]}
}

func (c *client) count(step Step, names []StoryName) []*Operation {
	began, r := c.history.tick(), c.session.Replay(step.query(names))
	histogram, err := r.Count()
	r.Close()
	n := count{histogram: histogram}
	for i, name := range names {
		o := step.operation(c.number, Replay, name)
		o.Call, o.Return, o.Err, o.State, o.Reasons = began, c.history.tick(), err, r.Outcome.State, r.Outcome.Reasons
		if i < len(r.Incarnations()) && i < len(r.Floors()) {
			o.Incarnation, o.Floor = r.Incarnations()[i], r.Floors()[i]
		}
		n.stories = append(n.stories, &o)
	}
	if err == nil {
		c.history.counts = append(c.history.counts, n)
	}
	return n.stories
}

// bounds are how many events a count must have, and may have.
type bounds struct{ least, most uint64 }

// checkCounts holds each bar and each story of a histogram between the events that were acknowledged before it, and those sent before its end.
func (h *History) checkCounts() error {
	lives := h.lives()
	for _, n := range h.counts {
		if first := n.stories[0]; h.dark(first.Call, first.Return) {
			continue
		}
		want, got := map[string]bounds{}, n.places()
		for story, o := range n.stories {
			i := slices.IndexFunc(lives, func(l *life) bool { return l.story == o.Story && l.incarnation == o.Incarnation })
			if i >= 0 {
				n.addBounds(want, story, lives[i])
			}
		}
		for place := range want {
			got[place] += 0
		}
		for _, place := range ordered.Keys(got) {
			if b := want[place]; got[place] < b.least {
				return violation(CheckLost, "%s has %d events, not at least %d, in the count of %v", place, got[place], b.least, n.stories[0])
			} else if got[place] > b.most {
				return violation(CheckInvented, "%s has %d events, not at most %d, in the count of %v", place, got[place], b.most, n.stories[0])
			}
		}
	}
	return nil
}

func (n count) addBounds(want map[string]bounds, story int, l *life) {
	o := n.stories[story]
	for _, e := range l.events {
		if e.call > o.Return || !o.covers(e.record) {
			continue
		}
		excused := e.optional || e.unwitnessed && o.State != wire.State_COMPLETE || o.State == wire.State_PARTIAL
		for _, place := range []string{fmt.Sprint("story ", story), n.barOf(e.record.Time())} {
			b := want[place]
			b.most++
			if e.acked < o.Call && !excused {
				b.least++
			}
			want[place] = b
		}
	}
}

func (n count) places() map[string]uint64 {
	h, places := n.histogram, map[string]uint64{}
	for story, events := range h.Stories {
		places[fmt.Sprint("story ", story)] = events
	}
	for i, events := range h.Counts {
		places[n.barOf(h.Start()+uint64(i)*uint64(h.Width()))] = events
	}
	return places
}

func (n count) barOf(t uint64) string { return fmt.Sprint("bar ", t/uint64(n.histogram.Width())) }
