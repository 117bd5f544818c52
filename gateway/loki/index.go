package loki

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/query/plan"
	"github.com/tidemark-log/tidemark/internal/logql"
)

// rangePatience is how long a list of labels or series waits to hear which stories have lines in its range.
const rangePatience = 2 * time.Second

// stories returns those that a selector chooses, which may be nil. If the request has a range, it leaves out those that have no line in it.
// Loki's API allows for a wider range, so a list that is too long is better than one that is slow, fails, or lacks a story.
func (q *request) stories(selector *logql.Query) ([]plan.Story, error) {
	start, end := q.span()
	if q.err != nil {
		return nil, q.err
	}
	stories, err := q.engine.Stories(q.ctx, selector)
	if err != nil || q.form.Get("start")+q.form.Get("end")+q.form.Get("since") == "" {
		return stories, err
	}
	if q.form.Get("start")+q.form.Get("since") == "" {
		start = time.Unix(0, 0)
	}
	soon, cancel := context.WithDeadline(q.ctx, q.now.Add(rangePatience))
	defer cancel()
	if active, err := q.engine.Active(soon, stories, start, end); err == nil {
		return active, nil
	}
	return stories, nil
}

// labels returns the values of each label among the stories that the request chooses.
func (q *request) labels() (map[string]map[string]bool, error) {
	stories, err := q.stories(q.query(false))
	values := map[string]map[string]bool{}
	note := func(s plan.Story, name string) {
		if values[name] == nil {
			values[name] = map[string]bool{}
		}
		value, _ := s.Field(name)
		values[name][value] = true
	}
	for _, s := range stories {
		note(s, plan.ChronicleField)
		if len(s.Labels) == 0 || q.name == plan.StoryField {
			note(s, plan.StoryField)
		}
		for _, l := range s.Labels {
			note(s, l.Name)
		}
	}
	return values, err
}

func sortedKeys[T any](m map[string]T) []string {
	return append([]string{}, slices.Sorted(maps.Keys(m))...)
}

func labelNames(q *request) (any, error) {
	values, err := q.labels()
	return succeed(sortedKeys(values)), err
}

func labelValues(q *request) (any, error) {
	values, err := q.labels()
	return succeed(sortedKeys(values[q.name])), err
}

func detectedLabels(q *request) (any, error) {
	values, err := q.labels()
	found := []any{}
	for _, name := range sortedKeys(values) {
		found = append(found, map[string]any{"label": name, "cardinality": len(values[name])})
	}
	return map[string]any{"detectedLabels": found}, err
}

func series(q *request) (any, error) {
	selectors := slices.Concat(q.form["match[]"], q.form["match"])
	if len(selectors) == 0 {
		selectors = []string{"{}"}
	}
	found := map[string]map[string]string{}
	for _, text := range selectors {
		selector, err := logql.Parse(text)
		if err != nil {
			return nil, err
		}
		stories, err := q.stories(selector)
		if err != nil {
			return nil, err
		}
		for _, s := range stories {
			labels := q.engine.LabelsOf(s)
			found[labels.String()] = labels.Map()
		}
	}
	all := []map[string]string{}
	for _, key := range sortedKeys(found) {
		all = append(all, found[key])
	}
	return succeed(all), nil
}

func stats(q *request) (any, error) {
	selector := q.query(true)
	start, end := q.span()
	if q.err != nil {
		return nil, q.err
	}
	size, err := q.engine.Size(q.ctx, selector, start, end)
	// There are no chunks of Loki's kind, so each stream counts as one.
	return map[string]any{"streams": size.Streams, "chunks": size.Streams, "entries": size.Events, "bytes": size.Bytes}, err
}

func volume(q *request) (any, error) {
	start, end := q.span()
	all, err := q.volumes(logql.Instant(end), end.Sub(start))
	return succeed(result{Type: "vector", Result: vectorOf(all, end)}), err
}

func volumeRange(q *request) (any, error) {
	steps := q.steps(q.span())
	all, err := q.volumes(steps, steps.Length)
	return succeed(result{Type: "matrix", Result: matrixOf(all, steps)}), err
}

// volumes returns the largest, in falling order.
func (q *request) volumes(steps logql.Steps, length time.Duration) ([]logql.Series, error) {
	selector, limit := q.query(true), q.limit("limit", defaultLines)
	if by := q.form.Get("aggregateBy"); by != "" && by != "series" {
		q.fail("Tidemark does not support aggregateBy=%.40s, only series", by)
	}
	if q.err != nil {
		return nil, q.err
	}
	bytes, err := logql.Volume(selector, strings.FieldsFunc(q.form.Get("targetLabels"), func(r rune) bool { return r == ',' }), length)
	if err != nil {
		return nil, err
	}
	all, err := q.engine.Series(q.ctx, bytes, steps)
	total := func(s logql.Series) (sum float64) {
		for step := range steps.Count {
			if value, present := s.At(step); present {
				sum += value
			}
		}
		return sum
	}
	slices.SortStableFunc(all, func(a, b logql.Series) int { return cmp.Compare(total(b), total(a)) })
	return all[:min(limit, len(all))], err
}

// fields returns those of the query's newest lines, and how many names or values are wanted.
func (q *request) fields() (map[string]*logql.Field, int, error) {
	const usual = 1000
	parsed, limit := q.query(true), q.limit("limit", usual)
	window := logql.Window{Limit: q.limit("line_limit", usual)}
	window.Start, window.End = q.span()
	if q.err != nil {
		return nil, 0, q.err
	}
	q.engine.Levels = true
	lines, err := q.engine.Lines(q.ctx, parsed, window)
	return logql.FieldsOf(lines), limit, err
}

func detectedFields(q *request) (any, error) {
	fields, limit, err := q.fields()
	found := []any{}
	for _, name := range sortedKeys(fields)[:min(limit, len(fields))] {
		f := fields[name]
		found = append(found, map[string]any{"label": name, "type": f.Type(), "cardinality": len(f.Values), "parsers": f.Parsers})
	}
	return map[string]any{"fields": found, "limit": limit}, err
}

func detectedValues(q *request) (any, error) {
	fields, limit, err := q.fields()
	values := sortedKeys(cmp.Or(fields[q.name], &logql.Field{}).Values)
	return map[string]any{"values": values[:min(limit, len(values))], "limit": limit}, err
}
