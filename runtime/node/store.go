package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/stores/store"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/host"
	"github.com/tidemark-log/tidemark/runtime/metrics"
)

// runningStore is a store, and what its process needs to check a token.
type runningStore struct {
	running[*store.Store]
	visors *rpc.Visors
	grants *wire.Grants // These are the grants that a visor last listed.
	listed env.Instant  // The grants came at this instant.
}

// IsDisk reports whether a store has used a directory.
func IsDisk(dir string) bool { return exists(filepath.Join(dir, store.IdentityName)) }

// openDisks makes Dir last, so that a slip in another's name leaves nothing behind.
func (n *Node) openDisks(context.Context) error {
	paths := slices.Clone(n.options.Disks)
	for _, path := range paths {
		if !exists(path) {
			return fmt.Errorf("the disk %s does not exist; mount it, or make the directory if it is new", path)
		}
	}
	if dir := n.options.Dir; dir != "" {
		paths = slices.Insert(paths, 0, dir)
		if !exists(dir) {
			if err := MakePrivate(dir); err != nil {
				return err
			}
		}
	}
	if err := checkApart(paths); err != nil {
		return err
	}
	for _, path := range paths {
		disk, err := n.data.openDisk(path)
		if err != nil {
			return err
		}
		n.disks = append(n.disks, disk)
	}
	return nil
}

// checkApart refuses disks of which one would list another's pieces as its own.
func checkApart(paths []string) error {
	prefixes := make([]string, len(paths))
	for i, path := range paths {
		resolved, err := filepath.Abs(path)
		if err == nil {
			resolved, err = filepath.EvalSymlinks(resolved)
		}
		if err != nil {
			return err
		}
		prefixes[i] = strings.TrimSuffix(resolved, "/") + "/"
		for j, other := range prefixes[:i] {
			if strings.HasPrefix(other, prefixes[i]) || strings.HasPrefix(prefixes[i], other) {
				return fmt.Errorf("the disks %s and %s are one directory, or one is inside the other; name each disk once", paths[j], path)
			}
		}
	}
	return nil
}

func (d *dataDir) openDisk(path string) (disk store.Disk, err error) {
	path, err = filepath.Abs(path)
	if err != nil {
		return disk, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return disk, err
	}
	dir := &diskDir{path: path}
	if _, err := dir.open(); err != nil {
		return disk, err
	}
	d.disks = append(d.disks, dir)
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != "lost+found" }) {
		err = MakePrivate(path)
	}
	return store.Disk{Path: path, Open: dir.open}, err
}

// LockDir locks a directory without writing to it, or returns ErrInUse, wrapped.
func LockDir(path string) (*flock.Flock, error) {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("%s %w", path, ErrInUse)
	}
	return lock, err
}

// Disks returns the paths of the store's.
func (n *Node) Disks() (paths []string) {
	for _, d := range n.disks {
		paths = append(paths, d.Path)
	}
	return paths
}

func (n *Node) startStore(ctx context.Context) error {
	p := n.newProcess("store")
	return run(ctx, p, func() error {
		if err := n.checkKind(p, config.InStores); err != nil {
			return err
		}
		role, err := store.Start(p, n.options.Config.Store, n.disks, n.visors)
		if err == nil {
			n.store = &runningStore{running: running[*store.Store]{p, role}, visors: rpc.NewVisors(rpc.NewCaller(p), n.visors)}
		}
		return err
	})
}

// checkKind refuses a role that does not fit the cluster's archive. It is called by a task of p.
func (n *Node) checkKind(p *host.Process, kind config.Archive) error {
	if n.options.Roles.has(Grapher) {
		return nil // The visor checks a grapher.
	}
	visors := rpc.NewVisors(rpc.NewCaller(p), n.visors)
	found, err := rpc.Persist(p, "the visor", func() (*wire.FindPlannerReply, error) {
		return wire.FindPlanner.AskSoon(visors, &wire.FindPlannerRequest{WantStores: true})
	})
	switch {
	case found.GetInStores() && kind != config.InStores:
		return errors.New("the cluster's archive is in stores, and this player has a directory; set archive=stores in its place")
	case found.GetInDirectory() && kind == config.InStores:
		return errors.New("the cluster's archive is a directory, so it uses no stores; to move it to some, " +
			"start a new cluster with archive=stores and run 'tidemark archive import'")
	default:
		return err
	}
}

// grantOf asks a visor each time, since a store has no heartbeat to bring the grants.
// While none answers it goes by the last answer.
func (s *runningStore) grantOf(bearer uint64) (*wire.Grant, error) {
	if grants, err := wire.ListGrants.Ask(s.visors, &wire.Empty{}, s.process.Now().Add(time.Second)); err == nil {
		s.grants, s.listed = grants, s.process.Now()
	}
	return s.grants.Of(bearer, s.grants.GetElapsed()+int64(s.process.Now().Sub(s.listed)))
}

// StoreStatus returns the account of the node's store, or nil if that does not answer.
func (n *Node) StoreStatus(ctx context.Context) *wire.Status {
	status, _ := query(ctx, n.store.process, func() (*wire.Status, error) { return n.store.role.Status(), nil }) // A nil status says enough.
	return status
}

// Stores returns what the node's visor knows of the stores. The node must have a visor.
func (n *Node) Stores(ctx context.Context) (metrics.Stores, error) {
	return query(ctx, n.visor.process, func() (metrics.Stores, error) {
		found, err := wire.FindPlanner.Call(n.caller, ownVisor, &wire.FindPlannerRequest{WantStores: true})
		stores := metrics.Stores{Known: len(found.GetStores())}
		if stores.Known > 0 {
			if survey, refusal := wire.TakeSurvey.Call(n.caller, ownVisor, &wire.Empty{}); refusal == nil {
				stores.Survey = survey
			}
		}
		return stores, err
	})
}
