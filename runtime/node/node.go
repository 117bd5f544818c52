// Package node assembles any of the roles into one process, on a data directory.
//
// This package is implementation and may change.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/grapher"
	"github.com/tidemark-log/tidemark/core/keeper"
	"github.com/tidemark-log/tidemark/core/player"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/stores/store"
	"github.com/tidemark-log/tidemark/core/visor"
	"github.com/tidemark-log/tidemark/runtime/catalog"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/host"
)

// Roles is a set of roles.
type Roles uint8

// The roles.
const (
	Visor Roles = 1 << iota
	Keeper
	Grapher
	Player
	Store

	// All are the roles of serve. A store is a process of its own.
	All = Visor | Keeper | Grapher | Player
)

func (r Roles) has(oneOf Roles) bool { return r&oneOf != 0 }

// Options configure a Node.
type Options struct {
	// Roles are the roles that the node runs. None means All.
	Roles Roles
	// Dir is the data directory, which graphers and players do without. Unless
	// MustExist, it is made if it is absent.
	Dir       string
	MustExist bool
	// Mending lets a lone visor run on serve's directory, whatever that has or lacks.
	Mending bool
	// Disks are a store's, beside Dir, which it may do without. They must exist.
	Disks  []string
	Config config.Config
	// Network is where the roles listen.
	Network *host.Network
	Log     *slog.Logger

	// Address is the host:port that the Network advertises. Without an address, the
	// node is a cluster by itself and cannot be joined.
	Address string
	// Join has the host:port of other visors. A node without a visor needs one.
	Join []string
	// Etcd has a visor keep the catalog there, and Peers has it share an embedded
	// one with other visors. The node fills in their Name and Apply.
	Etcd  *catalog.Etcd
	Peers *catalog.Peers
}

// Node is the running roles of one process.
type Node struct {
	options Options
	data    *dataDir
	visors  []env.Addr

	catalog  openCatalog
	embedded *catalog.Catalog // This is the same catalog, or nil if it is in an outside etcd.
	caller   *rpc.Caller      // The caller and the examiner are for the visor's tasks.
	examiner *session.Session

	archive     *host.Dir // It is nil if the archive is in stores.
	archivePath string
	disks       []store.Disk

	processes []*host.Process
	visor     *running[*visor.Visor]
	keepers   []running[*keeper.Keeper]
	player    *running[*player.Player]
	store     *runningStore
	failed    chan error
	draining  atomic.Bool
	closing   chan struct{}
	watchers  sync.WaitGroup

	// The grapher may start after Start has returned, and so after a Reload.
	mu              sync.Mutex
	grapher         *running[*grapher.Grapher] // It is nil until the grapher has started.
	grapherSettings settings.Grapher
}

// openCatalog is what a node itself needs of its visor's catalog.
type openCatalog interface {
	io.Closer
	Writable() error
}

// running is a role with its process, whose tasks alone may call it.
type running[Role any] struct {
	process *host.Process
	role    Role
}

// Start returns when the roles do their work. Until ctx ends it waits for the
// visors that they need.
func Start(ctx context.Context, o Options) (*Node, error) {
	o.Roles = cmp.Or(o.Roles, All)
	if !o.Roles.has(Visor) && len(o.Join) == 0 {
		return nil, errors.New("there is no visor to join")
	}
	data, err := openDataDir(o)
	if err != nil {
		return nil, err
	}
	n := &Node{options: o, data: data, grapherSettings: o.Config.Grapher, failed: make(chan error, 2), closing: make(chan struct{})}
	for _, step := range []struct {
		roles Roles
		start func(context.Context) error
	}{
		{Visor, n.checkCopies},
		{Grapher | Player, n.openArchive},
		{Visor, n.startVisor},
		{Store, n.openDisks},
		{All | Store, n.findVisors},
		{Store, n.startStore},
		{Grapher, n.startGrapher},
		{Player, n.startPlayer},
		{Keeper, n.startKeepers},
	} {
		if !o.Roles.has(step.roles) {
			continue
		}
		if err := step.start(ctx); err != nil {
			return nil, errors.Join(err, n.Close())
		}
	}
	return n, nil
}

