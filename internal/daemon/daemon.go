// Package daemon assembles a running server from plain options: its ports, token and TLS, the
// transport of chunks, the node with the roles, the gateway and the syslog input. It reads no
// flags, handles no signals and prints nothing, so a test can run it without a process.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/gateway"
	"github.com/tidemark-log/tidemark/rdma"
	"github.com/tidemark-log/tidemark/runtime/catalog"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/host"
	"github.com/tidemark-log/tidemark/runtime/node"
	"github.com/tidemark-log/tidemark/runtime/ration"
)

var rolesOf = map[config.Daemon]node.Roles{
	config.AllRoles: node.All, config.Visor: node.Visor, config.Keeper: node.Keeper,
	config.Grapher: node.Grapher, config.Player: node.Player, config.Store: node.Store,
}

// daemon is a run of serve, or of one role's command. Its Config stays what is in effect.
type daemon struct {
	Options
	name   config.Daemon
	roles  node.Roles // A gateway has none.
	access access
	ports  ports
	// descriptors are divided among the ports, and dials is the share for the gateway's clients.
	descriptors *ration.Descriptors
	dials       *ration.Share
	rdma        *rdma.Transport // It is nil if chunks go by TCP.
	node        atomic.Pointer[node.Node]

	network *host.Network    // It is the node's.
	gateway *gateway.Gateway // Only serve with an HTTP port and a gateway have one.
	syslog  syslogInput
	// inputMetrics count what comes in by syslog and OTLP.
	inputMetrics *prometheus.Registry
}

// Run runs a daemon until ctx ends or a role fails, and then stops it cleanly. It sets
// the memory limit and the number of threads of the whole process.
func Run(ctx context.Context, o Options) (err error) {
	d := &daemon{Options: o, name: o.Config.Daemon, roles: rolesOf[o.Config.Daemon], inputMetrics: prometheus.NewRegistry()}
	defer LimitMemory(o.Config, d.node.Load)()
	defer d.ports.close()
	// The ports come before the node, so that a daemon that cannot open them leaves no data behind.
	for _, step := range []func() error{d.prepareProcess, d.check, d.openPorts, d.loadAccess, d.openSyslog, d.chooseTransport} {
		if err := step(); err != nil {
			return err
		}
	}
	if d.rdma != nil {
		defer func() { err = errors.Join(err, d.rdma.Close()) }()
	}
	d.openGateway()
	defer d.serveHTTP()()
	defer d.closeGateway()
	if d.name == config.Gateway {
		return d.runGateway(ctx)
	}
	d.network = host.NewNetwork(d.networkOptions())
	defer d.network.Close()
	n, err := d.start(ctx)
	if err != nil {
		return d.failedToStart(ctx, err)
	}
	d.node.Store(n)
	err = d.startSyslog(ctx)
	if err == nil {
		d.Ready(d.readyLine(ctx, n))
		err = d.serveUntilStopped(ctx, n)
	}
	d.network.Close()
	return errors.Join(err, n.Close())
}

func (d *daemon) say(format string, args ...any) {
	d.Tell(slog.LevelInfo, fmt.Sprintf(format, args...))
}

func (d *daemon) warn(format string, args ...any) {
	d.Tell(slog.LevelWarn, fmt.Sprintf(format, args...))
}

func (d *daemon) prepareProcess() (err error) {
	d.descriptors, err = ration.OfProcess()
	if err != nil {
		return err
	}
	d.dials = d.descriptors.Share(ration.Unbounded)
	addSpareThreads()
	// Etcd would send its traffic to the site's web proxy.
	return os.Setenv("NO_PROXY", "*")
}

