package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/offline/backup"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/internal/admin"
)

// bringBack restores a part of a backup into a cluster that is in use.
func bringBack(ctx context.Context, c *client.Client, dir *backupDir, b *backup.Backup, o backup.RestoreOptions) error {
	m := startMeter("restoring", "file")
	o.Progress = m.set
	var done backup.BroughtBack
	err := admin.Run(ctx, c, func(e env.Env, s *session.Session) (err error) {
		done, err = backup.BringBack(e, s, dir.disk, b, o, func(err error) { m.aside(func() { warn("%v", err) }) })
		return err
	})
	m.stop()
	switch {
	case errors.As(err, new(*backup.DamageError)):
		return fmt.Errorf("%w\nnothing was restored; run it again with a good copy of those, or with --skip-damaged to go without their events", err)
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("%w; run it again to finish", err)
	case err != nil:
		return err
	}
	say("restored %s into %s, as of %s; %s already there",
		counted(uint64(done.Added), "event"), counted(uint64(done.Stories), "story"), runTime(b.Run), humanize.Comma(done.Present))
	return shortfallOf(done)
}

func shortfallOf(done backup.BroughtBack) error {
	switch {
	case done.Refused > 0:
		return errs.New(errs.Partial, "%s refused, as the warnings say; what a retention has expired can be restored into a new data directory, "+
			"with --no-retention and no chronicle named", counted(uint64(done.Refused), "event"))
	case done.Faults > 0:
		return errs.New(errs.Partial, "%s could not be read in full; run it again", counted(uint64(done.Faults), "file"))
	case len(done.Skipped) > 0:
		return errSkipped(done.Skipped)
	case done.Added == 0:
		say("the cluster lacked nothing of that run; --list shows the others, and --as-of picks one")
	}
	return nil
}
