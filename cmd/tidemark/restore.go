package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/backup"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rebuild"
	"github.com/tidemark-log/tidemark/gateway/lines"
	"github.com/tidemark-log/tidemark/runtime/node"
)

func newRestoreCommand() *cobra.Command {
	var (
		site    = siteFlags{target: target{creates: true}}
		options backup.RestoreOptions
	)
	cmd := &cobra.Command{
		Use:   "restore DIR",
		Short: "Make a new data directory or cluster from a backup",
		Long: `Copy the backup in DIR into a new data directory, or into a new cluster of which
only the visors run. Stories, floors and retentions come back; tokens do not. The
backup is only read. A run that is interrupted is finished by the next.`,
		Args: backupArgument,
		RunE: func(_ *cobra.Command, args []string) error {
			dir := &backupDir{path: args[0]}
			defer dir.close()
			if err := checkRestoreTarget(&site, dir.path); err != nil {
				return err
			}
			b, err := readBackup(dir)
			if err != nil {
				return fmt.Errorf("cannot restore from %s: %w", dir.path, err)
			}
			if !options.NoRetention {
				warnOfExpiry(b)
			}
			return restore(&site, dir, b, options)
		},
	}
	cmd.Flags().BoolVar(&options.NoRetention, "no-retention", false, "keep every restored event, whatever retentions the backup has")
	cmd.Flags().BoolVar(&options.SkipDamaged, "skip-damaged", false, "go on without the files that are damaged or missing in the backup")
	site.register(cmd)
	return cmd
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

func readBackup(dir *backupDir) (*backup.Backup, error) {
	if err := dir.openForRestore(); err != nil {
		return nil, err
	}
	return backup.Read(dir.disk)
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
	switch m.stop(); {
	case errors.As(err, new(*backup.DamageError)):
		return fmt.Errorf("%w\nthe restore is unfinished; run it again with a good copy of those, or with --skip-damaged to go without their events", err)
	case errors.Is(err, errSignal):
		return fmt.Errorf("%w; run it again to finish", err)
	case errors.Is(err, client.ErrExists):
		return fmt.Errorf("%w\nif they come from an earlier run of this restore, that has finished", err)
	case err != nil:
		return err
	}
	say("restored %s, as of %s", describeBackup(b), lines.FormatTime(time.Unix(0, b.Began).Truncate(time.Second), nil))
	say("a backup has no tokens; make them again with 'tidemark token create'")
	if len(skipped) > 0 {
		return errs.New(errs.Partial, "%w\nthe restored stories lack the events of %s", errors.Join(skipped...), counted(uint64(len(skipped)), "file"))
	}
	return nil
}
