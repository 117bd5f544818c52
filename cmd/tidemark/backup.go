package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/offline/backup"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/internal/admin"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
	"github.com/tidemark-log/tidemark/runtime/host"
	"github.com/tidemark-log/tidemark/runtime/node"
)

func newBackupCommand() *cobra.Command {
	var (
		t       target
		keep    string
		options = backup.Options{Uptime: uptime}
	)
	cmd := &cobra.Command{
		Use:   "backup DIR",
		Short: "Copy all that has been acknowledged to a directory",
		Long: `Add a run to the backup in DIR, or begin one there, while the server runs. The run
has every event that was acknowledged before the command, and the stories with their
retentions. It reads all that DIR has, and copies what is missing or damaged there,
so exit status 0 means that the backup restores.

What the server no longer has stays in DIR for 30 days, for 'tidemark restore --as-of'.
A run that fails or is interrupted leaves the earlier ones whole, and the next goes on.`,
		Args: backupArgument,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if cmd.Flags().Changed("keep") {
				options.Keep, err = parseKeep(keep)
				if err != nil {
					return err
				}
			}
			options.Patience = t.retryFor
			dir := &backupDir{path: args[0]}
			defer dir.close() // The client closes first, since its tasks write there.
			return t.run(func(ctx context.Context, c *client.Client) error {
				err := dir.openForBackup()
				if err == nil {
					err = takeBackup(ctx, c, dir, options)
				}
				return dir.explain(err)
			})
		},
	}
	cmd.Flags().StringVar(&keep, "keep", "", "keep what runs drop for `AGE`, such as 90d (default 30d, or the last run's if longer)")
	cmd.Flags().BoolVar(&options.AcceptLoss, "accept-loss", false, "go on although the cluster, or an earlier run, has lost events")
	t.register(cmd)
	return cmd
}

func parseKeep(text string) (*time.Duration, error) {
	keep, ok := lines.ParseAge(text)
	if !ok && text != "0" {
		return nil, usagef("--keep is %q; write an age such as 12h, 90d or 1y, or 0 to keep only the newest run", text)
	}
	return &keep, nil
}

// explain adds the next step to the error of a run, which may be nil.
func (d *backupDir) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(*backup.HistoryError)):
		return fmt.Errorf("the new run is whole, but earlier runs in %s are damaged, and cannot be mended from the cluster:\n%w\n"+
			"put that back from another copy of the backup, or give it up by one run with --accept-loss", d.path, err)
	case errors.As(err, new(*backup.SourceError)):
		return fmt.Errorf("cannot back up to %s, since the cluster has lost events or has gone back:\n%w\n"+
			"run 'tidemark archive import %[1]s' to put them back, or give them up by one run with --accept-loss%[3]s", d.path, err, d.leftAs())
	case errors.Is(err, client.ErrPartial): // The exit status for partial is for a result, and there is no result.
		err = fmt.Errorf("%v\n'tidemark status' shows which keepers are missing", err)
	case errors.Is(err, env.ErrNoSpace):
		err = fmt.Errorf("%w\nmake room there, or give a shorter --keep", err)
	}
	return fmt.Errorf("cannot back up to %s: %w%s", d.path, err, d.leftAs())
}

func backupArgument(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return fmt.Errorf("name one directory, the backup's; the form is: %s", cmd.UseLine())
	}
	return nil
}

func takeBackup(ctx context.Context, c *client.Client, dir *backupDir, o backup.Options) error {
	m := startMeter("backing up", inBytes)
	o.Progress = m.set
	var result backup.Result
	err := admin.Run(ctx, c, func(e env.Env, s *session.Session) (err error) {
		result, err = backup.Take(e, s, dir.disk, o)
		return err
	})
	m.stop()
	if err == nil || errors.As(err, new(*backup.HistoryError)) {
		reportRun(dir.path, result)
	}
	return err
}

func reportRun(dir string, r backup.Result) {
	if len(r.Mended) > 0 {
		warn("the backup had damaged or missing files, which have been written again; check its disk:\n%s", someOf(r.Mended))
	}
	if len(r.GivenUp) > 0 {
		warn("this has been given up:\n%v", someOf(strings.Split(errors.Join(r.GivenUp...).Error(), "\n")))
	}
	if r.Untidy != nil {
		warn("the backup is whole, but files that it no longer needs remain: %v", r.Untidy)
	}
	say("%s has %s; copied %s, and removed %s", dir, describeBackup(r.Backup), describeCount(r.Copied), counted(uint64(r.Removed), "file"))
	say("it keeps %s, the oldest of %s; what a run drops stays for %s", counted(uint64(len(r.Runs)), "run"), runTime(r.Runs[0]), formatKeep(r.Keep))
	reportChange(dir, r)
}

