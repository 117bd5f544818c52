package daemon

import (
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/runtime/catalog"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/node"
)

// Options configure a daemon. Errors call them by the names of their flags.
type Options struct {
	// Config has the settings, and its Daemon says which roles run.
	Config config.Config
	// Data is the data directory, and Disks are a store's other directories.
	Data  string
	Disks []string

	// These are host:port addresses. All but Listen may be empty, and Advertise may be a host alone.
	Listen, Advertise, HTTP, PeerListen string
	// HTTPOptional lets the daemon go on without HTTP if it cannot have that port.
	HTTPOptional bool
	// HTTPHosts are further names under which an Insecure gateway answers.
	HTTPHosts []string
	// Join has the addresses of the visors of the cluster to join.
	Join []string
	// Etcd keeps a visor's catalog, if it has URLs.
	Etcd catalog.Etcd

	// TLS is the directory with the certificates, or empty for no TLS.
	TLS string
	// Insecure admits anybody without a token, and allows ports without TLS beyond loopback.
	Insecure bool

	// Log takes the roles' messages, and Tell the daemon's own sentences for its operator.
	Log  *slog.Logger
	Tell func(level slog.Level, message string)
	// Ready is called once the daemon serves, with a line that has its addresses.
	Ready func(line string)
	// Each value on Hangups makes the daemon take the settings that LoadAgain returns. Both may be nil.
	Hangups   <-chan os.Signal
	LoadAgain func(running config.Config) (config.Config, error)
}

// UsageError is a fault in the options or the settings, which another try cannot mend.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }

func usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

func (d *daemon) check() error {
	if err := CheckAddrs("--join", d.Join); err != nil {
		return err
	}
	switch {
	case d.TLS != "" && d.Insecure:
		return usagef("give --tls or --insecure, not both")
	case d.roles&node.Visor == 0 && len(d.Join) == 0:
		return usagef("a %s needs --join with the addresses of the visors, such as %s", d.name, client.DefaultServer)
	default:
		return d.checkEtcd()
	}
}

func (d *daemon) checkEtcd() error {
	hasFiles := d.Etcd.TLS != catalog.TLSFiles{}
	switch {
	case len(d.Etcd.URLs) > 0 && d.PeerListen != "":
		return usagef("give --etcd or --peer-listen, not both")
	case (d.Etcd.TLS.Cert == "") != (d.Etcd.TLS.Key == ""):
		return usagef("give --etcd-cert and --etcd-key together")
	}
	for _, text := range d.Etcd.URLs {
		switch u, err := url.Parse(text); {
		case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Port() == "" || !strings.HasPrefix(text, u.Scheme):
			return usagef("--etcd %q is not a URL such as https://etcd1:2379", text)
		case !strings.HasPrefix(d.Etcd.URLs[0], u.Scheme+":"):
			return usagef("--etcd mixes http and https; use one of them")
		case u.Scheme == "http" && hasFiles:
			return usagef("--etcd %s would not use the TLS files; write https", text)
		case u.Scheme == "http" && !d.Insecure && !isLoopback(u.Hostname()):
			return usagef("--etcd %s is not loopback and not encrypted; use https, or give --insecure", text)
		}
	}
	return nil
}

// CheckAddrs trims the addresses of a flag, and returns a UsageError unless each is host:port.
func CheckAddrs(flag string, addrs []string) error {
	for i := range addrs {
		addrs[i] = strings.TrimSpace(addrs[i])
		if err := CheckAddr(flag, addrs[i]); err != nil {
			return err
		}
	}
	return nil
}

// CheckAddr is CheckAddrs for one address, which it does not trim.
func CheckAddr(flag, addr string) error {
	if _, port, err := net.SplitHostPort(addr); err != nil || port == "" || strings.ContainsAny(addr, "/, =") {
		return usagef("%s %q is not host:port, such as %s", flag, addr, client.DefaultServer)
	}
	return nil
}
