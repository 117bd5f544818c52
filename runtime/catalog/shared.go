package catalog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/etcdhttp"
	etcderrors "go.etcd.io/etcd/server/v3/etcdserver/errors"

	"github.com/tidemark-log/tidemark/runtime/ration"
)

// Peers is how a member meets the others.
type Peers struct {
	// Name is the visor's own address, which Members passes on.
	Name string
	// Listen is the peer port's host:port, and Host where the others reach that port.
	Listen, Host string
	// TLS is what members show each other. Without it they derive that from Secret.
	TLS    TLSFiles
	Secret string
	// Descriptors bound the connections that are not members'. Nil has only the usual bound.
	Descriptors *ration.Descriptors
	// Apply has a member Admit this member, and is called only if the directory is
	// new. If it is nil, a new directory begins a catalog.
	Apply func(context.Context, Application) (Admission, error)
}

// ErrKnown is returned by EmbedShared, wrapped, if it was to begin a catalog
// where a running catalog has a member.
var ErrKnown = errors.New("it is new, but a running catalog has a member at this address")

var errRemoved = errors.New("this visor is no longer a member, since it was removed or replaced; to join again, start it on an empty directory")

// EmbedShared is Embed for a catalog that has several members, or may get them.
// It waits until ctx ends for a majority to run.
func EmbedShared(ctx context.Context, dir string, quota int64, log *slog.Logger, p Peers) (*Catalog, error) {
	c, err := open(dir, quota, log, nil, func(c *Catalog) error { return c.startShared(ctx, p) })
	if err != nil {
		return nil, err
	}
	c.tryTimeout = sharedTryTimeout
	go c.watch()
	return c, nil
}

// PeerAddr returns where other members reach this one, or "" if they cannot.
func (c *Catalog) PeerAddr() string {
	if c.port == nil {
		return ""
	}
	return c.port.addr
}

func (c *Catalog) startShared(ctx context.Context, p Peers) (err error) {
	c.port, err = openPeerPort(c.home.path, p)
	if err != nil {
		return err
	}
	switch {
	case c.home.unborn && p.Apply != nil:
		err = c.join(ctx, p)
	case c.home.unborn && c.port.isCalled():
		return ErrKnown // A second catalog here would split the cluster.
	default:
		err = c.launch(ctx, p.Name, nil)
	}
	if err != nil {
		return err
	}
	return c.takeSeat(ctx)
}

// join starts a new member. Etcd insists that the members it is told of are the members
// that it finds. Another visor that joins at the same moment can spoil that.
func (c *Catalog) join(ctx context.Context, p Peers) error {
	const tries = 5
	for try := 1; ; try++ {
		admission, err := p.Apply(ctx, Application{Addr: c.port.addr})
		if err != nil {
			return err
		}
		err = c.launch(ctx, p.Name, &admission)
		if err == nil || ctx.Err() != nil {
			return err
		} else if try == tries {
			return fmt.Errorf("%w; check that the visors reach each other's peer ports, and have the same --tls", err)
		}
		c.stopEtcd()
		c.etcd = nil
		if err := c.home.prepare(); err != nil {
			return err
		}
		time.Sleep(time.Duration(try) * heartbeatInterval)
	}
}

func (c *Catalog) launch(ctx context.Context, name string, admission *Admission) (err error) {
	config := c.config()
	share(config, name, c.port)
	if admission != nil {
		config.ClusterState = embed.ClusterStateFlagExisting
		for i, addr := range admission.Others {
			config.InitialCluster += fmt.Sprintf(",other-%d=%s", i, peerURL(addr))
		}
	}
	c.etcd, err = embed.StartEtcd(config)
	if err != nil {
		return err
	}
	if admission != nil && uint64(c.etcd.Server.MemberID()) != admission.ID {
		return errors.New("a member has not heard that this visor was admitted")
	}
	c.port.serve(etcdhttp.NewPeerHandler(c.etcd.GetLogger(), c.etcd.Server))
	members := strings.Join(c.peerAddrs(), ",")
	defer time.AfterFunc(callTimeout, func() { c.log.Warn("waiting for a majority of the catalog's members", "members", members) }).Stop()
	return c.awaitReady(ctx)
}

// takeSeat makes the member a voter, at its present address. Its directory is
// final by now, as it must be: a voter may never lose its log.
func (c *Catalog) takeSeat(ctx context.Context) error {
	for began, warned := time.Now(), false; ; time.Sleep(retryPause) {
		seated, err := c.stepToSeat(ctx)
		switch {
		case seated:
			c.etcd.Server.Backend().ForceCommit()
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, errRemoved), errors.Is(err, etcderrors.ErrStopped):
			return errRemoved
		case err != nil && !warned && time.Since(began) > callTimeout:
			warned = true
			c.log.Warn("waiting to become a voting member of the catalog", "cause", err)
		}
	}
}

func (c *Catalog) stepToSeat(ctx context.Context) (seated bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, sharedTryTimeout)
	defer cancel()
	server := c.etcd.Server
	// A read brings the member up to date, with its own last step too.
	if _, err := server.Range(ctx, &etcdserverpb.RangeRequest{Key: []byte(anyKey)}); err != nil {
		return false, err
	}
	switch self := server.Cluster().Member(server.MemberID()); {
	case self == nil:
		err = errRemoved
	case self.IsLearner:
		_, err = server.PromoteMember(ctx, uint64(self.ID))
	case peerAddr(self) != c.port.addr:
		self.PeerURLs = []string{peerURL(c.port.addr).String()}
		_, err = server.UpdateMember(ctx, *self)
	default:
		seated = true
	}
	return seated, err
}

// watch says who leads, and halts the Catalog if etcd stops by itself.
func (c *Catalog) watch() {
	for server := c.etcd.Server; ; {
		changed := server.LeaderChangedNotify()
		if leader := server.Cluster().Member(server.Leader()); leader != nil {
			c.log.Info("the catalog has a leader", "visor", leader.Name)
		}
		select {
		case <-changed:
		case <-server.StopNotify():
			if c.life.Err() == nil {
				c.monitor.halt(errRemoved)
			}
			return
		}
	}
}
