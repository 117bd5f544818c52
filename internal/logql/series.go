package logql

import (
	"cmp"
	"context"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// MaxSteps bounds the times at which a metric query is evaluated.
	MaxSteps = 11_000
	// maxSeries bounds those of any part of a query.
	maxSeries = 50_000
	maxRange  = 100 * 365 * 24 * time.Hour
)

// Series has a value for each step of a query, some of which may be absent.
type Series struct {
	Labels Labels
	values []float64
}

// absent is a NaN that no arithmetic gives.
var absent = math.Float64frombits(0x7ff8_0000_0000_dead)

func isAbsent(v float64) bool { return math.Float64bits(v) == math.Float64bits(absent) }

// At returns the value at a step.
func (s Series) At(step int) (value float64, present bool) {
	return s.values[step], !isAbsent(s.values[step])
}

// Steps are the times at which a metric query is evaluated. An instant query has one.
type Steps struct {
	Start  time.Time
	Length time.Duration
	Count  int
}

// NewSteps returns those from start up to and including end.
func NewSteps(start, end time.Time, length time.Duration) (Steps, error) {
	if length <= 0 {
		return Steps{}, invalid("the step must be longer than 0")
	}
	if end.Before(start) {
		return Steps{}, invalid("the end is before the start")
	}
	if count := end.Sub(start) / length; count > MaxSteps {
		return Steps{}, invalid("the range has %d steps of %v, and the limit is %d; take a longer step", count, length, MaxSteps)
	}
	return Steps{start, length, int(end.Sub(start)/length) + 1}, nil
}

// Instant returns the one step of an instant query.
func Instant(at time.Time) Steps { return Steps{at, time.Second, 1} }

// Time returns that of a step.
func (s Steps) Time(step int) time.Time { return s.Start.Add(time.Duration(step) * s.Length) }

// evaluation is one run of a metric query.
type evaluation struct {
	*Engine
	ctx   context.Context
	steps Steps
}

// expr is a metric query, or a part of one.
type expr interface {
	// evaluate returns series whose labels differ. The caller may change them.
	evaluate(ev *evaluation) ([]Series, error)
}

// Series runs a metric query. Its result is in the order of the labels, unless the query sorts it.
func (e *Engine) Series(ctx context.Context, q *Query, steps Steps) ([]Series, error) {
	if q.metric == nil {
		return nil, invalid("this needs a metric query, and not a query for lines")
	}
	all, err := q.metric.evaluate(&evaluation{e, ctx, steps})
	const pointBytes = 128 // as it is printed
	all = slices.DeleteFunc(all, func(s Series) bool {
		points := 0
		for _, v := range s.values {
			if !isAbsent(v) {
				points++
			}
		}
		if err == nil {
			err = e.spend(points * pointBytes)
		}
		return points == 0
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(all, func(a, b Series) int {
		return slices.CompareFunc(a.Labels, b.Labels, func(a, b Label) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Value, b.Value)) })
	})
	if a, ok := q.metric.(*aggregation); ok && vectorOps[a.op] == nil && steps.Count == 1 {
		slices.SortStableFunc(all, func(x, y Series) int { return a.rank(x.values[0], y.values[0]) })
	}
	return all, err
}

// IsScalar reports whether the query gives a plain number, which Series returns as one series without labels.
func (q *Query) IsScalar() bool { return isScalar(q.metric) }

func (ev *evaluation) newSeries(labels Labels, value float64) (Series, error) {
	if err := cmp.Or(ev.ctx.Err(), ev.spend(8*ev.steps.Count)); err != nil {
		return Series{}, err
	}
	return Series{labels, slices.Repeat([]float64{value}, ev.steps.Count)}, nil
}

// collector gathers series by their labels.
type collector struct {
	*evaluation
	all    []Series
	places map[string]int
}

func (ev *evaluation) collector() *collector {
	return &collector{evaluation: ev, places: map[string]int{}}
}

// add takes values for the series with some labels, which may have had others at other steps.
func (c *collector) add(labels Labels, valueAt func(step int) float64) error {
	place, known := c.places[labels.key()]
	if !known {
		s, err := c.newSeries(labels, absent)
		if err != nil {
			return err
		}
		place, c.places[labels.key()], c.all = len(c.all), len(c.all), append(c.all, s)
	}
	for step, was := range c.all[place].values {
		switch value := valueAt(step); {
		case isAbsent(value):
		case !isAbsent(was):
			return invalid("the query gives several series with the labels %v at one time; aggregate them, or use group_left or group_right", labels)
		default:
			c.all[place].values[step] = value
		}
	}
	return c.ctx.Err()
}

// groups returns series by the key of their labels that count.
func (g grouping) groups(all []Series) map[string][]Series {
	groups := map[string][]Series{}
	for _, s := range all {
		key := g.appendOf(nil, s.Labels).key()
		groups[key] = append(groups[key], s)
	}
	return groups
}

// A scalar goes with any series, and a vector is one series without labels.
type (
	scalar float64
	vector float64
)

func (s scalar) evaluate(ev *evaluation) ([]Series, error) { return vector(s).evaluate(ev) }

func (v vector) evaluate(ev *evaluation) ([]Series, error) {
	s, err := ev.newSeries(nil, float64(v))
	return []Series{s}, err
}

func isScalar(e expr) bool {
	b, isBinary := e.(*binary)
	_, plain := e.(scalar)
	return plain || isBinary && b.scalar
}

type labelReplace struct {
	of                          expr
	target, replacement, source string
	pattern                     *regexp.Regexp
}

func (l *labelReplace) evaluate(ev *evaluation) ([]Series, error) {
	all, err := l.of.evaluate(ev)
	c := ev.collector()
	for i := 0; i < len(all) && err == nil; i++ {
		labels, text := slices.Clone(all[i].Labels), all[i].Labels.Get(l.source)
		if match := l.pattern.FindStringSubmatchIndex(text); match != nil {
			if len(text)*len(l.replacement) > maxResultBytes || ev.spend(len(text)*(1+strings.Count(l.replacement, "$"))) != nil {
				return nil, invalid("label_replace makes labels that are too long")
			}
			labels.set(Label{l.target, string(l.pattern.ExpandString(nil, l.replacement, text, match)), Parsed})
		}
		err = c.add(labels.sort(), func(step int) float64 { return all[i].values[step] })
	}
	return c.all, err
}
