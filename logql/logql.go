// Package logql runs queries in LogQL, the language of Grafana's Loki data source, on a Tidemark cluster.
//
// Every story is a stream, with the labels chronicle and story, and any of its own. A query sees all the chronicles that
// the client may read. A result that may lack events is an error, which is [client.ErrPartial].
package logql

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"time"

	"github.com/tidemark-log/tidemark/client"
	engine "github.com/tidemark-log/tidemark/internal/logql"
)

// Query is LogQL that has been parsed. It is safe for concurrent use.
type Query struct{ parsed *engine.Query }

// Parse returns an error that says where the text is not LogQL, or names what Tidemark does not support.
func Parse(text string) (*Query, error) {
	parsed, err := engine.Parse(text)
	if err != nil {
		return nil, err
	}
	return &Query{parsed}, nil
}

// IsMetric reports whether the query gives samples, and not lines.
func (q *Query) IsMetric() bool { return q.parsed.IsMetric() }

// Line is an event as a query has left it.
type Line struct {
	Chronicle, Story string
	// Time, Client and Index are the event's key.
	Time   time.Time
	Client uint64
	Index  uint32
	Text   string
	// Labels has the stream's, and those that the query has made.
	Labels map[string]string
}

func lineOf(l engine.Line) Line {
	return Line{l.Story.Chronicle, l.Story.Name, time.Unix(0, int64(l.Time)).UTC(), l.Client, l.Index, l.Text, l.Labels.Map()}
}

// Sample is the value of one series at one time.
type Sample struct {
	Time time.Time
	// Labels name the series, whose samples share the map.
	Labels map[string]string
	Value  float64
}

// Lines yields those from since up to until, the oldest first, in bounded memory. The zero time is no bound. The last thing that it yields may be an error.
func (q *Query) Lines(ctx context.Context, c *client.Client, since, until time.Time) iter.Seq2[Line, error] {
	return lines(func(pass func(engine.Line) error) error {
		return engineOf(c).Stream(ctx, q.parsed, cmp.Or(since, epoch), cmp.Or(until, time.Unix(0, math.MaxInt64)), pass)
	})
}

// Follow yields the lines that are there from since on, and then each new line once, late ones and those of new streams too. It does not
// merge chronicles by time. It goes on through any outage, and ends only with an error: [client.ErrPartial] if lines are gone for good.
func (q *Query) Follow(ctx context.Context, c *client.Client, since time.Time) iter.Seq2[Line, error] {
	return lines(func(pass func(engine.Line) error) error {
		from := engine.Following{Start: cmp.Or(since, epoch), Limit: engine.All}
		return engine.Cluster{Client: c}.Follow(ctx, engineOf(c), q.parsed, from, func(news engine.News) error {
			for _, l := range news.Lines {
				if err := pass(l); err != nil {
					return err
				}
			}
			return news.Loss
		})
	})
}

// Samples evaluates a metric query at each step from start up to and including end. It returns one series after another.
func (q *Query) Samples(ctx context.Context, c *client.Client, start, end time.Time, step time.Duration) (samples []Sample, _ error) {
	steps, err := engine.NewSteps(start, end, step)
	if err != nil {
		return nil, err
	}
	all, err := engineOf(c).Series(ctx, q.parsed, steps)
	if err != nil {
		return nil, err
	}
	for _, series := range all {
		labels := series.Labels.Map()
		for i := range steps.Count {
			if value, present := series.At(i); present {
				samples = append(samples, Sample{steps.Time(i), labels, value})
			}
		}
	}
	return samples, nil
}

// At evaluates a metric query at one time.
func (q *Query) At(ctx context.Context, c *client.Client, at time.Time) ([]Sample, error) {
	return q.Samples(ctx, c, at, at, time.Second)
}

var (
	epoch       = time.Unix(0, 0)
	errUnwanted = errors.New("no more lines are wanted")
)

func engineOf(c *client.Client) *engine.Engine {
	return &engine.Engine{Store: engine.Cluster{Client: c}}
}

// lines turns a call that passes lines on into an iterator.
func lines(run func(pass func(engine.Line) error) error) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		err := run(func(l engine.Line) error {
			if !yield(lineOf(l), nil) {
				return errUnwanted
			}
			return nil
		})
		if err != nil && !errors.Is(err, errUnwanted) {
			yield(Line{}, err)
		}
	}
}
