package main

import (
	"net"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/runtime/catalog"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/node"
)

// daemonFlags are those of serve and of each role's command. A command presets
// the ones whose defaults are its own.
type daemonFlags struct {
	name  config.Daemon
	roles node.Roles
	given func(flag string) bool

	data, listen, advertise, http, peerListen string
	join, disks, httpHosts                    []string
	etcd                                      catalog.Etcd
	tls                                       string
	insecure                                  bool
	logFormat, pidFile                        string
	settings                                  settingsFlags
}

func newServeCommand() *cobra.Command {
	f := daemonFlags{name: config.AllRoles, roles: node.All, data: "./tidemark-data", listen: client.DefaultServer, http: defaultHTTP}
	return f.command("Run a server with every role in one process", `Run a server with every role in one process. With --advertise, keepers, graphers
and players can join it, and with --peer-listen, visors too.`)
}

func newVisorCommand() *cobra.Command {
	f := daemonFlags{name: config.Visor, roles: node.Visor, data: "./tidemark-visor", listen: client.DefaultServer}
	cmd := f.command("Run a visor, which keeps a cluster's catalog", `Run a visor, which keeps a cluster's catalog. The first founds the cluster, and
later ones --join it. Three go on without any one of them.`)
	cmd.AddCommand(newMembershipCommands()...)
	return cmd
}

func newKeeperCommand() *cobra.Command {
	f := daemonFlags{name: config.Keeper, roles: node.Keeper, data: "./tidemark-keeper", listen: "127.0.0.1:7610"}
	cmd := f.command("Run a keeper, which takes appends; or retire one", `Run a keeper, which takes appends and holds them on its disk until they are in
the archive. An empty --data makes a new keeper.`)
	cmd.AddCommand(newRetireCommands()...)
	return cmd
}

func newGrapherCommand() *cobra.Command {
	f := daemonFlags{name: config.Grapher, roles: node.Grapher, listen: "127.0.0.1:7620"}
	return f.command("Run a grapher, which writes the archive", `Run a grapher, which writes the archive in grapher.hdf5_archive_dir, or with
archive=stores to the cluster's stores.`)
}

func newPlayerCommand() *cobra.Command {
	f := daemonFlags{name: config.Player, roles: node.Player, listen: "127.0.0.1:7630"}
	return f.command("Run a player, which serves replays", `Run a player, which serves replays from the keepers and from the archive in
player.story_files_dir, or with archive=stores in the cluster's stores.`)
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
	if f.data != "" {
		flags.StringVar(&f.data, "data", f.data, "keep the data in `DIR`")
	} else {
		flags.StringVar(&f.data, "data", "", "a `DIR` that goes unused, since this role keeps nothing of its own")
	}
	flags.StringVar(&f.listen, "listen", f.listen, "listen on `ADDR`; port 0 picks a free one")
	flags.StringVar(&f.advertise, "advertise", "", "the `ADDR` at which others reach --listen; a host alone keeps the port")
	flags.StringVar(&f.http, "http", f.http, "serve /metrics, /healthz and /readyz on `ADDR`; empty for none")
	flags.StringSliceVar(&f.join, "join", nil, "join the cluster whose visors are at `ADDR[,ADDR]`")
	flags.StringVar(&f.tls, "tls", "", "use TLS, with the files that 'tidemark cluster certs' wrote to `DIR`")
	flags.BoolVar(&f.insecure, "insecure", false, "admit anybody without a token, and go without TLS beyond loopback")
	flags.StringVar(&f.logFormat, "log-format", "text", "write messages as `FORMAT`: text or json")
	flags.StringVar(&f.pidFile, "pid-file", "", "write the process's id to `FILE`, which stays locked while it runs")
	f.settings.register(flags, "")
	if f.hasGateway() {
		flags.Lookup("http").Usage = "serve the HTTP interface, /metrics and the probes on `ADDR`; empty for none"
		flags.StringSliceVar(&f.httpHosts, "http-host", nil, "with --insecure, answer HTTP requests for the host `NAME[,NAME]` too")
	}
	if f.roles&node.Visor != 0 {
		flags.StringVar(&f.peerListen, "peer-listen", "", "share the catalog with other visors on `ADDR` (a visor's default: two ports above --listen)")
		flags.StringSliceVar(&f.etcd.URLs, "etcd", nil, "keep the catalog in the etcd at `URL[,URL]`, and embed none")
		flags.StringVar(&f.etcd.Prefix, "etcd-prefix", "tidemark/", "begin every key in that etcd with `TEXT`")
		flags.StringVar(&f.etcd.TLS.CA, "etcd-ca", "", "trust that etcd by the CA in `FILE` (default: the system's)")
		flags.StringVar(&f.etcd.TLS.Cert, "etcd-cert", "", "show that etcd the certificate in `FILE`")
		flags.StringVar(&f.etcd.TLS.Key, "etcd-key", "", "the `FILE` with the key of --etcd-cert")
	}
	return cmd
}

