package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/gateway"
	"github.com/tidemark-log/tidemark/internal/local"
	"github.com/tidemark-log/tidemark/rdma"
	"github.com/tidemark-log/tidemark/runtime/catalog"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/host"
	"github.com/tidemark-log/tidemark/runtime/node"
	"github.com/tidemark-log/tidemark/runtime/ration"
)

// daemon is a run of serve, or of one role's command.
type daemon struct {
	daemonFlags
	config config.Config // what is in effect
	log    *slog.Logger
	access access
	ports  ports
	// descriptors are divided among the ports, and dials has those that the gateway's clients dial with.
	descriptors *ration.Descriptors
	dials       *ration.Share
	rdma        *rdma.Transport // nil if chunks go by TCP
	node        atomic.Pointer[node.Node]

	network *host.Network    // the node's
	gateway *gateway.Gateway // nil without --http, and in the other roles
	syslog  syslogInput
	// inputMetrics are those of syslog and OTLP.
	inputMetrics *prometheus.Registry
}

func (f daemonFlags) run(ctx context.Context) (err error) {
	// Asking first of all makes a SIGHUP during start-up wait its turn, and not end the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	if f.pidFile != "" {
		held, err := local.HoldPIDFile(f.pidFile)
		if err != nil {
			return fmt.Errorf("--pid-file: %w", err)
		}
		defer held.Close()
	}
	d := &daemon{daemonFlags: f, inputMetrics: prometheus.NewRegistry()}
	defer d.ports.close()
	// The ports come before the node, so that a daemon that cannot have them leaves no data behind.
	for _, step := range []func() error{d.configure, d.check, d.openPorts, d.loadAccess, d.openSyslog, d.chooseTransport} {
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
		return d.runGateway(ctx, hangups)
	}
	d.network = host.NewNetwork(d.networkOptions())
	defer d.network.Close()
	n, err := d.start(ctx, d.network)
	if errors.Is(err, errSignal) {
		say("stopped before it was serving")
		return nil
	} else if err != nil {
		return d.advise(err)
	}
	d.node.Store(n)
	if err = d.startSyslog(ctx); err == nil {
		// A daemon goes on though nobody reads its output.
		_, _ = fmt.Fprintln(stdout, d.readyLine(ctx, n))
		err = d.serveUntilStopped(ctx, n, hangups)
	}
	d.network.Close()
	return errors.Join(err, n.Close())
}

func (d *daemon) configure() (err error) {
	if err := setLogFormat(d.logFormat); err != nil {
		return err
	}
	d.log = newLog(slog.LevelInfo)
	if d.config, err = d.settings.load(); err != nil {
		return err
	}
	if limitMemory(d.config) {
		go governMemory(&d.node)
	}
	if d.descriptors, err = ration.OfProcess(); err != nil {
		return err
	}
	d.dials = d.descriptors.Share(ration.Unbounded)
	addSpareThreads()
	// Etcd would send its traffic to the site's web proxy.
	return os.Setenv("NO_PROXY", "*")
}

func (d *daemon) start(ctx context.Context, network *host.Network) (*node.Node, error) {
	o := node.Options{
		Roles: d.roles, Dir: d.data, Disks: d.disks, Config: d.config, Network: network, Log: d.log, Address: d.ports.advertised, Join: d.join,
	}
	o.Config.Player.OpenFiles = d.descriptors.ForReplays()
	if len(d.etcd.URLs) > 0 {
		o.Etcd = &d.etcd
	}
	if d.ports.peerListen != "" {
		o.Peers = &catalog.Peers{Listen: d.ports.peerListen, Host: d.ports.peerHost, TLS: d.access.files(), Secret: d.access.token, Descriptors: d.descriptors}
	}
	// A cluster's clients have others to turn to, and should be told so at once. Those
	// of a lone server are best kept waiting until all its roles are there.
	if o.Address != "" {
		network.Serve(d.ports.main)
	} else {
		defer network.Serve(d.ports.main)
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
		facts = append(facts, "archive in "+cmp.Or(d.config.ArchiveDir, "stores"))
	case node.Store:
		facts = append(facts, "data in "+strings.Join(n.Disks(), " and "))
	default:
		facts = append(facts, "data in "+d.data)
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

func (d *daemon) serveUntilStopped(ctx context.Context, n *node.Node, hangups <-chan os.Signal) error {
	for {
		select {
		case err := <-n.Failed():
			return err
		case <-hangups:
			d.settings.reload(ctx, n, &d.config)
		case <-ctx.Done():
			err := d.syslog.stop()
			if d.roles&(node.Keeper|node.Grapher) == 0 {
				say("stopping")
			} else {
				say("stopping: moving held events to the archive; a second signal stops at once and loses nothing")
			}
			d.closeGateway()
			n.Drain(context.WithoutCancel(ctx))
			return err
		}
	}
}

// advise adds the next step to a failure to start.
func (d *daemon) advise(err error) error {
	var next string
	port, isPort := errors.AsType[*catalog.PortError](err)
	switch {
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
