package scenarios

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/wire"
)

// count is a request for a histogram, and perhaps for groups. It has an operation for each story, which is not among the history's.
type count struct {
	stories  []*Operation
	grouping *query.Grouping
	tally    *query.Tally
}

// What counts are grouped by. Periods begin at an offset, so that their edges are not those of bars or windows.
var (
	groupings = []string{"", "", "story", "job", "severity", "host"}
	periods   = []time.Duration{0, 0, 700 * ms, time.Hour}
)

const periodOffset = 130 * ms

// drawCount returns a count of all times, for the end of a run. Most of the events are then in files.
func drawCount(dice *rand.Rand) Step {
	where := append(ordered.Keys(conditions), make([]string, len(conditions))...)
	step := Step{Op: Count, By: groupings[dice.IntN(len(groupings))], Every: periods[dice.IntN(len(periods))], Where: where[dice.IntN(len(where))]}
	if dice.IntN(3) == 0 {
		step.Time = new(time.Duration(dice.Int64N(int64(10 * sec))))
	}
	return step
}

func (step Step) grouping(stories int) *query.Grouping {
	g := &query.Grouping{Every: step.Every, Offset: periodOffset}
	switch step.By {
	case "":
		if step.Every == 0 {
			return nil
		}
	case "story":
		for story := range stories {
			g.Classes = append(g.Classes, uint32(story))
		}
	default:
		g.By = []string{step.By}
	}
	return g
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
	n := count{grouping: step.grouping(len(names))}
	var err error
	n.tally, err = r.Count(n.grouping)
	r.Close()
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

// with returns the bounds for one more event.
func (b bounds) with(certain bool) bounds {
	if b.most++; certain {
		b.least++
	}
	return b
}

// checkCounts holds each bar, story and group of a count between the events that were acknowledged before it, and those sent before its end.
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
		for _, place := range []string{fmt.Sprint("story ", story), n.groupOf(story, e.record)} {
			want[place] = want[place].with(e.acked < o.Call && !excused)
		}
	}
}

func (n count) places() map[string]uint64 {
	h, places := n.tally, map[string]uint64{}
	for _, g := range h.Groups() {
		places[fmt.Sprintf("group %d %d %q", g.Class, g.Start, g.Values)] += g.Events
	}
	for story, events := range h.Stories {
		places[fmt.Sprint("story ", story)] = events
	}
	for i, events := range h.Counts {
		places[n.barOf(h.Start()+uint64(i)*uint64(h.Width()))] = events
	}
	return places
}

func (n count) barOf(t uint64) string { return fmt.Sprint("bar ", t/uint64(n.tally.Width())) }

// groupOf returns an event's bar if the count has no grouping.
func (n count) groupOf(story int, r event.Record) string {
	g := n.grouping
	if g == nil {
		return n.barOf(r.Time())
	}
	var values []string
	for _, name := range g.By {
		values = append(values, naiveField(r.Payload(), name))
	}
	if len(g.Classes) == 0 {
		story = 0
	}
	return fmt.Sprintf("group %d %d %q", story, periodOf(r.Time(), g.Every), values)
}

func periodOf(t uint64, every time.Duration) (start uint64) {
	if every == 0 {
		return 0
	}
	return t - (t-uint64(periodOffset))%uint64(every)
}
