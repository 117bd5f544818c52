package logql

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/query/field"
	"github.com/tidemark-log/tidemark/core/query/plan"
)

// Size is how much a selector chooses in some range of time.
type Size struct {
	Streams int
	query.Sum
}

// Size takes no notice of the query's stages.
func (e *Engine) Size(ctx context.Context, q *Query, start, end time.Time) (size Size, _ error) {
	if q.logs == nil {
		return size, errNoSelector
	}
	p, err := e.prepare(ctx, &logQuery{selector: q.logs.selector}, spanOf(start.UnixNano(), end.UnixNano()))
	if err != nil {
		return size, err
	}
	tally, err := e.Store.Tally(ctx, p.Plan, &query.Grouping{Bytes: true})
	if err != nil {
		return size, err
	}
	for _, all := range tally.Groups() {
		size.Sum = all.Sum
	}
	size.Streams = len(slices.DeleteFunc(tally.Stories, func(events uint64) bool { return events == 0 }))
	return size, nil
}

// Active returns those of some sorted stories that have an event from start up to end. The players count them, and read no payload.
func (e *Engine) Active(ctx context.Context, stories []plan.Story, start, end time.Time) (active []plan.Story, _ error) {
	p, err := plan.New(query.Query{Span: spanOf(start.UnixNano(), end.UnixNano())}, stories)
	if err != nil {
		return nil, err
	}
	tally, err := e.Store.Tally(ctx, p, &query.Grouping{})
	if err != nil {
		return nil, err
	}
	for place, events := range tally.Stories {
		if events > 0 {
			active = append(active, stories[place])
		}
	}
	return active, nil
}

// Volume returns a metric query for the bytes that a selector has in a length of time before each step. They are
// summed up by some labels, or with none by those of the selector. The length has its start, and not its end.
func Volume(q *Query, labels []string, length time.Duration) (*Query, error) {
	if q.logs == nil {
		return nil, errNoSelector
	}
	logs := &logQuery{selector: slices.Clone(q.logs.selector), mentioned: map[string]bool{}}
	for _, name := range labels {
		logs.mentioned[name] = true
	}
	if len(labels) == 0 {
		for _, m := range logs.selector {
			labels, logs.mentioned[m.name] = append(labels, m.name), true
		}
	}
	return &Query{metric: &rangeAggregation{op: "bytes_over_time", logs: logs, length: max(length, 1), offset: 1, grouping: &grouping{names: labels}}}, nil
}

// Field is a label that lines have, or that a parser would give them.
type Field struct {
	Values map[string]bool
	// Parsers has json or logfmt, unless the label needs none.
	Parsers []string
}

// FieldsOf returns by name those of some lines, other than the labels of their streams.
func FieldsOf(lines []Line) map[string]*Field {
	fields, e := map[string]*Field{}, &entry{}
	for _, line := range lines {
		e.line, e.labels = []byte(line.Text), slices.Clone(line.Labels)
		parser, stage := "logfmt", stage(logfmtParser{})
		if field.IsObject(e.line) {
			parser, stage = "json", jsonParser{}
		}
		stage.apply(e)
		for i, l := range e.labels {
			if l.Origin == OfStream || l.Name == errorLabel || l.Name == errorDetailsLabel {
				continue
			}
			if fields[l.Name] == nil {
				fields[l.Name] = &Field{Values: map[string]bool{}}
			}
			f := fields[l.Name]
			f.Values[l.Value] = true
			if i >= len(line.Labels) && !slices.Contains(f.Parsers, parser) {
				f.Parsers = append(f.Parsers, parser)
			}
		}
	}
	return fields
}

// Type returns int, float, duration, bytes or boolean if all the values are of that, and otherwise string.
func (f *Field) Type() string {
	converts := func(convert converter) func(string) bool {
		return func(text string) bool { _, err := convert(text); return err == nil }
	}
	for _, kind := range []struct {
		name string
		has  func(string) bool
	}{
		{"int", func(text string) bool { _, err := strconv.ParseInt(text, 10, 64); return err == nil }},
		{"float", converts(parseNumber)}, {"duration", converts(parseSeconds)}, {"bytes", converts(parseBytes)},
		{"boolean", func(text string) bool { return text == "true" || text == "false" }},
	} {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(f.Values)), func(text string) bool { return !kind.has(text) }) {
			return kind.name
		}
	}
	return "string"
}
