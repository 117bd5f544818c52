package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/gateway/lines"
)

type replayFlags struct {
	target              target
	output              outputFlags
	archive             string
	match, since, until string
	newest              int
	follow              bool
}

func newReplayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay CHRONICLE [STORY...]",
		Short: "Print events in time order",
		Long: `Print the events of the stories, or of all in the chronicle, in time order.

A TIME is RFC 3339, a date, a Unix time, now, or an age such as 15m or 2d.
The exit status is 3 if events may be missing.

With --archive it needs no server and writes nothing, but prints only what has
reached the archive, which may be Tidemark's or ChronoLog's.`,
		Example: `  tidemark replay web --since 15m
  tidemark replay web --match 'app-*' -n 20 -f
  tidemark replay web access --since 2024-03-01 --until 2024-04-01 -o raw
  tidemark replay host01 --archive /nfs/chronolog -n 100`,
		Args: names(1, -1),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.match, "match", "", "take the stories whose names fit `GLOB`")
	flags.StringVar(&f.since, "since", "", "begin at `TIME`")
	flags.StringVar(&f.until, "until", "", "end just before `TIME`")
	flags.IntVarP(&f.newest, "newest", "n", 0, "print only the newest `N` events of the range")
	flags.BoolVarP(&f.follow, "follow", "f", false, "go on to print new events as they come")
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
	q := client.Query{Chronicle: args[0], Stories: args[1:], Match: f.match}
	if q.Since, q.Until, err = f.span(out.Zone); err != nil {
		return err
	}
	switch {
	case f.newest < 0:
		return usagef("-n is negative; give the number of events to print")
	case cmd.Flags().Changed("archive"):
		return f.conclude(f.runInPlace(cmd.Context(), q, out))
	case f.follow && f.target.data != "":
		return usagef("-f needs a server, since nothing else can append while --data holds the directory")
	}
	return f.target.run(func(ctx context.Context, c *client.Client) error {
		return f.conclude(printReplay(f.begin(ctx, c, q, cmd.Flags().Changed("newest")), out))
	})
}

func (f *replayFlags) conclude(err error) error {
	switch {
	case f.follow && errors.Is(err, errSignal):
		return nil // it is how a follower ends
	case errors.Is(err, client.ErrInvalidArgument):
		return usage(err)
	default:
		return err
	}
}

func (f *replayFlags) span(zone *time.Location) (since, until time.Time, err error) {
	now := time.Now()
	parse := func(flag, text string) (t time.Time) {
		if f.target.cmd.Flags().Changed(flag) && err == nil {
			if t, err = lines.ParseTime(text, now, zone); err != nil {
				err = usagef("--%s: %w", flag, err)
			}
		}
		return t
	}
	since, until = parse("since", f.since), parse("until", f.until)
	if err == nil && !until.IsZero() && since.After(until) {
		err = usagef("--since (%s) is after --until (%s); swap them", lines.FormatTime(since, zone), lines.FormatTime(until, zone))
	}
	return since, until, err
}

func (f *replayFlags) begin(ctx context.Context, c *client.Client, q client.Query, limited bool) *client.Replay {
	switch {
	case f.follow && limited:
		return c.Tail(ctx, q, f.newest)
	case f.follow:
		return c.Follow(ctx, q)
	case limited:
		return c.Playback(ctx, q, f.newest)
	default:
		return c.Replay(ctx, q)
	}
}

func printReplay(r *client.Replay, out lines.Output) error {
	defer r.Close()
	more := r.Next() // which settles the stories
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
		if err = w.Write(r.Event()); err == nil && !r.Buffered() {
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
