package client

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/query/plan"
	"github.com/tidemark-log/tidemark/internal/calendar"
	"github.com/tidemark-log/tidemark/internal/connection"
)

// CountOptions say which events are counted together. The zero value gives one row for all.
type CountOptions struct {
	// By names up to 16 fields, as for [Query.Where].
	By []string
	// Every, unless it is 0, is the length of the periods that are counted apart. One of them begins Offset after 1970 began in UTC.
	Every, Offset time.Duration
	// Top, unless it is 0, leaves only so many combinations of values: those with the most events. Without By it leaves the busiest periods.
	Top int
	// Zone, unless it is nil, has Every and Offset go by its clock. So with an Every of 24 hours, the rows are for its
	// days, also those that have 23 or 25. A period that the clock shows twice has one row.
	Zone *time.Location
}

func (o CountOptions) counting() calendar.Counting {
	return calendar.Counting{Counting: plan.Counting{By: o.By, Every: o.Every, Offset: o.Offset, Top: o.Top}, Zone: o.Zone}
}

// Counts is the answer of [Client.Count].
type Counts struct {
	// Rows are in order of time, and then with the largest first. A period or a value without events has none.
	Rows []Row
	// State and Reasons are as for a replay of the same events.
	State   State
	Reasons []string
}

// Row is the number of events that have some values, in one period.
type Row struct {
	// Time is when the period begins, or the zero time without Every.
	Time time.Time
	// Values has one for each of By. It is empty where the events lack the field.
	Values []string
	Events uint64
}

// Count has the players count a query's events, each once, which is much quicker than to read them. It refuses a count of over
// 100,000 rows. If events may be missing, it returns what it has counted, with [ErrPartial].
func (c *Client) Count(ctx context.Context, q Query, o CountOptions) (counts Counts, _ error) {
	const tries = 3 // since a story that was listed may be destroyed before it is counted
	if err := q.checkCountable(); err != nil {
		return Counts{State: Partial}, err
	}
	err := c.do(ctx, func() (err error) {
		for range tries {
			counts, err = c.count(q, o.counting())
			if !errors.Is(err, errs.NotExist) || len(q.patterns()) == 0 {
				break
			}
		}
		return err
	})
	if err != nil {
		counts.State = Partial
	}
	return counts, err
}

func (c *Client) count(q Query, counting calendar.Counting) (Counts, error) {
	names, err := c.chooseStories(q)
	if err != nil {
		return Counts{}, err
	}
	p, err := c.plan(q, names, nil, counting.By)
	if err != nil {
		return Counts{}, err
	}
	source := c.session().Source()
	groups, err := counting.Count(p, source)
	if err != nil {
		return Counts{}, err
	}
	return Counts{rowsOf(groups, counting), State(source.Outcome.State), source.Outcome.Reasons}, source.Outcome.Err()
}

func rowsOf(groups []query.Group, counting calendar.Counting) (rows []Row) {
	for _, g := range groups {
		row := Row{Values: g.Values, Events: g.Events}
		if counting.Every > 0 {
			row.Time = time.Unix(0, g.Start).UTC()
		}
		rows = append(rows, row)
	}
	return rows
}

// CountChanges counts the events that [Client.Changes] would yield after a cursor, and returns the cursor after them. So the counts of
// successive calls add up to each event once. It reads the events. After an error other than [ErrPartial] it returns no rows, and the same cursor.
func (c *Client) CountChanges(ctx context.Context, q Query, o CountOptions, after Cursor) (counts Counts, next Cursor, _ error) {
	n, err := c.newCounter(q, o, after)
	if err == nil {
		err = n.catchUp(ctx)
	}
	if err != nil && !errors.Is(err, ErrPartial) {
		return Counts{State: Partial}, after, err
	}
	return n.counts(), n.cursor, err
}

// FollowCounts yields the counts of a query's events, and again each second in which they or their state have changed. Each time it yields
// all the rows. It reads the events, as [Client.Follow] does, and like that goes on through any outage once it has begun. The counts are
// Partial while some events are delayed, and for good once some are lost. It ends only with an error, as it does when there are too many rows.
func (c *Client) FollowCounts(ctx context.Context, q Query, o CountOptions) iter.Seq2[Counts, error] {
	return func(yield func(Counts, error) bool) {
		n, err := c.newCounter(q, o, "")
		ticker := time.NewTicker(time.Second)
		defer ticker.Stop()
		var shown *progress
		for err == nil {
			err = n.catchUp(ctx)
			if errs.Transient(err) && n.cursor != "" && ctx.Err() == nil {
				n.state, n.reasons = Partial, []string{"new events cannot be read just now: " + err.Error()}
			} else if err != nil && !errors.Is(err, ErrPartial) {
				break
			}
			if shown == nil || *shown != n.progress {
				shown = new(n.progress)
				if !yield(n.counts(), nil) {
					return
				}
			}
			select {
			case <-ticker.C:
				err = nil
			case <-ctx.Done():
				err = connection.Interruption(context.Cause(ctx))
			}
		}
		yield(Counts{State: Partial}, err)
	}
}

// counter has counted exactly the events between the cursor that it began with and its present one.
type counter struct {
	client   *Client
	query    Query
	counting calendar.Counting
	sums     *calendar.Counter
	cursor   Cursor
	progress
	reasons, losses []string
}

// progress changes whenever a counter's counts do.
type progress struct {
	events        uint64
	state         State // of the last batch
	lost, repeats bool
}

func (c *Client) newCounter(q Query, o CountOptions, after Cursor) (*counter, error) {
	sums, err := o.counting().NewCounter()
	q.ReuseData, q.Labels = true, len(o.By) > 0
	return &counter{client: c, query: q, counting: o.counting(), sums: sums, cursor: after}, cmp.Or(q.checkCountable(), err)
}

// catchUp counts all that was acknowledged before it began.
func (n *counter) catchUp(ctx context.Context) error {
	for batch, err := range n.client.Changes(ctx, n.query, ChangeOptions{After: n.cursor}) {
		if err != nil {
			return err
		}
		stories := map[string]plan.Story{}
		for _, e := range batch.Events {
			if _, known := stories[e.Story]; !known {
				stories[e.Story] = plan.NewStory(n.query.Chronicle, e.Story, batch.Labels[e.Story])
			}
			if err := n.sums.Add(stories[e.Story], e.Time, e.Data); err != nil {
				return err
			}
			n.events, n.repeats = n.events+1, n.repeats || e.MayRepeat
		}
		n.cursor, n.state, n.reasons = batch.Cursor, batch.State, batch.Reasons
		if batch.Lost {
			n.lost, n.losses = true, batch.Reasons
		}
	}
	return nil
}

func (n *counter) counts() Counts {
	groups, _ := n.sums.Rows() // Add has had any error.
	counts := Counts{rowsOf(groups, n.counting), n.state, slices.Clone(n.reasons)}
	if n.lost {
		counts.State, counts.Reasons = Partial, slices.Clone(n.losses)
	}
	if n.repeats {
		counts.State, counts.Reasons = max(counts.State, Degraded), append(counts.Reasons, "some of its events may have been counted before")
	}
	return counts
}

func (q Query) checkCountable() error {
	if q.around() != (plan.Around{}) {
		return errs.New(errs.InvalidArgument, "a count has no events before or after its matches")
	}
	return nil
}
