package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/daemon"
	"github.com/tidemark-log/tidemark/internal/local"
	"github.com/tidemark-log/tidemark/runtime/catalog"
	"github.com/tidemark-log/tidemark/runtime/config"
)

// daemonFlags are the flags of serve and of each role's command. A command presets its own defaults.
type daemonFlags struct {
	daemon.Options
	name  config.Daemon
	given func(flag string) bool

	logFormat, pidFile string
	settings           settingsFlags
}

func newServeCommand() *cobra.Command {
	f := daemonFlags{name: config.AllRoles, Options: daemon.Options{Data: "./tidemark-data", Listen: client.DefaultServer, HTTP: defaultHTTP}}
	return f.command("Run a server with every role in one process", `Run a server with every role in one process. With --advertise, keepers, graphers
and players can join it, and with --peer-listen, visors too.`)
}

func newVisorCommand() *cobra.Command {
	f := daemonFlags{name: config.Visor, Options: daemon.Options{Data: "./tidemark-visor", Listen: client.DefaultServer}}
	cmd := f.command("Run a visor, which keeps a cluster's catalog", `Run a visor, which keeps a cluster's catalog. The first begins the cluster, and
later ones --join it. Three go on without any one of them.`)
	cmd.AddCommand(newMembershipCommands()...)
	return cmd
}

func newKeeperCommand() *cobra.Command {
	f := daemonFlags{name: config.Keeper, Options: daemon.Options{Data: "./tidemark-keeper", Listen: "127.0.0.1:7610"}}
	cmd := f.command("Run a keeper, which takes appends; or retire one", `Run a keeper, which takes appends and holds them on its disk until they are in
the archive. An empty --data makes a new keeper.`)
	cmd.AddCommand(newRetireCommands()...)
	return cmd
}

func newGrapherCommand() *cobra.Command {
	f := daemonFlags{name: config.Grapher, Options: daemon.Options{Listen: "127.0.0.1:7620"}}
	return f.command("Run a grapher, which writes the archive", `Run a grapher, which writes the archive in grapher.hdf5_archive_dir, or with
archive=stores to the cluster's stores.`)
}

func newPlayerCommand() *cobra.Command {
	f := daemonFlags{name: config.Player, Options: daemon.Options{Listen: "127.0.0.1:7630"}}
	return f.command("Run a player, which serves replays", `Run a player, which serves replays from the keepers and from the archive in
player.story_files_dir, or with archive=stores in the cluster's stores.`)
}

const defaultHTTP = "127.0.0.1:7601"

func newGatewayCommand() *cobra.Command {
	f := daemonFlags{name: config.Gateway, Options: daemon.Options{Listen: defaultHTTP}}
	cmd := f.command("Run a gateway, which serves a cluster over HTTP", `Run a gateway, which serves a cluster over HTTP as serve does its own. It keeps
nothing, so any number may run. Each request acts with its caller's token.`)
	cmd.Flags().Lookup("http").Usage = "the `ADDR` to listen on, in place of --listen, since a gateway has one port"
	return cmd
}

