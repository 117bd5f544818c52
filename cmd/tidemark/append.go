package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

type appendFlags struct {
	target target
	input  lines.Flags
	id     string
	dryRun bool
}

func newAppendCommand() *cobra.Command {
	f := appendFlags{target: target{creates: true, waits: true}}
	cmd := &cobra.Command{
		Use:   "append CHRONICLE STORY [FILE...]",
		Short: "Store each line of files or standard input as an event",
		Long: `Store each line of the files, or of standard input, as an event, and make the
chronicle and story if they are new. Input may be a tar archive, and may be
compressed with gzip, zstd, xz or bzip2. The exit status is 0 only when every
event is durable; otherwise a message says up to which line they are.`,
		Args: func(cmd *cobra.Command, args []string) error { return names(2, 2)(cmd, args[:min(len(args), 2)]) },
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	addFlags(flags, f.input.Parameters())
	flags.StringVar(&f.id, "id", "", "make the load repeatable: run again under this `NAME`, it stores each line once")
	flags.BoolVar(&f.dryRun, "dry-run", false, "store nothing; print the count, the time span and the bad lines")
	f.target.register(cmd)
	return cmd
}

func (f *appendFlags) run(cmd *cobra.Command, args []string) error {
	options, err := f.input.Options(time.Now)
	if err != nil {
		return usage(err)
	}
	if cmd.Flags().Changed("id") && f.id == "" {
		return usagef("--id is empty; name the load")
	}
	in, err := newInputs(args[2:], options)
	if err != nil {
		return err
	}
	if f.dryRun {
		zone, _ := lines.ParseZone(f.input.TZ) // Options has checked it
		times, err := timesOf(f.target, args[0], args[1], options)
		if err != nil {
			return err
		}
		return unlessInterrupted(cmd.Context(), func() error { return dryRun(in, times, zone) })
	}
	var u *appending
	err = f.target.run(func(ctx context.Context, c *client.Client) (err error) {
		u, err = newAppending(ctx, c, args[0], args[1], f.id, in)
		if err != nil {
			return err
		}
		return u.run(ctx)
	})
	return u.account(err)
}
