package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/offline/backup"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/internal/admin"
	"github.com/tidemark-log/tidemark/runtime/node"
)

func newArchiveExportCommand() *cobra.Command {
	var t target
	var layoutName string
	cmd := &cobra.Command{
		Use:   "export DIR [CHRONICLE [STORY]]",
		Short: "Write the archive to a plain ChronoLog 3.3 directory",
		Long: `Flush, and copy the archive's files to DIR, with a manifest as ChronoLog 3.3 writes
it. A file in another layout than --layout is converted, and the others are copied
byte for byte. DIR must be new or empty. A run that is interrupted leaves no
manifest, and the next goes on from there.

A file that is partly expired is copied whole, so its expired events are in the export.`,
		Args: cobra.RangeArgs(1, 3),
		RunE: func(_ *cobra.Command, args []string) error {
			if args[0] == "" {
				return usagef("the export's path is empty; name a directory")
			}
			if err := name.Check(args[1:]...); err != nil {
				return usage(err)
			}
			layout, err := wire.ParseLayout(layoutName)
			if err != nil {
				return usage(err)
			}
			dir := &backupDir{path: args[0]}
			defer dir.close() // The client closes first, since its tasks write there.
			return t.run(func(ctx context.Context, c *client.Client) error {
				err := dir.openForExport()
				if err == nil {
					err = export(ctx, c, dir, scopeOf(args[1:]), layout, backup.Options{Patience: t.retryFor})
				}
				switch {
				case err == nil:
					return nil
				case ctx.Err() != nil:
					return fmt.Errorf("%w; run it again to finish the export", err)
				case errors.Is(err, client.ErrPartial): // The exit status for partial is for a result, and there is no result.
					return fmt.Errorf("cannot export to %s: %v\n'tidemark status' shows which keepers are missing", dir.path, err)
				default:
					return fmt.Errorf("cannot export to %s: %w", dir.path, err)
				}
			})
		},
	}
	cmd.Flags().StringVar(&layoutName, "layout", "chronolog", "write the files in `LAYOUT`: chronolog, columns or columns-zstd")
	t.register(cmd)
	return cmd
}

// scopeOf takes no, one or two names.
func scopeOf(names []string) (scope *wire.Scope) {
	if len(names) > 0 {
		scope = &wire.Scope{Chronicle: names[0]}
	}
	if len(names) > 1 {
		scope.Story = &names[1]
	}
	return scope
}

func (d *backupDir) openForExport() (err error) {
	if err := d.openForWriting(); err != nil {
		return err
	}
	// NFS cannot lock a directory, and an export must leave no lock file.
	d.lock, err = node.LockDir(d.path)
	if errors.Is(err, node.ErrInUse) {
		return err
	}
	return nil
}

func export(ctx context.Context, c *client.Client, dir *backupDir, scope *wire.Scope, layout wire.Layout, o backup.Options) error {
	m := startMeter("exporting", inBytes)
	o.Progress = m.set
	var result backup.Exported
	err := admin.Run(ctx, c, func(e env.Env, s *session.Session) (err error) {
		result, err = backup.Export(e, s, dir.disk, scope, layout, o)
		return err
	})
	m.stop()
	if err != nil {
		return err
	}
	_ = os.Remove(filepath.Join(dir.path, archive.TempDir)) // It does no harm if the directory stays.
	if result.PartlyExpired > 0 {
		warn("the export has expired events, in %s that retention has not yet removed whole", counted(uint64(result.PartlyExpired), "file"))
	}
	say("%s has %s; copied %s", dir.path, describeBackup(result.Backup), describeCount(result.Copied))
	return nil
}
