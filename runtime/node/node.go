// Package node assembles the roles into one process, on a data directory.
//
// This package is implementation and may change.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/grapher"
	"github.com/tidemark-log/tidemark/core/keeper"
	"github.com/tidemark-log/tidemark/core/player"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/visor"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/runtime/catalog"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/host"
)

// Options configure a Node.
type Options struct {
	// Dir is the data directory. Unless MustExist, it is made if it is absent.
	Dir       string
	MustExist bool
	Config    config.Config
	// Network is where the roles listen. Clients should be let in only once Start has returned.
	Network *host.Network
	Log     *slog.Logger
}

// Node is a visor with its catalog, some keepers, a grapher and a player.
type Node struct {
	options Options
	data    *dataDir
	catalog *catalog.Catalog

	processes []*host.Process
	keepers   []running[*keeper.Keeper]
	player    running[*player.Player]
	failed    chan error
	closing   chan struct{}
	watchers  sync.WaitGroup

	// The grapher may start after Start has returned, and so after a Reload.
	mu              sync.Mutex
	grapher         *running[*grapher.Grapher] // nil until it has started
	grapherSettings settings.Grapher
}

// running is a role with its process, whose tasks alone may call it.
type running[Role any] struct {
	process *host.Process
	role    Role
}

var visorAddr = []env.Addr{"/" + wire.VisorEndpoint}

// Start returns when the node takes appends and serves replays.
func Start(ctx context.Context, o Options) (*Node, error) {
	data, err := openDataDir(o.Dir, o.MustExist)
	if err != nil {
		return nil, err
	}
	n := &Node{options: o, data: data, grapherSettings: o.Config.Grapher, failed: make(chan error, 2), closing: make(chan struct{})}
	for _, start := range []func(context.Context) error{n.startVisor, n.startArchive, n.startKeepers} {
		if err := start(ctx); err != nil {
			return nil, errors.Join(err, n.Close())
		}
	}
	return n, nil
}

func (n *Node) newProcess(role string) *host.Process {
	p := host.NewProcess(host.Options{Network: n.options.Network, Log: n.options.Log.With("role", role)})
	n.processes = append(n.processes, p)
	return p
}

func run(ctx context.Context, p *host.Process, start func() error) (err error) {
	if ended := p.Run(ctx, func() { err = start() }); ended != nil {
		return ended
	}
	return err
}

func (n *Node) startVisor(ctx context.Context) (err error) {
	if n.catalog, err = catalog.Embed(n.data.catalogPath(), n.options.Log); err != nil {
		return err
	}
	n.watchers.Go(func() {
		select {
		case <-n.catalog.Halted():
			n.failed <- n.catalog.Err()
		case <-n.closing:
		}
	})
	p := n.newProcess("visor")
	return run(ctx, p, func() error {
		_, err := visor.Start(p, n.options.Config.Visor, n.catalog)
		return err
	})
}

// grapherPatience is how long the other roles wait for the grapher. It needs a
// write to the catalog to start, and replays must not wait for a full disk.
const grapherPatience = 2 * time.Second

func (n *Node) startArchive(ctx context.Context) error {
	disk, root, err := n.data.archive(n.options.Config.ArchiveDir)
	if err != nil {
		return err
	}
	p, ended := n.newProcess("grapher"), make(chan struct{})
	n.watchers.Go(func() {
		defer close(ended)
		err := run(context.WithoutCancel(ctx), p, func() error {
			g, err := grapher.Start(p, n.options.Config.Grapher, disk, visorAddr)
			if err == nil {
				n.adoptGrapher(p, g)
			}
			return err
		})
		if err != nil {
			n.failed <- fmt.Errorf("%s: %w", root, err)
		}
	})
	select {
	case <-ended:
	case <-time.After(grapherPatience):
	case <-ctx.Done():
	}
	if len(n.failed) > 0 {
		return <-n.failed
	}
	n.player.process = n.newProcess("player")
	return run(ctx, n.player.process, func() (err error) {
		n.player.role, err = player.Start(n.player.process, n.options.Config.Player, disk, root, visorAddr)
		return err
	})
}

// adoptGrapher is called by a task of p.
func (n *Node) adoptGrapher(p *host.Process, g *grapher.Grapher) {
	n.mu.Lock()
	defer n.mu.Unlock()
	g.Reload(n.grapherSettings)
	n.grapher = &running[*grapher.Grapher]{p, g}
}

func (n *Node) startedGrapher() *running[*grapher.Grapher] {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.grapher
}

// startKeepers starts more than are configured if the directory has more, since
// their stories need them.
func (n *Node) startKeepers(ctx context.Context) error {
	for i := range max(n.options.Config.Serve.Keepers, n.data.keepers) {
		name := keeperName(i)
		disk, path, err := n.data.sub(name)
		if err != nil {
			return err
		}
		p := n.newProcess(name)
		err = run(ctx, p, func() error {
			k, err := keeper.Start(p, n.options.Config.Keeper, disk, name, visorAddr)
			if err == nil {
				n.keepers = append(n.keepers, running[*keeper.Keeper]{p, k})
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// Failed delivers a fault that the node cannot go on from. It should then be closed.
func (n *Node) Failed() <-chan error { return n.failed }

// Reload gives each role those of cfg's settings that it can take while it runs.
// It fails only if ctx ends or the node is closed. Calls must not overlap.
func (n *Node) Reload(ctx context.Context, cfg config.Config) error {
	n.mu.Lock()
	n.grapherSettings = cfg.Grapher
	n.mu.Unlock()
	err := n.player.process.Run(ctx, func() { n.player.role.Reload(cfg.Player) })
	if g := n.startedGrapher(); g != nil {
		err = cmp.Or(err, g.process.Run(ctx, func() { g.role.Reload(cfg.Grapher) }))
	}
	for _, k := range n.keepers {
		err = cmp.Or(err, k.process.Run(ctx, func() { k.role.Reload(cfg.Keeper) }))
	}
	return err
}

// Drain refuses appends, and moves what the keepers hold to the archive, until
// their shutdown timeout or ctx ends. What is left stays in their WALs.
func (n *Node) Drain(ctx context.Context) {
	var keepers sync.WaitGroup
	for _, k := range n.keepers {
		keepers.Go(func() { _ = k.process.Run(ctx, k.role.Drain) })
	}
	keepers.Wait()
	if g := n.startedGrapher(); g != nil {
		_ = g.process.Run(ctx, g.role.Drain)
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
		err = n.catalog.Close() // which fails the calls that a role may be waiting in
	}
	stopping.Wait()
	n.watchers.Wait()
	return errors.Join(err, n.data.close())
}
