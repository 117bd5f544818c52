package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/offline/inplace"
	"github.com/tidemark-log/tidemark/core/query/plan"
	"github.com/tidemark-log/tidemark/internal/calendar"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

type countFlags struct {
	readFlags
	grouping lines.Grouping
}

func newCountCommand() *cobra.Command {
	var f countFlags
	cmd := &cobra.Command{
		Use:   "count CHRONICLE [STORY...]",
		Short: "Count events, by field and by time",
		Long: `Count the events of the stories, or of all in the chronicle.

A FIELD is read from JSON, a syslog header (host, app, pid, facility, severity,
msg) or key=value pairs, or is story, chronicle or one of a story's labels.
The exit status is 3 if events may be missing from the count.`,
		Args: names(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.conclude(f.run(cmd, args)) },
	}
	follow := lines.Parameter{Name: "follow", Short: "f", Value: &f.selection.Follow, Help: "go on counting new events, and print the counts as they change"}
	f.register(cmd, append(append(f.grouping.Parameters(), f.selection.Filters()...), follow), "text, csv or json")
	addJobFlag(cmd)
	return cmd
}

func (f *countFlags) run(cmd *cobra.Command, args []string) error {
	out, err := f.output.check()
	if err := cmp.Or(checkFormat(strings.ToLower(out.Format), "text", "csv", "json"), err); err != nil {
		return err
	}
	now := time.Now()
	q, err := f.selection.Query(args[0], args[1:], now, out.Zone)
	if err != nil {
		return usage(err)
	}
	if err := chooseJob(cmd, &q); err != nil {
		return err
	}
	o, err := f.grouping.Options(cmp.Or(q.Since, q.Until, now), out.Zone)
	if err != nil {
		return usage(err)
	}
	switch archived := cmd.Flags().Changed("archive"); {
	case f.selection.Follow && archived:
		return usagef("count -f needs a server; to watch an archive, run the count again, as watch does")
	case f.selection.Follow && f.target.data != "":
		return errFollowData
	case f.selection.Follow && f.cursorFile != "":
		return usagef("count -f prints running totals, which a later run could not add to; leave out -f, and run the command from time to time")
	case f.selection.Follow:
		return f.target.run(func(ctx context.Context, c *client.Client) error { return printRunningCounts(ctx, c, q, o, out) })
	case archived:
		return f.inPlace(cmd.Context(), func(a *inplace.Archive) error {
			rows, err := countInPlace(a, q, o)
			if err != nil {
				return err
			}
			return printTable(stdout, lines.TableOf(rows, o), out)
		})
	}
	file, err := openCursorFile(f.cursorFile)
	if err != nil {
		return err
	}
	return f.target.run(func(ctx context.Context, c *client.Client) (err error) {
		var counts client.Counts
		var next client.Cursor
		if f.cursorFile == "" {
			counts, err = c.Count(ctx, q, o)
		} else {
			counts, next, err = c.CountChanges(ctx, q, o, file.cursor)
		}
		if err != nil && !errors.Is(err, client.ErrPartial) {
			return err
		}
		if counts.State == client.Degraded {
			warn("the count is degraded: %s", strings.Join(counts.Reasons, "; "))
		}
		if err := printTable(stdout, lines.TableOf(counts.Rows, o), out); err != nil {
			return err
		}
		return cmp.Or(file.save(next), err)
	})
}

func countInPlace(a *inplace.Archive, q client.Query, o client.CountOptions) (rows []client.Row, _ error) {
	_, p, err := planInPlace(a, q, nil)
	if err != nil {
		return nil, err
	}
	counting := calendar.Counting{Counting: plan.Counting{By: o.By, Every: o.Every, Offset: o.Offset, Top: o.Top}, Zone: o.Zone}
	groups, err := counting.Count(p, a.Source())
	for _, g := range groups {
		rows = append(rows, client.Row{Time: time.Unix(0, g.Start), Values: g.Values, Events: g.Events})
	}
	return rows, err
}

// printTable prints text in columns, with bars on a terminal. A number that is all there is stands by itself, for scripts.
func printTable(w io.Writer, t lines.Table, out lines.Output) error {
	if out.Format = strings.ToLower(out.Format); out.Format != "text" {
		return t.Write(w, out)
	}
	if len(t.Columns()) == 1 && len(t.Rows) == 1 {
		return writeTable(w, []string{t.Rows[0].Number})
	}
	digits, most := len(t.Measure), 0.0
	sizes := make([]float64, len(t.Rows))
	for i, r := range t.Rows {
		if size, _ := strconv.ParseFloat(r.Number, 64); size > 0 && !math.IsInf(size, 0) {
			sizes[i] = size
		}
		digits, most = max(digits, len(r.Number)), max(most, sizes[i])
	}
	line := func(cells []string) string {
		last := len(cells) - 1
		for i, cell := range cells[:last] { // Senders choose the values, so none may add a line or a column, even in a pipe.
			cells[i] = cmp.Or(strings.ReplaceAll(lines.Escape(cell), "\t", `\t`), "-")
		}
		cells[last] = strings.Repeat(" ", digits-len(cells[last])) + cells[last]
		return strings.Join(cells, "\t")
	}
	rows := []string{line(t.Columns())}
	for _, r := range t.Rows {
		rows = append(rows, line(t.Cells(r, out.Zone)))
	}
	var text strings.Builder
	if err := writeTable(&text, rows); err != nil {
		return err
	}
	rows = strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
	if stdoutIsTerminal() && most > 0 {
		const narrowest, widest = 10, 50
		columns, _, _ := term.GetSize(int(os.Stdout.Fd())) // A terminal of unknown size gets the narrowest bars.
		room := min(max(columns-len([]rune(rows[0]))-len("  |"), narrowest), widest)
		for i, size := range sizes {
			rows[1+i] += "  " + bar(size/most*float64(room))
		}
	}
	_, err := io.WriteString(w, strings.Join(rows, "\n")+"\n")
	return err
}

// bar is so many characters long, to an eighth. Any length above 0 shows.
func bar(length float64) string {
	eighths := int(math.Ceil(8 * length))
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}