// reportChange names the stories that the run lacks, and the way back to them.
func reportChange(dir string, r backup.Result) {
	var gone []string
	for _, loss := range r.Lost {
		gone = append(gone, loss.Error())
	}
	if len(gone) > 0 {
		warn("%s", someOf(gone))
	}
	var destroyed []string
	for _, life := range r.Destroyed {
		destroyed = append(destroyed, scopeLabel([]string{life.Chronicle, life.Story})+" has been destroyed since the last run")
	}
	say("%s", someOf(destroyed))
	if len(gone)+len(destroyed) > 0 && len(r.Runs) > 1 {
		say("'tidemark restore %s CHRONICLE [STORY] --as-of %s' brings that back", dir, runTime(r.Previous))
	}
}

// someOf keeps a list of lines short enough to read.
func someOf(all []string) string {
	const most = 10
	if len(all) <= most {
		return strings.Join(all, "\n")
	}
	return fmt.Sprintf("%s\nand %d more", strings.Join(all[:most], "\n"), len(all)-most)
}

func formatKeep(keep time.Duration) string {
	if keep == 0 {
		return "no time"
	}
	return formatAge(keep)
}

func describeBackup(b *backup.Backup) string {
	return counted(uint64(len(b.Inventory.Stories)), "story") + " in " + describeCount(b.Size())
}

func describeCount(c backup.Count) string {
	return fmt.Sprintf("%s (%s)", counted(uint64(c.Files), "file"), humanize.IBytes(uint64(c.Bytes)))
}

// backupDir is a backup's directory, locked while it is open.
type backupDir struct {
	path string
	disk *host.Dir
	lock *flock.Flock
}

func (d *backupDir) lockPath() string { return filepath.Join(d.path, backup.MarkDir, "lock") }

// openForWriting makes the directory if it is new.
func (d *backupDir) openForWriting() (err error) {
	if node.IsOwnArchive(d.path) { // An empty archive has nothing in it that says what it is.
		return errors.New("it is a server's archive; name another directory")
	}
	// Its parent is not made, since an absent one usually means a missing mount.
	if err := os.Mkdir(d.path, 0o700); errors.Is(err, fs.ErrNotExist) {
		return errors.New("the directory above it does not exist; mount it, or make it")
	} else if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	d.disk, err = host.OpenDir(d.path)
	return err
}

// openForBackup changes nothing in a directory that is not fit.
func (d *backupDir) openForBackup() error {
	if err := d.openForWriting(); err != nil {
		return err
	}
	if err := backup.Check(d.disk); err != nil {
		return err
	}
	if err := node.MakePrivate(d.path); err != nil {
		return err
	}
	if err := d.disk.Mkdir(backup.MarkDir); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	lock := flock.New(d.lockPath(), flock.SetPermissions(0o600))
	return d.takeLock(lock, lock.TryLock)
}

// openForRestore writes nothing, so the directory may be read-only.
func (d *backupDir) openForRestore() (err error) {
	d.disk, err = host.OpenDir(d.path)
	if err != nil {
		return err
	}
	lock := flock.New(d.lockPath(), flock.SetFlag(os.O_RDONLY))
	if err := d.takeLock(lock, lock.TryRLock); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d *backupDir) takeLock(lock *flock.Flock, try func() (bool, error)) error {
	switch locked, err := try(); {
	case err != nil:
		return err
	case !locked:
		return errors.New("another backup or restore is using it; wait for that to end")
	}
	d.lock = lock
	return nil
}

// leftAs returns a line on what a run that has failed leaves.
func (d *backupDir) leftAs() string {
	if d.lock == nil {
		return ""
	}
	return "\nthe earlier runs there are as they were, and what has been copied is kept for the next"
}

func (d *backupDir) close() {
	if d.disk != nil {
		_ = d.disk.Close() // All that counts has been synced.
	}
	if d.lock != nil {
		_ = d.lock.Unlock() // If this fails, the exit unlocks it.
	}
}
