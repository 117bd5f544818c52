package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/offline/backup"
	"github.com/tidemark-log/tidemark/core/offline/rebuild"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
	"github.com/tidemark-log/tidemark/runtime/node"
)

// restoreFlags are the flags of the restore command.
type restoreFlags struct {
	site    siteFlags
	options backup.RestoreOptions
	asOf    string
	list    bool
}

func newRestoreCommand() *cobra.Command {
	f := restoreFlags{site: siteFlags{target: target{creates: true}}}
	cmd := &cobra.Command{
		Use:   "restore DIR [CHRONICLE [STORY]]",
		Short: "Make a new cluster from a backup, or bring back a chronicle or story",
		Long: `Copy the backup in DIR into a new data directory, or into a new cluster of which
only the visors run, and the stores if it has any. Stories, floors and retentions
come back; tokens do not.

With a chronicle or story, add just that to a cluster that is in use. Nothing there
is changed or removed, so this undoes a destroy and keeps all that was written since.

It takes the backup's newest run, or with --as-of an earlier one. The backup is only
read. A restore that is interrupted is finished by the next.`,
		Args: func(cmd *cobra.Command, args []string) error {
			if err := backupArgument(cmd, args[:min(len(args), 1)]); err != nil {
				return err
			}
			return names(0, 2)(cmd, args[1:])
		},
		RunE: func(_ *cobra.Command, args []string) error {
			dir := &backupDir{path: args[0]}
			defer dir.close()
			return f.run(runChoice{dir: dir, scope: args[1:]})
		},
	}
	cmd.Flags().StringVar(&f.asOf, "as-of", "", "take the last run that had ended by `TIME`, such as 2027-03-15T10:20:30Z or 2d")
	cmd.Flags().BoolVar(&f.list, "list", false, "only print the backup's runs")
	cmd.Flags().BoolVar(&f.options.NoRetention, "no-retention", false, "keep every restored event, whatever retentions the backup has")
	cmd.Flags().BoolVar(&f.options.SkipDamaged, "skip-damaged", false, "go on without the files that are damaged or missing in the backup")
	f.site.register(cmd)
	return cmd
}

func (f *restoreFlags) run(choice runChoice) error {
	asOf, err := f.check(choice)
	if err != nil {
		return err
	}
	var b *backup.Backup
	choice.history, err = openHistory(choice.dir)
	if err == nil && f.list {
		return choice.list()
	}
	if err == nil {
		b, err = choice.pick(asOf)
	}
	if err != nil {
		return fmt.Errorf("cannot restore from %s: %w", choice.dir.path, err)
	}
	if len(choice.scope) > 0 {
		return f.site.target.run(func(ctx context.Context, c *client.Client) error { return bringBack(ctx, c, choice.dir, b, f.options) })
	}
	if !f.options.NoRetention {
		warnOfExpiry(b)
	}
	return restore(&f.site, choice.dir, b, f.options)
}

// check returns the time of --as-of, or else the zero time.
func (f *restoreFlags) check(choice runChoice) (asOf time.Time, err error) {
	given := f.site.cmd.Flags().Changed
	switch {
	case f.list && given("as-of"):
		return asOf, usagef("give --list or --as-of, not both")
	case len(choice.scope) > 0 && (given("archive") || given("graphers-stopped")):
		return asOf, usagef("a chronicle or story is restored through the running cluster; leave out --archive and --graphers-stopped")
	case given("as-of"):
		asOf, err = lines.ParseTime(f.asOf, time.Now(), time.UTC)
		if err != nil {
			return asOf, usagef("--as-of: %w", err)
		}
	}
	return asOf, checkRestoreTarget(&f.site, choice.dir.path)
}

func checkRestoreTarget(site *siteFlags, dir string) error {
	switch {
	case sameFile(site.data, dir), sameFile(site.archive, dir):
		return usagef("%s is the backup itself; restore into a directory that is new", dir)
	case site.data != "" && node.HasLostCatalog(site.data):
		return fmt.Errorf("%s has a keeper's events, which may be newer than the backup; restore into a directory that is new", site.data)
	default:
		return nil
	}
}

func openHistory(dir *backupDir) (*backup.History, error) {
	if err := dir.openForRestore(); err != nil {
		return nil, err
	}
	return backup.Open(dir.disk)
}

// warnOfExpiry comes before the copying, while an interruption is all that it takes.
func warnOfExpiry(b *backup.Backup) {
	expiring := b.Expiring(time.Now().UnixNano())
	if len(expiring) == 0 {
		return
	}
	which := scopeLabel([]string{expiring[0].Chronicle, expiring[0].Story})
	if len(expiring) > 1 {
		which += fmt.Sprintf(" and of %d more", len(expiring)-1)
	}
	warn("a retention by age will delete restored events of %s as soon as a server or grapher runs; to keep them, restore with --no-retention", which)
}

func restore(site *siteFlags, dir *backupDir, b *backup.Backup, o backup.RestoreOptions) error {
	var skipped []error
	m := startMeter("restoring", inBytes)
	o.Progress = m.set
	err := site.run(func(s rebuild.Site) (err error) {
		b, skipped, err = backup.Restore(s, dir.disk, b, o)
		return err
	})
	m.stop()
	switch {
	case errors.As(err, new(*backup.DamageError)):
		return fmt.Errorf("%w\nthe restore is unfinished; run it again with a good copy of those, or with --skip-damaged to go without their events", err)
	case errors.Is(err, node.ErrInUse), errors.As(err, new(usageError)):
		return fmt.Errorf("%w\n%s", err, bringBackHint(dir))
	case errors.Is(err, errSignal):
		return fmt.Errorf("%w; run it again to finish", err)
	case errors.Is(err, client.ErrExists):
		return fmt.Errorf("%w\nif they come from an earlier run of this restore, that has finished\n%s", err, bringBackHint(dir))
	case err != nil:
		return err
	}
	say("restored %s, as of %s", describeBackup(b), runTime(b.Run))
	say("a backup has no tokens; make them again with 'tidemark token create'")
	if len(skipped) > 0 {
		return errSkipped(skipped)
	}
	return nil
}

func errSkipped(files []error) error {
	return errs.New(errs.Partial, "%w\nthe restored stories lack the events of %s", errors.Join(files...), counted(uint64(len(files)), "file"))
}

func bringBackHint(dir *backupDir) string {
	return fmt.Sprintf("to bring something back into a cluster that is in use, name it: 'tidemark restore %s CHRONICLE [STORY]'", dir.path)
}