func (n *Node) checkCopies(context.Context) error {
	if copies, keepers := n.options.Config.Visor.KeeperCopies, n.keeperCount(); copies > keepers && n.options.Address == "" && !n.options.Mending {
		return fmt.Errorf("visor.keeper_copies is %d and serve.keepers %d, and without --advertise no other keeper can join; "+
			"change one of the three", copies, keepers)
	}
	return nil
}

func (n *Node) newProcess(role string) *host.Process {
	p := host.NewProcess(host.Options{Network: n.options.Network, Log: n.options.Log.With("role", role)})
	n.processes = append(n.processes, p)
	return p
}

func run(ctx context.Context, p *host.Process, task func() error) (err error) {
	if ended := p.Run(ctx, func() { err = task() }); ended != nil {
		return ended
	}
	return err
}

// Failed delivers a fault that the node cannot go on from. It should then be closed.
func (n *Node) Failed() <-chan error { return n.failed }

// Reload gives each role the settings of cfg that it can take while it runs.
// It fails only if ctx ends or the node is closed. Calls must not overlap.
func (n *Node) Reload(ctx context.Context, cfg config.Config) (err error) {
	n.mu.Lock()
	n.grapherSettings = cfg.Grapher
	n.mu.Unlock()
	if v := n.visor; v != nil {
		err = v.process.Run(ctx, func() { v.role.ReloadPlanner(cfg.Visor.Planner) })
	}
	if s := n.store; s != nil {
		err = cmp.Or(err, s.process.Run(ctx, func() { s.role.Reload(cfg.Store) }))
	}
	if p := n.player; p != nil {
		err = cmp.Or(err, p.process.Run(ctx, func() { p.role.Reload(cfg.Player) }))
	}
	if g := n.startedGrapher(); g != nil {
		err = cmp.Or(err, g.process.Run(ctx, func() { g.role.Reload(cfg.Grapher) }))
	}
	for _, k := range n.keepers {
		err = cmp.Or(err, k.process.Run(ctx, func() { k.role.Reload(cfg.Keeper) }))
	}
	return err
}

// BorrowMemory has the grapher do with so many bytes less than its cap, in place of what was borrowed before.
func (n *Node) BorrowMemory(bytes int64) {
	if g := n.startedGrapher(); g != nil {
		_ = g.process.Run(context.Background(), func() { g.role.Lend(bytes) }) // A grapher that has stopped uses no memory.
	}
}

// Drain refuses appends, and moves the keepers' events to the archive, until
// their shutdown timeout or ctx ends. What is left stays in their WALs.
// A store tells the planner that it will be back.
func (n *Node) Drain(ctx context.Context) {
	n.draining.Store(true)
	if err := n.misplacedArchive(ctx); err != nil {
		n.options.Log.Warn("stopping at once; held events stay in the WAL for the next start", "cause", err)
		return
	}
	var keepers sync.WaitGroup
	for _, k := range n.keepers {
		keepers.Go(func() { _ = k.process.Run(ctx, k.role.Drain) })
	}
	keepers.Wait()
	if g := n.startedGrapher(); g != nil {
		_ = g.process.Run(ctx, g.role.Drain)
	}
	if s := n.store; s != nil {
		_ = s.process.Run(ctx, s.role.Drain)
	}
}

// Close stops every role where it stands, which loses nothing, and unlocks the directory.
func (n *Node) Close() (err error) {
	close(n.closing)
	var stopping sync.WaitGroup
	for _, p := range n.processes {
		stopping.Go(p.Stop)
	}
	if n.catalog != nil {
		err = n.catalog.Close() // This fails the calls that a role may be waiting in.
	}
	stopping.Wait()
	n.watchers.Wait()
	return errors.Join(err, n.data.close())
}
