package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/offline/inplace"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
	"github.com/tidemark-log/tidemark/internal/logql"
)

type queryFlags struct {
	readFlags
	step string
}

func newQueryCommand() *cobra.Command {
	var f queryFlags
	cmd := &cobra.Command{
		Use:   "query LOGQL",
		Short: "Run a query in LogQL, over any chronicles",
		Long: `Run a query in LogQL, the language of Grafana's Loki data source. Every story is
a stream, with the labels chronicle and story, and any that it was pushed with.

A query for lines prints them in time order. A metric query prints its values at
--until, or now. With --since it prints them at each --step from then on.
The exit status is 3 if events may be missing.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.conclude(f.run(cmd, args[0])) },
	}
	own := slices.DeleteFunc(f.selection.Parameters(), func(p lines.Parameter) bool {
		return !slices.Contains([]string{"since", "until", "newest", "follow"}, p.Name)
	})
	f.register(cmd, append(own, lines.Parameter{Name: "step", Value: &f.step, Help: "evaluate a metric query every `LENGTH` (default about 60 times)"}), "text, raw, csv or json")
	return cmd
}

func (f *queryFlags) run(cmd *cobra.Command, text string) error {
	out, err := f.output.check()
	if err != nil {
		return err
	}
	out.Format = strings.ToLower(out.Format)
	span, badSpan := f.selection.Query("", nil, time.Now(), out.Zone)
	q, badQuery := logql.Parse(text)
	archived := cmd.Flags().Changed("archive")
	switch err := cmp.Or(badSpan, badQuery); {
	case err != nil:
		return usage(err)
	case q.IsMetric() && f.selection.Follow:
		return usagef("a metric query cannot be followed, since a late line changes its past values; use 'tidemark count -f', or run the query under watch")
	case q.IsMetric() && f.cursorFile != "":
		return usagef("a metric query goes by times, and not by a cursor; use 'tidemark count --cursor-file', or --since")
	case q.IsMetric() && (f.selection.Limited() || out.Format == "raw"):
		return usagef("-n and -o raw are for lines, and this is a metric query")
	case f.step != "" && (!q.IsMetric() || span.Since.IsZero()):
		return usagef("--step is for a metric query with --since")
	case f.selection.Follow && f.target.data != "":
		return errFollowData
	case f.goesOn() && !span.Until.IsZero(), f.cursorFile != "" && f.selection.Limited():
		return usagef("a query with -f takes no --until, and one with --cursor-file neither that nor -n")
	}
	answer := func(ctx context.Context, store logql.Followable) error {
		engine := &logql.Engine{Store: store}
		if q.IsMetric() {
			return f.printSeries(ctx, engine, q, span, out)
		}
		return f.printLines(ctx, engine, q, span, out)
	}
	if archived {
		return f.inPlace(cmd.Context(), func(a *inplace.Archive) error { return answer(cmd.Context(), logql.Archive{Archive: a}) })
	}
	return f.target.run(func(ctx context.Context, c *client.Client) error { return answer(ctx, logql.Cluster{Client: c}) })
}

func (f *queryFlags) printLines(ctx context.Context, engine *logql.Engine, q *logql.Query, span client.Query, out lines.Output) error {
	out.Stories = true
	w, err := lines.NewWriter(stdout, out)
	if err != nil {
		return err
	}
	printOne := func(l logql.Line) error {
		e := client.Event{Story: l.Story.Chronicle + "/" + l.Story.Name, Time: timeOf(l.Time), Client: l.Client, Index: l.Index, Data: []byte(l.Text)}
		if out.Format != "json" {
			return w.Write(e)
		}
		e.Story = l.Story.Name
		return w.WriteLabelled(e, l.Story.Chronicle, l.Labels.Map())
	}
	printAll := func(all []logql.Line) (err error) {
		for i := 0; i < len(all) && err == nil; i++ {
			err = printOne(all[i])
		}
		return cmp.Or(err, w.Flush())
	}
	window := logql.Window{Start: cmp.Or(span.Since, time.Unix(0, 0)), End: cmp.Or(span.Until, time.Unix(0, math.MaxInt64)), Limit: f.selection.Newest}
	switch {
	case f.goesOn():
		return f.printNews(ctx, engine, q, span.Since, printAll)
	case f.selection.Limited():
		newest, err := engine.Lines(ctx, q, window)
		if err != nil {
			return err
		}
		return printAll(newest)
	default:
		return cmp.Or(engine.Stream(ctx, q, window.Start, window.End, printOne), w.Flush())
	}
}

func (f *queryFlags) goesOn() bool { return f.selection.Follow || f.cursorFile != "" }

func (f *queryFlags) printNews(ctx context.Context, engine *logql.Engine, q *logql.Query, since time.Time, printAll func([]logql.Line) error) error {
	file, err := openCursorFile(f.cursorFile)
	if err != nil {
		return err
	}
	o := logql.Following{Start: cmp.Or(since, time.Unix(0, 0)), Limit: logql.All, Once: !f.selection.Follow}
	if f.selection.Limited() {
		o.Limit = f.selection.Newest
	}
	o.After, err = logql.ParseBookmark(string(file.cursor))
	if err != nil {
		return fmt.Errorf("%s: %w", f.cursorFile, err)
	}
	var loss error
	err = engine.Store.(logql.Followable).Follow(ctx, engine, q, o, func(news logql.News) error {
		if news.Trouble != "" {
			warn("%s", news.Trouble)
		}
		if news.Loss != nil && (loss == nil || loss.Error() != news.Loss.Error()) {
			loss = news.Loss
			warn("%v", loss)
		}
		if err := printAll(news.Lines); err != nil {
			return err
		}
		return file.save(client.Cursor(news.Bookmark.String()))
	})
	if loss != nil && errors.Is(err, errSignal) {
		return errSomeGone
	}
	return err
}

// roundSteps are those from which the default is taken.
var roundSteps = []time.Duration{time.Second, 10 * time.Second, time.Minute, 10 * time.Minute, time.Hour, 6 * time.Hour, 24 * time.Hour}

func (f *queryFlags) steps(span client.Query) (logql.Steps, error) {
	const usualSteps = 60
	end := cmp.Or(span.Until, time.Now())
	if span.Since.IsZero() {
		return logql.Instant(end), nil
	}
	nearest, _ := slices.BinarySearch(roundSteps, end.Sub(span.Since)/usualSteps)
	length, err := logql.ParseDuration(cmp.Or(f.step, roundSteps[min(nearest, len(roundSteps)-1)].String()))
	if err != nil {
		return logql.Steps{}, usagef("--step is %q, and must be a length such as 30s, 5m or 1d", f.step)
	}
	return logql.NewSteps(span.Since, end, length)
}

func (f *queryFlags) printSeries(ctx context.Context, engine *logql.Engine, q *logql.Query, span client.Query, out lines.Output) error {
	steps, err := f.steps(span)
	if err != nil {
		return err
	}
	all, err := engine.Series(ctx, q, steps)
	if err != nil {
		return err
	}
	names := map[string]string{}
	for _, s := range all {
		maps.Copy(names, s.Labels.Map())
	}
	t := lines.Table{Fields: slices.Sorted(maps.Keys(names)), Timed: !span.Since.IsZero(), Measure: "value"}
	for step := range steps.Count {
		for _, s := range all {
			value, present := s.At(step)
			if !present {
				continue
			}
			row := lines.TableRow{Time: steps.Time(step), Number: strconv.FormatFloat(value, 'f', -1, 64)}
			for _, name := range t.Fields {
				row.Values = append(row.Values, s.Labels.Get(name))
			}
			t.Rows = append(t.Rows, row)
		}
	}
	return printTable(stdout, t, out)
}
