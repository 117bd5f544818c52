package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

type replayFlags struct {
	target    target
	output    outputFlags
	archive   string
	selection lines.Selection
}

func newReplayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay CHRONICLE [STORY...]",
		Short: "Print events in time order",
		Long: `Print the events of the stories, or of all in the chronicle, in time order.

A TIME is RFC 3339, a date, a Unix time, now, today, yesterday, a clock such as
10:00, or an age such as 15m or '2 hours ago'.
The exit status is 3 if events may be missing.

With --archive it needs no server and writes nothing, but prints only what has
reached the archive, which may be Tidemark's or ChronoLog's.`,
		Args: names(1, -1),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	addFlags(flags, f.selection.Parameters())
	f.selection.Given = flags.Changed
	f.output.register(flags)
	flags.StringVar(&f.archive, "archive", "", "read the archive in `DIR` in place, with no server")
	f.target.register(cmd)
	for _, name := range []string{"config", "set"} {
		flag := flags.Lookup(name)
		flag.Usage = strings.Replace(flag.Usage, "--data", "--data or --archive", 1)
	}
	return cmd
}

func (f *replayFlags) run(cmd *cobra.Command, args []string) error {
	out, err := f.output.check()
	if err != nil {
		return err
	}
	q, err := f.selection.Query(args[0], args[1:], time.Now(), out.Zone)
	switch {
	case err != nil:
		return usage(err)
	case cmd.Flags().Changed("archive"):
		return f.conclude(f.runInPlace(cmd.Context(), q, out))
	case f.selection.Follow && f.target.data != "":
		return usagef("-f needs a server, since nothing else can append while --data holds the directory")
	}
	return f.target.run(func(ctx context.Context, c *client.Client) error {
		return f.conclude(printReplay(f.selection.Replay(ctx, c, q), out))
	})
}

func (f *replayFlags) conclude(err error) error {
	switch {
	case f.selection.Follow && errors.Is(err, errSignal):
		return nil // A signal is how a follower ends.
	case errors.Is(err, client.ErrInvalidArgument):
		return usage(err)
	default:
		return err
	}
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
	warned := client.Complete
	pause := func() error {
		err := w.Flush()
		// A follower has no end at which to be told.
		if state := r.State(); state > warned && r.Err() == nil {
			warn("the replay is %s: %s", state, strings.Join(r.Reasons(), "; "))
			warned = state
		}
		return err
	}
	for ; more; more = r.Next() {
		err = w.Write(r.Event())
		if err == nil && !r.Buffered() {
			err = pause()
		}
		if err != nil {
			return err
		}
	}
	if err := pause(); err != nil {
		return err
	}
	return r.Err()
}
