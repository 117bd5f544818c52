package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

const clearScreen = "\x1b[H\x1b[2J"

// printRunningCounts draws the table anew on a terminal. Elsewhere it prints it once, and then only the rows that have changed.
func printRunningCounts(ctx context.Context, c *client.Client, q client.Query, o client.CountOptions, out lines.Output) error {
	format := strings.ToLower(out.Format)
	redraws := format == "text" && stdoutIsTerminal()
	var last *client.Counts
	for counts, err := range c.FollowCounts(ctx, q, o) {
		if errors.Is(err, errSignal) && last != nil && last.State == client.Partial {
			return errs.New(errs.Partial, "the count is partial, and may lack events: %s", strings.Join(last.Reasons, "; "))
		} else if err != nil {
			return err
		}
		var text strings.Builder
		rows := counts.Rows
		if redraws {
			text.WriteString(clearScreen)
		} else if last != nil {
			rows = changedRows(last.Rows, rows)
		}
		if err := printTable(&text, lines.TableOf(rows, o), out); err != nil {
			return err
		}
		table := text.String()
		if bare := format == "text" && len(o.By) == 0 && o.Every == 0 && len(rows) > 0; !redraws && last != nil && format != "json" && !bare {
			_, table, _ = strings.Cut(table, "\n") // The heading has been printed.
		}
		if _, err := io.WriteString(stdout, table); err != nil {
			return err
		}
		switch changed := last == nil || last.State != counts.State; {
		case counts.State != client.Complete && (changed || redraws):
			warn("the count is %s: %s", counts.State, strings.Join(counts.Reasons, "; "))
		case changed && last != nil && !redraws:
			say("the count is complete again")
		}
		last = &counts
	}
	return nil
}

func changedRows(before, now []client.Row) []client.Row {
	keyOf := func(row client.Row) string {
		return fmt.Sprintf("%d %d %q", row.Events, row.Time.UnixNano(), row.Values)
	}
	printed := map[string]bool{}
	for _, row := range before {
		printed[keyOf(row)] = true
	}
	return slices.DeleteFunc(slices.Clone(now), func(row client.Row) bool { return printed[keyOf(row)] })
}
