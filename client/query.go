package client

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/query/plan"
	"github.com/tidemark-log/tidemark/core/session"
)

// Query selects events of one chronicle.
type Query struct {
	Chronicle string
	// Stories are merged by key, with those whose names fit Match or one of Matches. Such a pattern has *, ? and
	// [a-z], or is a list of hosts such as cn[001-004,017]. With none of the three, all the chronicle's stories are merged.
	Stories []string
	Match   string
	Matches []string
	// Since and Until bound the range [Since, Until). The zero time is no bound.
	Since, Until time.Time
	// Grep, unless empty, is a pattern that must be found in an event's Data, in the syntax of package regexp. So must each of Greps,
	// and none of Excludes may be. A pattern may have 4 KiB, and all together 8,192 steps with their repeats written out.
	// The player filters, and a playback counts what passes.
	Grep            string
	Greps, Excludes []string
	// IgnoreCase and Words apply to those patterns, as -i and -w do for grep.
	IgnoreCase, Words bool
	// Where has conditions on fields that must all hold, such as "job=7", "host=~^cn0" or "duration>1.5s". A field is read from
	// JSON, a syslog header or key=value pairs, or is the chronicle, the story or one of its labels.
	Where []string
	// Severity, unless empty, leaves only the events that are as bad or worse: emerg, alert, crit, err, warning, notice, info or debug.
	Severity string
	// Before and After add so many of a story's events before and after each that passes, within the range.
	// Those before come just ahead of their match, even if another story has given later events.
	Before, After int
	// Labels has [Client.Changes] and followers give the labels of their events' stories too, in [Batch.Labels] and [Replay.Labels].
	Labels bool
	// ReuseData lets an event's Data be overwritten at the next call of Next. That makes a long
	// replay much cheaper for a program that keeps no payload.
	ReuseData bool
	// Reserve, if set, lets a program with many replays bound their memory. Before a replay fetches over 8 KiB,
	// Next calls it with the bytes that the replay will then hold, and again when those are fewer. It may
	// wait for room, and its error ends the replay. A replay that has ended holds nothing, but does not say so.
	Reserve func(ctx context.Context, bytes int) error
}

// patterns returns those that choose stories beside the named ones. It is empty if there is no need to list the chronicle.
func (q Query) patterns() []string {
	patterns := slices.DeleteFunc(append([]string{q.Match}, q.Matches...), func(pattern string) bool { return pattern == "" })
	if len(patterns) == 0 && len(q.Stories) == 0 {
		return []string{"*"}
	}
	return patterns
}

// wanted returns what the core is asked for, of some stories. It has no Patterns, which only a follower adds.
func (q Query) wanted(stories []string, newest *uint64) query.Query {
	w := query.New(q.Chronicle, stories, q.Since, q.Until, newest, q.Grep)
	w.Conditions = query.NewConditions(q.Greps, q.Excludes, q.IgnoreCase, q.Words, q.Where, q.Severity)
	return w
}

func (q Query) around() plan.Around { return plan.Around{Before: q.Before, After: q.After} }

func (c *Client) source(ctx context.Context, q Query) *session.Source {
	source := c.session().Source()
	if q.Reserve != nil {
		source.Reserve = func(bytes int) error { return q.Reserve(ctx, bytes) }
	}
	return source
}

// plan lists the stories' labels only if a condition or one of some other fields may be about them. Names are sorted.
func (c *Client) plan(q Query, names []string, newest *uint64, fields []string) (*plan.Plan, error) {
	wanted, stories := q.wanted(nil, newest), make([]plan.Story, len(names))
	var labelled []plan.Story
	if len(wanted.Where)+len(fields) > 0 && len(names) > 0 {
		var err error
		labelled, err = c.session().Stories(q.Chronicle, names...)
		if err != nil {
			return nil, err
		}
	}
	for i, name := range names {
		stories[i] = plan.Named(labelled, q.Chronicle, name)
	}
	return plan.New(wanted, stories)
}

// chooseStories returns the stories that the query names or matches now, sorted.
func (c *Client) chooseStories(q Query) ([]string, error) {
	stories := slices.Clone(q.Stories)
	if patterns := q.patterns(); len(patterns) > 0 {
		all, err := c.session().List(&q.Chronicle)
		for _, pattern := range patterns {
			fitting, malformed := name.Match(pattern, all)
			stories, err = append(stories, fitting...), cmp.Or(malformed, err)
		}
		if err != nil {
			return nil, err
		}
		if len(stories) == 0 && (q.Match != "" || len(q.Matches) > 0) {
			return nil, errs.New(errs.NotExist, "no story of chronicle %q matches %q", q.Chronicle, strings.Join(patterns, ","))
		}
	}
	slices.Sort(stories)
	return slices.Compact(stories), nil
}
