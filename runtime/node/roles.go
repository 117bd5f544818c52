package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/grapher"
	"github.com/tidemark-log/tidemark/core/keeper"
	"github.com/tidemark-log/tidemark/core/player"
	"github.com/tidemark-log/tidemark/core/stores"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/host"
)

func (n *Node) openArchive(context.Context) (err error) {
	o := n.options
	if o.Config.Archive == config.InStores {
		if o.Address == "" {
			return errors.New("archive is stores, and no store can join a server that is by itself; run 'tidemark serve' with --advertise")
		}
		return nil
	}
	// Only the node that begins a cluster may make its archive. Any other would make a second.
	first := o.Roles == All && o.Etcd == nil && (len(o.Join) == 0 || n.data.hadCatalog)
	if o.Config.ArchiveDir == "" && !first {
		return ErrNoArchive
	}
	n.archive, n.archivePath, err = n.data.archive(o.Config.ArchiveDir)
	if err == nil && first && !n.data.hadCatalog {
		return n.checkUnused()
	}
	return err
}

// archiveFor returns the archive as the role in a process uses it.
func (n *Node) archiveFor(p *host.Process) archive.Archive {
	if n.archive == nil {
		return stores.New(p, n.visors)
	}
	return archive.Directory{FS: n.archive}
}

// grapherPatience is how long other roles wait for the grapher. It needs a
// write to the catalog to start, and replays must not wait for a full disk.
const grapherPatience = 2 * time.Second

func (n *Node) startGrapher(ctx context.Context) error {
	p, ended := n.newProcess("grapher"), make(chan struct{})
	n.watchers.Go(func() {
		defer close(ended)
		err := run(context.WithoutCancel(ctx), p, func() error {
			g, err := grapher.Start(p, n.options.Config.Grapher, n.archiveFor(p), n.visors)
			if err == nil {
				n.adoptGrapher(p, g)
			}
			return err
		})
		if err != nil {
			n.failed <- fmt.Errorf("%s: %w", cmp.Or(n.archivePath, "the archive in stores"), err)
		}
	})
	var impatient <-chan time.Time
	if n.options.Roles != Grapher {
		impatient = time.After(grapherPatience)
	}
	select {
	case <-ended:
	case <-impatient:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if len(n.failed) > 0 {
		return <-n.failed
	}
	return nil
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

// misplacedArchive returns an error if a server by itself has not got its archive. No
// other grapher can take the events, and the restart that mends this should not wait for one.
func (n *Node) misplacedArchive(ctx context.Context) error {
	g := n.startedGrapher()
	if g == nil || n.options.Address != "" {
		return nil
	}
	err := run(ctx, g.process, g.role.Barred)
	if errors.Is(err, archive.ErrMisplaced) {
		return err
	}
	return nil
}

func (n *Node) startPlayer(ctx context.Context) error {
	p := n.newProcess("player")
	return run(ctx, p, func() error {
		if err := n.checkKind(p, n.options.Config.Archive); err != nil {
			return err
		}
		role, err := player.Start(p, n.options.Config.Player, n.archiveFor(p), n.archivePath, n.visors)
		n.player = &running[*player.Player]{p, role}
		return err
	})
}

// keeperCount is above what is configured if the directory has more, since their
// stories need them.
func (n *Node) keeperCount() int {
	switch {
	case !n.options.Roles.has(Keeper):
		return 0
	case n.options.Roles == Keeper:
		return 1
	default:
		return max(n.options.Config.Serve.Keepers, n.data.keepers)
	}
}

func (n *Node) startKeepers(ctx context.Context) error {
	for i := range n.keeperCount() {
		name := keeperName(i)
		disk, path, err := n.data.sub(name)
		if err != nil {
			return err
		}
		p := n.newProcess(name)
		err = run(ctx, p, func() error {
			k, err := keeper.Start(p, n.options.Config.Keeper, disk, name, n.visors)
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
