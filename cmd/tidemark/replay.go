package main

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/offline/inplace"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

type replayFlags struct {
	readFlags
}

func newReplayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay CHRONICLE [STORY...]",
		Short: "Print events in time order",
		Long: `Print the events of the stories, or of all in the chronicle, in time order.

A TIME is RFC 3339, a date, a Unix time, now, today, yesterday, a clock such as
10:00, or an age such as 15m or '2 hours ago'.
A field is read from JSON, a syslog header (host, app, pid, facility, severity,
msg) or key=value pairs, or is story, chronicle or one of a story's labels.
The exit status is 3 if events may be missing.

With --cursor-file it prints what has been acknowledged since the last run, late
events and new stories too. --since and -n then apply only to the first run.

With --archive it needs no server and writes nothing, but prints only what has
reached the archive, which may be Tidemark's or ChronoLog's.`,
		Args: names(1, -1),
		RunE: f.run,
	}
	f.register(cmd, f.selection.Parameters(), "text, raw, csv or json")
	addJobFlag(cmd)
	return cmd
}

func (f *replayFlags) run(cmd *cobra.Command, args []string) error {
	out, err := f.output.check()
	if err != nil {
		return err
	}
	q, err := f.selection.Query(args[0], args[1:], time.Now(), out.Zone)
	if err != nil {
		return usage(err)
	}
	switch err := chooseJob(cmd, &q); {
	case err != nil:
		return err
	case cmd.Flags().Changed("archive"):
		return f.conclude(f.inPlace(cmd.Context(), func(a *inplace.Archive) error { return f.printInPlace(cmd.Context(), a, q, out) }))
	case f.selection.Follow && f.target.data != "":
		return errFollowData
	}
	file, err := openCursorFile(f.cursorFile)
	if err != nil {
		return err
	}
	return f.target.run(func(ctx context.Context, c *client.Client) error {
		out := f.selection.Output(ctx, c, q.Chronicle, out)
		if f.selection.Follow || f.cursorFile != "" {
			return f.conclude(f.printChanges(ctx, c, file, q, out))
		}
		return f.conclude(printReplay(f.selection.Replay(ctx, c, q), out))
	})
}

func printReplay(r *client.Replay, out lines.Output) error {
	defer r.Close()
	more := r.Next() // The first call chooses the stories.
	if !more && r.Err() != nil {
		return r.Err()
	}
	out.Stories = len(r.Stories()) > 1
	w, err := lines.NewWriter(stdout, out)
	if err != nil {
		return err
	}
	for ; more && err == nil; more = err == nil && r.Next() {
		err = w.Write(r.Event())
		if err == nil && !r.Buffered() {
			err = w.Flush()
		}
	}
	if err := cmp.Or(err, w.Flush(), r.Err()); err != nil {
		return err
	}
	if r.State() != client.Complete {
		warn("the replay is %s: %s", r.State(), strings.Join(r.Reasons(), "; "))
	}
	return nil
}
