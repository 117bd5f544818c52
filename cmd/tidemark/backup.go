package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/backup"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/internal/inside"
	"github.com/tidemark-log/tidemark/runtime/host"
	"github.com/tidemark-log/tidemark/runtime/node"
)

func newBackupCommand() *cobra.Command {
	var t target
	cmd := &cobra.Command{
		Use:   "backup DIR",
		Short: "Copy all that has been acknowledged to a directory",
		Long: `Bring the backup in DIR up to date, or begin one there, while the server runs.
It has every event that was acknowledged before the command, and the stories with
their retentions. Only files that DIR lacks are copied. What the server no longer
has, since it was destroyed or has expired, goes from the backup too.

A run that fails or is interrupted leaves the last backup whole, and the next goes on.`,
		Args: backupArgument,
		RunE: func(_ *cobra.Command, args []string) error {
			dir := &backupDir{path: args[0]}
			defer dir.close() // after the client, whose tasks write there
			return t.run(func(ctx context.Context, c *client.Client) error {
				err := dir.openForBackup()
				if err == nil {
					err = takeBackup(ctx, c, dir, backup.Options{Patience: t.retryFor})
				}
				if errors.Is(err, client.ErrPartial) { // that exit status is for a result, and there is none
					err = fmt.Errorf("%v\n'tidemark status' shows which keepers are missing", err)
				}
				if err != nil {
					return fmt.Errorf("cannot back up to %s: %w%s", dir.path, err, dir.leftAs())
				}
				return nil
			})
		},
	}
	t.register(cmd)
	return cmd
}

func backupArgument(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return fmt.Errorf("name the backup's directory, and nothing else; the form is: %s", cmd.UseLine())
	}
	return nil
}

func takeBackup(ctx context.Context, c *client.Client, dir *backupDir, o backup.Options) error {
	m := startMeter("backing up", inBytes)
	o.Progress = m.set
	var result backup.Result
	err := inside.Run(ctx, c, func(e env.Env, s *session.Session) (err error) {
		result, err = backup.Take(e, s, dir.disk, o)
		return err
	})
	if m.stop(); err != nil {
		return err
	}
	if result.Untidy != nil {
		warn("the backup is whole, but files that it no longer needs remain: %v", result.Untidy)
	}
	say("%s has %s; copied %s, and removed %s", dir.path, describeBackup(result.Backup), describeCount(result.Copied), counted(uint64(result.Removed), "file"))
	return nil
}

func describeBackup(b *backup.Backup) string {
	stories := humanize.Comma(int64(len(b.Inventory.Stories))) + " stories"
	if len(b.Inventory.Stories) == 1 {
		stories = "1 story"
	}
	return stories + " in " + describeCount(b.Size())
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

// openForBackup changes nothing in a directory that is not fit.
func (d *backupDir) openForBackup() (err error) {
	if node.IsOwnArchive(d.path) { // while it is empty, nothing in it says so
		return errors.New("it is a server's archive; name another directory")
	}
	// Its parent is not made, since an absent one usually means a missing mount.
	if err := os.Mkdir(d.path, 0o700); errors.Is(err, fs.ErrNotExist) {
		return errors.New("the directory above it does not exist; mount it, or make it")
	} else if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if d.disk, err = host.OpenDir(d.path); err != nil {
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
	return d.hold(lock, lock.TryLock)
}

// openForRestore writes nothing, so the directory may be read-only.
func (d *backupDir) openForRestore() (err error) {
	if d.disk, err = host.OpenDir(d.path); err != nil {
		return err
	}
	lock := flock.New(d.lockPath(), flock.SetFlag(os.O_RDONLY))
	if err := d.hold(lock, lock.TryRLock); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d *backupDir) hold(lock *flock.Flock, try func() (bool, error)) error {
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
	return "\nany earlier backup there is still whole, and what has been copied is kept for the next run"
}

func (d *backupDir) close() {
	if d.disk != nil {
		_ = d.disk.Close() // all that counts has been synced
	}
	if d.lock != nil {
		_ = d.lock.Unlock() // or else the exit does
	}
}
