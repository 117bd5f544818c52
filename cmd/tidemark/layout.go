package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/internal/admin"
)

func newArchiveLayoutCommand() *cobra.Command {
	var t target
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
			return t.run(func(ctx context.Context, c *client.Client) error {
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
			})
		},
	}
	t.register(cmd)
	return cmd
}