func (d *daemon) start(ctx context.Context) (*node.Node, error) {
	o := node.Options{
		Roles: d.roles, Dir: d.Data, Disks: d.Disks, Config: d.Config, Network: d.network, Log: d.Log, Address: d.ports.advertised, Join: d.Join,
	}
	o.Config.Player.OpenFiles = d.descriptors.ForReplays()
	if len(d.Etcd.URLs) > 0 {
		o.Etcd = &d.Etcd
	}
	if d.ports.peerListen != "" {
		o.Peers = &catalog.Peers{Listen: d.ports.peerListen, Host: d.ports.peerHost, TLS: d.access.files(), Secret: d.access.token, Descriptors: d.descriptors}
	}
	// A cluster's clients have other servers to turn to, so they are answered at once. The
	// clients of a lone server are best kept waiting until all its roles run.
	if o.Address != "" {
		d.network.Serve(d.ports.main)
	} else {
		defer d.network.Serve(d.ports.main)
	}
	return node.Start(ctx, o)
}

func (d *daemon) readyLine(ctx context.Context, n *node.Node) string {
	who, facts := "tidemark", []string{}
	if d.roles != node.All {
		who += " " + string(d.name)
	}
	if d.roles == node.Keeper {
		who += fmt.Sprintf(" %x", n.Statuses(context.WithoutCancel(ctx))[0].Status.GetKeeper())
	}
	switch d.roles {
	case node.Grapher, node.Player:
		facts = append(facts, "archive in "+cmp.Or(d.Config.ArchiveDir, "stores"))
	case node.Store:
		facts = append(facts, "data in "+strings.Join(n.Disks(), " and "))
	default:
		facts = append(facts, "data in "+d.Data)
	}
	if addr := n.PeerAddr(); addr != "" {
		facts = append(facts, "peers on "+addr)
	}
	if d.ports.http != nil {
		facts = append(facts, "HTTP on "+d.ports.http.Addr().String())
	}
	facts = append(facts, d.syslog.facts...)
	return fmt.Sprintf("%s is ready on %s (%s)", who, d.ports.address(), strings.Join(append(facts, d.access.String()), ", "))
}

func (d *daemon) serveUntilStopped(ctx context.Context, n *node.Node) error {
	for {
		select {
		case err := <-n.Failed():
			return err
		case <-d.Hangups:
			d.reload(ctx, n)
		case <-ctx.Done():
			err := d.stopSyslog()
			if d.roles&(node.Keeper|node.Grapher) == 0 {
				d.say("stopping")
			} else {
				d.say("stopping: moving held events to the archive; a second signal stops at once and loses nothing")
			}
			d.closeGateway()
			n.Drain(context.WithoutCancel(ctx))
			return err
		}
	}
}

// failedToStart adds the next step to the error. A start that ctx has ended is no failure.
func (d *daemon) failedToStart(ctx context.Context, err error) error {
	var next string
	port, isPort := errors.AsType[*catalog.PortError](err)
	switch {
	case errors.Is(err, context.Cause(ctx)):
		d.say("stopped before it was serving")
		return nil
	case isPort:
		return portError("--peer-listen", port.Addr, port.Err)
	case errors.Is(err, node.ErrNoArchive):
		return usagef("%w; set grapher.hdf5_archive_dir to the directory that its graphers and players share, or set archive=stores", err)
	case errors.Is(err, node.ErrInUse) && d.roles == node.Store:
		next = "stop that one, or give this one other disks"
	case errors.Is(err, node.ErrInUse):
		next = "stop that one, or give this one another --data"
	case errors.Is(err, catalog.ErrKnown):
		next = "if this visor has lost its data, give it --join with the other visors' addresses"
	case errors.Is(err, catalog.ErrShared):
		next = "give --peer-listen as before"
	case errors.Is(err, client.ErrTokenRefused):
		next = "every member needs the first visor's token, in TIDEMARK_TOKEN or in its own token file"
	case errors.Is(err, host.ErrNeedsTLS), errors.Is(err, host.ErrNoTLS), errors.Is(err, host.ErrCleartext), errors.Is(err, host.ErrCertificate),
		errors.Is(err, host.ErrUnproved):
		next = "give every member the same --tls, or else --insecure"
	default:
		return err
	}
	return fmt.Errorf("%w; %s", err, next)
}
