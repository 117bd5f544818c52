package catalog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/runtime/host"
)

// These are the entries of a catalog's directory.
const (
	memberName   = "member" // This directory is etcd's own.
	databaseDir  = memberName + "/snap"
	databaseName = databaseDir + "/db"
	lockName     = "lock"
	// The peer port's credentials, if they come from the cluster's token.
	peerCertName = "peer.crt"
	peerKeyName  = "peer.key"
	// unbornName is there until the first start is complete. A start that was cut
	// short leaves files from which etcd never elects itself, and which contain
	// nothing yet. It is the mark's presence that dooms them, so that no lost
	// file can cost a catalog.
	unbornName = "first-start"
)

// reserveBytes is the room that a change must find: for itself in the log and
// the database, and for the log's next segment.
const reserveBytes = 4 << 20

// home is a catalog's directory, locked.
type home struct {
	path   string
	lock   *flock.Flock
	dir    *host.Dir
	unborn bool
}

func claimHome(path string) (*home, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	dir, err := host.OpenDir(path)
	if err != nil {
		return nil, err
	}
	h := &home{path: path, lock: flock.New(filepath.Join(path, lockName)), dir: dir}
	// Left to itself, etcd would wait for ever for the lock on its database.
	locked, err := h.lock.TryLock()
	if err == nil && !locked {
		err = errors.New("another process is using it")
	}
	if err == nil {
		err = errors.Join(h.spendBallast(), h.prepare())
	}
	if err != nil {
		return nil, errors.Join(err, h.release())
	}
	return h, nil
}

func (h *home) release() error { return errors.Join(h.dir.Close(), h.lock.Close()) }

// prepare marks a first start as under way, and clears away any earlier try.
func (h *home) prepare() error {
	names, err := h.dir.List(".")
	if err != nil {
		return err
	}
	h.unborn = slices.Contains(names, unbornName) || !slices.Contains(names, memberName)
	if !h.unborn {
		return nil
	}
	if err := os.RemoveAll(filepath.Join(h.path, memberName)); err != nil {
		return err
	}
	if err := h.checkRoom(); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(h.path, unbornName), nil, 0o600); err != nil {
		return err
	}
	return h.dir.SyncDir(".")
}

// finishFirstStart makes a first start final. Etcd has synced its files, but not every
// directory that leads to them.
func (h *home) finishFirstStart() error {
	if !h.unborn {
		return nil
	}
	for _, dir := range []string{databaseDir, memberName, "."} {
		if err := h.dir.SyncDir(dir); err != nil {
			return err
		}
	}
	if err := h.dir.Remove(unbornName); err != nil {
		return err
	}
	return errors.Join(h.dir.SyncDir("."), host.SyncParent(h.path))
}

// checkRoom keeps etcd from a full disk, which it does not survive.
func (h *home) checkRoom() error {
	free, err := h.dir.Free()
	if err == nil && free < reserveBytes {
		return fmt.Errorf("%w: the catalog takes no changes until %d MiB are free on the disk of %s",
			env.ErrNoSpace, reserveBytes>>20, h.path)
	}
	return err
}

// databaseBytes returns the size of etcd's database, or 0 if there is none.
func (h *home) databaseBytes() int64 { return h.fileBytes(databaseName) }

func (h *home) fileBytes(name string) int64 {
	info, err := os.Stat(filepath.Join(h.path, name))
	if err != nil {
		return 0
	}
	return info.Size()
}