func (f *daemonFlags) command(short, long string) *cobra.Command {
	long += `

It prints a line with its address once it is ready. SIGINT or SIGTERM stops it
cleanly, with any events that it holds moved to the archive; a second signal stops
it at once, which loses nothing that was acknowledged.`
	if f.name != config.Gateway {
		long += " SIGHUP reads the settings again."
	}
	cmd := &cobra.Command{
		Use:   string(f.name),
		Short: short,
		Long:  long,
		Args:  names(0, 0),
		RunE:  func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	f.given, f.settings.daemon = flags.Changed, f.name
	if f.Data != "" {
		flags.StringVar(&f.Data, "data", f.Data, "keep the data in `DIR`")
	} else {
		flags.StringVar(&f.Data, "data", "", "a `DIR` that goes unused, since this role keeps nothing of its own")
	}
	flags.StringVar(&f.Listen, "listen", f.Listen, "listen on `ADDR`; port 0 picks a free one")
	flags.StringVar(&f.Advertise, "advertise", "", "the `ADDR` at which others reach --listen; a host alone keeps the port")
	flags.StringVar(&f.HTTP, "http", f.HTTP, "serve /metrics, /healthz and /readyz on `ADDR`; empty for none")
	flags.StringSliceVar(&f.Join, "join", nil, "join the cluster whose visors are at `ADDR[,ADDR]`")
	flags.StringVar(&f.TLS, "tls", "", "use TLS, with the files that 'tidemark cluster certs' wrote to `DIR`")
	flags.BoolVar(&f.Insecure, "insecure", false, "admit anybody without a token, and go without TLS beyond loopback")
	flags.StringVar(&f.logFormat, "log-format", "text", "write messages as `FORMAT`: text or json")
	flags.StringVar(&f.pidFile, "pid-file", "", "write the process's id to `FILE`, which stays locked while it runs")
	f.settings.register(flags, "")
	if f.name == config.AllRoles || f.name == config.Gateway {
		flags.Lookup("http").Usage = "serve the HTTP interface, /metrics and the probes on `ADDR`; empty for none"
		flags.StringSliceVar(&f.HTTPHosts, "http-host", nil, "with --insecure, answer HTTP requests for the host `NAME[,NAME]` too")
	}
	if f.name == config.AllRoles || f.name == config.Visor {
		flags.StringVar(&f.PeerListen, "peer-listen", "", "share the catalog with other visors on `ADDR` (a visor's default: two ports above --listen)")
		flags.StringSliceVar(&f.Etcd.URLs, "etcd", nil, "keep the catalog in the etcd at `URL[,URL]`, and embed none")
		flags.StringVar(&f.Etcd.Prefix, "etcd-prefix", "tidemark/", "begin every key in that etcd with `TEXT`")
		flags.StringVar(&f.Etcd.TLS.CA, "etcd-ca", "", "trust that etcd by the CA in `FILE` (default: the system's)")
		flags.StringVar(&f.Etcd.TLS.Cert, "etcd-cert", "", "show that etcd the certificate in `FILE`")
		flags.StringVar(&f.Etcd.TLS.Key, "etcd-key", "", "the `FILE` with the key of --etcd-cert")
	}
	return cmd
}

// check finds the faults that only the command line shows. The daemon checks the values.
func (f *daemonFlags) check() error {
	for _, flag := range []struct{ name, value string }{
		{"data", f.Data}, {"tls", f.TLS}, {"advertise", f.Advertise}, {"peer-listen", f.PeerListen},
		{"join", strings.Join(f.Join, "")}, {"etcd", strings.Join(f.Etcd.URLs, "")}, {"etcd-prefix", f.Etcd.Prefix},
	} {
		// An unset variable in a script must not begin a new cluster, or turn TLS off.
		if f.given(flag.name) && flag.value == "" {
			return usagef("--%s is empty; give it a value, or leave it out", flag.name)
		}
	}
	if len(f.Etcd.URLs) == 0 && (f.Etcd.TLS != catalog.TLSFiles{} || f.given("etcd-prefix")) {
		return usagef("--etcd-prefix, --etcd-ca, --etcd-cert and --etcd-key need --etcd")
	}
	return nil
}

func (f *daemonFlags) run(ctx context.Context) (err error) {
	// Asking first of all makes a SIGHUP during start-up wait its turn, and not end the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	if f.pidFile != "" {
		locked, err := local.LockPIDFile(f.pidFile)
		if err != nil {
			return fmt.Errorf("--pid-file: %w", err)
		}
		defer locked.Close()
	}
	if err := setLogFormat(f.logFormat); err != nil {
		return err
	}
	f.Config, err = f.settings.load()
	if err := cmp.Or(err, f.check()); err != nil {
		return err
	}
	f.HTTPOptional = !f.given("http") // A port that nobody asked for must not keep a second server from starting.
	f.Log, f.Tell, f.Hangups, f.LoadAgain = newLog(slog.LevelInfo), tell, hangups, f.settings.loadAgain
	f.Ready = func(line string) { _, _ = fmt.Fprintln(stdout, line) } // A daemon goes on though nobody reads its output.
	return daemon.Run(ctx, f.Options)
}
