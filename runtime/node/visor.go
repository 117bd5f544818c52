package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/visor"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/runtime/catalog"
)

const ownVisor env.Addr = "/" + wire.VisorEndpoint

func (n *Node) startVisor(ctx context.Context) error {
	store, err := n.openCatalog(ctx)
	if err != nil {
		return err
	}
	p := n.newProcess("visor")
	return run(ctx, p, func() error {
		role, err := visor.Start(p, n.options.Config.Visor, store)
		if err != nil {
			return err
		}
		// A server by itself opens its port only once its keepers run, and they would wait for ever.
		if n.options.Address == "" {
			if err := role.Damage(); err != nil {
				return err
			}
		}
		n.visor, n.caller = &running[*visor.Visor]{p, role}, rpc.NewCaller(p)
		n.examiner = session.New(p, session.Options{Visors: []env.Addr{ownVisor}})
		return serveMembership(p, n.answer)
	})
}

func (n *Node) openCatalog(ctx context.Context) (_ env.Catalog, err error) {
	o := n.options
	switch {
	case o.Etcd != nil:
		external, err := catalog.Connect(ctx, *o.Etcd, o.Log)
		if err == nil {
			n.catalog = external
		}
		return external, err
	case o.Peers != nil:
		n.embedded, err = catalog.EmbedShared(ctx, n.data.catalogPath(), int64(o.Config.Visor.CatalogQuota), o.Log, n.peers())
	default:
		n.embedded, err = catalog.Embed(n.data.catalogPath(), int64(o.Config.Visor.CatalogQuota), o.Log)
	}
	if err != nil {
		return nil, err
	}
	n.catalog = n.embedded
	if o.Config.Visor.Fleeting {
		if err := n.embedded.EndLeases(); err != nil {
			return nil, fmt.Errorf("cannot end the holds of earlier runs: %w", err)
		}
	}
	if catalog.Voters(n.embedded.Members()) == 2 {
		o.Log.Warn("the catalog has two members and stops if either does; start a third visor")
	}
	n.watchers.Go(func() {
		select {
		case <-n.embedded.Halted():
			n.failed <- n.embedded.Err()
		case <-n.closing:
		}
	})
	return n.embedded, nil
}

func (n *Node) peers() catalog.Peers {
	peers := *n.options.Peers
	peers.Name = n.options.Address
	if len(n.options.Join) == 0 {
		return peers
	}
	peers.Apply = func(ctx context.Context, a catalog.Application) (catalog.Admission, error) {
		if len(n.givenVisors()) == 0 {
			return catalog.Admission{}, errors.New("it is new, and --join names only this visor; the first visor starts without --join")
		}
		const pause = 200 * time.Millisecond
		for warned := false; ; time.Sleep(pause) {
			reply, err := ask(ctx, n.options.Network, n.givenVisors(), membershipRequest{Admit: &a}, changePatience)
			if !errs.Transient(err) {
				return reply.Admission, err
			}
			if !warned {
				warned = true
				n.options.Log.Warn("waiting for a visor to let this one join", "cause", err)
			}
		}
	}
	return peers
}

// Recover makes the visor of a data directory the only member of its catalog, which then
// does nothing until its witnesses have told it what it lacks.
func Recover(dir string, log *slog.Logger) error {
	data, err := openDataDir(Options{Roles: All, Dir: dir, MustExist: true})
	if err != nil {
		return err
	}
	err = catalog.Isolate(data.catalogPath(), log)
	if err == nil {
		err = doubt(data.catalogPath(), log)
	}
	return errors.Join(err, data.close())
}

func doubt(path string, log *slog.Logger) error {
	store, err := catalog.Embed(path, 0, log)
	if err != nil {
		return err
	}
	return errors.Join(visor.Doubt(store, rand.Uint64(), time.Now().UnixNano()), store.Close())
}

// givenVisors leaves out the node itself, so that all can be given one list.
func (n *Node) givenVisors() []string {
	return slices.DeleteFunc(slices.Clone(n.options.Join), func(addr string) bool { return addr == n.options.Address })
}

// PeerAddr returns where other members of the catalog reach this node's, or "".
func (n *Node) PeerAddr() string {
	if n.embedded == nil {
		return ""
	}
	return n.embedded.PeerAddr()
}

// findVisors adds the visors that the catalog lists to the visors that the node was given,
// since a visor takes a member that never calls it for dead. If none answers
// now, the roles wait for the given visors.
func (n *Node) findVisors(ctx context.Context) error {
	known, err := n.knownVisors(ctx)
	if err != nil {
		return err
	}
	others := n.givenVisors()
	for _, m := range known {
		if m.Name != "" && m.Name != n.options.Address && !slices.Contains(others, m.Name) {
			others = append(others, m.Name)
		}
	}
	if n.visor != nil {
		n.visors = []env.Addr{ownVisor}
	}
	n.visors = append(n.visors, visorAddrs(others)...)
	return nil
}

func (n *Node) knownVisors(ctx context.Context) ([]catalog.Member, error) {
	self := n.PeerAddr()
	if self != "" && len(n.embedded.Members()) > 1 {
		return n.embedded.Members(), nil
	}
	known, err := Visors(ctx, n.options.Network, n.givenVisors())
	switch {
	case errs.Transient(err):
		return nil, nil
	case self != "" && len(known) > 0 && !slices.ContainsFunc(known, func(m catalog.Member) bool { return m.Addr == self }):
		return nil, fmt.Errorf("%s is a catalog of its own, and cannot join that of %s; a visor joins with an empty directory",
			n.data.catalogPath(), known[0].Name)
	default:
		return known, err
	}
}

func visorAddrs(hostPorts []string) (addrs []env.Addr) {
	for _, hostPort := range hostPorts {
		addrs = append(addrs, env.Addr(hostPort)+ownVisor)
	}
	return addrs
}

// answer is the visor's side of the membership endpoint. It blocks.
func (n *Node) answer(r membershipRequest) (reply membershipReply, err error) {
	shared := n.PeerAddr() != ""
	switch {
	case n.options.Address == "":
		err = errs.New(errs.InvalidArgument, "it is a server by itself; restart it with --advertise for others to join it")
	case !shared && r == membershipRequest{}:
	case n.embedded == nil:
		err = errs.New(errs.InvalidArgument, "its catalog is in an outside etcd, so visors only need the same --etcd")
	case !shared:
		err = errs.New(errs.InvalidArgument, "its catalog has no peer port; restart it with --peer-listen")
	case r.Admit != nil:
		reply.Admission, err = n.embedded.Admit(*r.Admit)
	case r.Remove != "":
		err = n.embedded.Remove(r.Remove)
	default:
		reply.Members = n.embedded.Members()
	}
	return reply, err
}