func (f *daemonFlags) check() error {
	for _, flag := range []struct{ name, value string }{
		{"data", f.data}, {"tls", f.tls}, {"advertise", f.advertise}, {"peer-listen", f.peerListen},
		{"join", strings.Join(f.join, "")}, {"etcd", strings.Join(f.etcd.URLs, "")}, {"etcd-prefix", f.etcd.Prefix},
	} {
		// An unset variable in a script must not found a new cluster, or turn TLS off.
		if f.given(flag.name) && flag.value == "" {
			return usagef("--%s is empty; give it a value, or leave it out", flag.name)
		}
	}
	if err := checkAddrs("--join", f.join); err != nil {
		return err
	}
	switch {
	case f.tls != "" && f.insecure:
		return usagef("give --tls or --insecure, not both")
	case f.roles&node.Visor == 0 && len(f.join) == 0:
		return usagef("a %s needs --join with the addresses of the visors, such as %s", f.name, client.DefaultServer)
	default:
		return f.checkEtcd()
	}
}

func (f *daemonFlags) checkEtcd() error {
	hasFiles := f.etcd.TLS != catalog.TLSFiles{}
	switch {
	case len(f.etcd.URLs) == 0 && (hasFiles || f.given("etcd-prefix")):
		return usagef("--etcd-prefix, --etcd-ca, --etcd-cert and --etcd-key need --etcd")
	case len(f.etcd.URLs) > 0 && f.peerListen != "":
		return usagef("give --etcd or --peer-listen, not both")
	case (f.etcd.TLS.Cert == "") != (f.etcd.TLS.Key == ""):
		return usagef("give --etcd-cert and --etcd-key together")
	}
	for _, text := range f.etcd.URLs {
		switch u, err := url.Parse(text); {
		case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Port() == "" || !strings.HasPrefix(text, u.Scheme):
			return usagef("--etcd %q is not a URL such as https://etcd1:2379", text)
		case !strings.HasPrefix(f.etcd.URLs[0], u.Scheme+":"):
			return usagef("--etcd mixes http and https; use one of them")
		case u.Scheme == "http" && hasFiles:
			return usagef("--etcd %s would not use the TLS files; write https", text)
		case u.Scheme == "http" && !f.insecure && !isLoopback(u.Hostname()):
			return usagef("--etcd %s is not loopback and not encrypted; use https, or give --insecure", text)
		}
	}
	return nil
}

// checkAddrs also trims them.
func checkAddrs(flag string, addrs []string) error {
	for i := range addrs {
		addrs[i] = strings.TrimSpace(addrs[i])
		if err := checkAddr(flag, addrs[i]); err != nil {
			return err
		}
	}
	return nil
}

func checkAddr(flag, addr string) error {
	if _, port, err := net.SplitHostPort(addr); err != nil || port == "" || strings.ContainsAny(addr, "/, =") {
		return usagef("%s %q is not host:port, such as %s", flag, addr, client.DefaultServer)
	}
	return nil
}
