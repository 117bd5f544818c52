package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/internal/admin"
)

func newArchiveCompactCommand() *cobra.Command {
	t, trustClock, trustRetentions := target{tidies: true}, false, false
	cmd := &cobra.Command{
		Use:   "compact [CHRONICLE [STORY]]",
		Short: "Merge small files, and remove what has expired, now",
		Long: `Flush, merge all the files that can be merged, pack the others harder or convert them
to the archive's layout, and expire what retentions do not keep. A server does this
by itself, though it waits until a merge is worth it.

A file that is no longer needed stays for grapher.removal_grace_secs, for those who
are reading it. With --data nobody is, so that is 0 unless it is set.

Events do not expire by a clock that has leapt ahead, nor after a downtime of more
than a week. If status says so and the clock is right, give --trust-clock. Nor do
they expire after a change of retention was lost with the catalog's last changes. If
status says so, check the retentions and give --trust-retentions.`,
		Args: names(0, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			return t.run(func(ctx context.Context, c *client.Client) error {
				if err := flushFirst(ctx, c, args); err != nil {
					return err
				}
				if trustClock {
					if err := admin.Run(ctx, c, func(_ env.Env, s *session.Session) error { return s.TrustClock() }); err != nil {
						return err
					}
				}
				if trustRetentions {
					if err := admin.Run(ctx, c, func(_ env.Env, s *session.Session) error { return s.TrustRetentions() }); err != nil {
						return err
					}
				}
				report, err := compact(ctx, c, args)
				if report != nil {
					_, failure := fmt.Fprintln(stdout, describeCompaction(report))
					err = cmp.Or(err, failure)
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&trustClock, "trust-clock", false, "take the server's clock for right, however far it has leapt, and expire events by it")
	cmd.Flags().BoolVar(&trustRetentions, "trust-retentions", false, "take the retentions for right, although a change was lost, and expire events by them")
	t.register(cmd)
	return cmd
}

// flushFirst only warns of a flush that is stuck. The archive's disk may be full, and
// then a compaction is what makes room.
func flushFirst(ctx context.Context, c *client.Client, scope []string) error {
	m := startMeter("flushing", inBytes)
	err := flushScope(ctx, c, scope)
	m.stop()
	if err == nil || ctx.Err() != nil || errors.Is(err, client.ErrNotExist) || errors.Is(err, client.ErrNotAuthorized) {
		return err
	}
	warn("%v; going on with what is in the archive", err)
	return nil
}

// compact is admin.Compact with a meter.
func compact(ctx context.Context, c *client.Client, names []string) (*wire.CompactReply, error) {
	m := startMeter("merging", inBytes)
	defer m.stop()
	return admin.Compact(ctx, c, scopeOf(names), m.set)
}

func describeCompaction(r *wire.CompactReply) string {
	text := "found nothing to merge"
	if r.Files > 0 {
		text = fmt.Sprintf("merged %s (%s) into %s", counted(r.Files, "file"), humanize.IBytes(r.Bytes), humanize.Comma(int64(r.Into)))
	}
	text += "; removed " + counted(r.Removed, "file")
	if r.Waiting > 0 {
		text += fmt.Sprintf("; %s more will go after grapher.removal_grace_secs", humanize.Comma(int64(r.Waiting)))
	}
	return text
}
