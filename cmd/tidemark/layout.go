package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/internal/admin"
)

func newArchiveLayoutCommand() *cobra.Command {
	var t target
	var yes bool
	cmd := &cobra.Command{
		Use:   "layout [columns | columns-zstd | chronolog]",
		Short: "Show or change the layout of the archive's files",
		Long: `Print the layout in which files are written, or change it.

  columns       compressed and indexed; any HDF5 tool reads it
  columns-zstd  smaller and quicker; other tools need the Zstandard plugin
  chronolog     neither compressed nor indexed; ChronoLog 3.3 reads it too

After a change the server converts the older files by itself, and 'tidemark
archive compact' does that at once. Replays read any mixture of layouts.`,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: []string{"columns", "columns-zstd", "chronolog"},
		RunE: func(_ *cobra.Command, args []string) error {
			var wanted *wire.Layout
			if len(args) > 0 {
				layout, err := wire.ParseLayout(args[0])
				if err != nil {
					return usage(err)
				}
				wanted = &layout
			}
			return t.run(func(ctx context.Context, c *client.Client) error { return chooseLayout(ctx, c, wanted, yes) })
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask if larger files may make a retention by size delete events")
	t.register(cmd)
	return cmd
}

func chooseLayout(ctx context.Context, c *client.Client, wanted *wire.Layout, yes bool) error {
	if wanted != nil && !yes {
		if err := confirmLayout(ctx, c, *wanted); err != nil {
			return err
		}
	}
	var layout wire.Layout
	err := admin.Run(ctx, c, func(_ env.Env, s *session.Session) (err error) {
		layout, err = s.Layout(wanted)
		return err
	})
	if err != nil {
		return err
	}
	if wanted != nil {
		say("new files are written as %s; 'tidemark archive compact' converts the others now", layout.Name())
		return nil
	}
	_, err = fmt.Fprintln(stdout, layout.Name())
	return err
}

// confirmLayout asks before files grow under a retention by size.
func confirmLayout(ctx context.Context, c *client.Client, wanted wire.Layout) error {
	var inventory *wire.Inventory
	err := admin.Run(ctx, c, func(_ env.Env, s *session.Session) (err error) {
		inventory, err = s.Inventory()
		return err
	})
	bySize := []wire.Layout{wire.Layout_COLUMNS_ZSTD, wire.Layout_COLUMNS, wire.Layout_CHRONOLOG}
	if err != nil || slices.Index(bySize, wanted) <= slices.Index(bySize, inventory.Layout) {
		return err
	}
	var limited []string
	for _, chronicle := range inventory.Chronicles {
		if chronicle.Retention.GetBytes() > 0 {
			limited = append(limited, chronicle.Name)
		}
	}
	for _, story := range inventory.Stories {
		if story.Retention.GetBytes() > 0 {
			limited = append(limited, story.Chronicle)
		}
	}
	if len(limited) == 0 {
		return nil
	}
	return confirm(ctx, fmt.Sprintf("the events that, in the larger files of %s, no longer fit a retention by size of chronicle %q or any other", wanted.Name(), limited[0]))
}
