package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/offline/inplace"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/internal/admin"
)

func newArchiveImportCommand() *cobra.Command {
	t := target{creates: true}
	cmd := &cobra.Command{
		Use:   "import DIR [CHRONICLE [STORY]]",
		Short: "Copy in the events of another archive, with their keys",
		Long: `Copy in the events of another archive, Tidemark's or ChronoLog's, with their keys,
and flush them. DIR is only read. Events that are here already are not sent, so
it can be run again, after an interruption or when DIR has grown.

What cannot be read or is refused is named, and all else is copied. The exit
status is then 3.`,
		Args: cobra.RangeArgs(1, 3),
		RunE: func(_ *cobra.Command, args []string) error {
			dir, scope := args[0], args[1:]
			if err := name.Check(scope...); err != nil {
				return usage(err)
			}
			if err := checkSource(dir); err != nil {
				return err
			}
			return t.run(func(ctx context.Context, c *client.Client) error { return importArchive(ctx, c, dir, scope) })
		},
	}
	t.register(cmd)
	return cmd
}

func importArchive(ctx context.Context, c *client.Client, dir string, names []string) error {
	m := startMeter("importing", "file")
	defer m.stop()
	from := source{dir, settings.DefaultPlayer(), func(err error) { m.aside(func() { warn("%v", err) }) }}
	err := admin.Run(ctx, c, func(e env.Env, s *session.Session) error {
		return from.read(ctx, e, func(a *inplace.Archive) error {
			done, err := a.Import(s, scopeOf(names), m.set)
			m.stop()
			if err != nil {
				return err
			}
			return reportImport(done, a.Faults())
		})
	})
	if ctx.Err() != nil && err != nil {
		return fmt.Errorf("%w; run it again to import the rest", err)
	}
	return err
}

func reportImport(done inplace.Imported, faults int) error {
	_, err := fmt.Fprintf(stdout, "imported %s into %s; %s already there\n", counted(uint64(done.Added), "event"), counted(uint64(done.Stories), "story"), humanize.Comma(done.Present))
	if done.Refused > 0 || faults > 0 {
		return errs.New(errs.Partial, "the import is partial: %s refused, and %s not read in full; see to the warnings, and run it again",
			counted(uint64(done.Refused), "event"), counted(uint64(faults), "file"))
	}
	return err
}
