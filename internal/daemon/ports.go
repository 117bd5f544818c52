package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/node"
)

// ports are where a daemon listens, and where it tells others that it does.
type ports struct {
	main, http net.Listener
	advertised string // It is empty for a server by itself.
	// The catalog opens the peer port, if the daemon needs it.
	peerListen, peerHost string
}

func (p *ports) address() string { return cmp.Or(p.advertised, p.main.Addr().String()) }

func (p *ports) close() {
	for _, port := range []net.Listener{p.main, p.http} {
		if port != nil {
			_ = port.Close() // Whoever served the port may have closed it.
		}
	}
}

func (d *daemon) openPorts() (err error) {
	if err := d.checkPorts(); err != nil {
		return err
	}
	if d.name == config.Gateway {
		return d.openGatewayPort()
	}
	d.ports.main, err = d.listenOn("--listen", d.Listen)
	if err != nil {
		return err
	}
	if err := d.chooseAddresses(); err != nil || d.HTTP == "" {
		return err
	}
	d.ports.http, err = d.listenOn("--http", d.HTTP)
	if err != nil && d.HTTPOptional {
		d.warn("going on without HTTP: %v", err)
		return nil
	}
	return err
}

func (d *daemon) checkPorts() error {
	for _, port := range []struct{ flag, addr string }{{"--listen", d.Listen}, {"--http", d.HTTP}, {"--peer-listen", d.PeerListen}} {
		if port.addr == "" && port.flag != "--listen" {
			continue
		}
		if err := CheckAddr(port.flag, port.addr); err != nil {
			return err
		}
		if d.TLS == "" && !d.Insecure && !isLoopback(hostOf(port.addr)) {
			return usagef("%s %s is not loopback, so it needs --tls DIR, which 'tidemark cluster certs' fills, or else --insecure", port.flag, port.addr)
		}
	}
	if isWildcard(hostOf(d.Listen)) && d.Advertise == "" && d.name != config.Gateway {
		return usagef("--listen %s is every address of this host; name the one that others should use with --advertise", d.Listen)
	}
	return nil
}

// chooseAddresses works out what others are told, now that the port is known.
func (d *daemon) chooseAddresses() (err error) {
	// A server by itself tells clients no address, so they can reach it through any tunnel.
	if d.roles == node.All && d.Advertise == "" && d.PeerListen == "" && len(d.Join)+len(d.Etcd.URLs) == 0 {
		return nil
	}
	host, port := hostOf(cmp.Or(d.Advertise, d.Listen)), portOf(d.Advertise)
	if port == "" || port == "0" {
		port = portOf(d.ports.main.Addr().String())
	}
	d.ports.advertised = net.JoinHostPort(host, port)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || isWildcard(host) || CheckAddr("", d.ports.advertised) != nil {
		return usagef("--advertise %q is no address that others could dial; give this host's name or address", d.Advertise)
	}
	if isLoopback(host) && slices.ContainsFunc(d.Join, func(addr string) bool { return !isLoopback(hostOf(addr)) }) {
		d.warn("this %s's address is %s, which other hosts cannot reach; check --listen and --advertise", d.name, d.ports.advertised)
	}
	shares := d.roles == node.Visor || d.roles == node.All && (d.PeerListen != "" || len(d.Join) > 0)
	if !shares || len(d.Etcd.URLs) > 0 {
		return nil
	}
	d.ports.peerListen, d.ports.peerHost = cmp.Or(d.PeerListen, twoAbove(d.Listen)), host
	if d.PeerListen != "" && !isWildcard(hostOf(d.PeerListen)) {
		d.ports.peerHost = hostOf(d.PeerListen)
	}
	d.ports.peerListen, err = d.bindAddress("--peer-listen", d.ports.peerListen)
	return err
}

// twoAbove leaves the port between for HTTP. A free port goes with a free port.
func twoAbove(addr string) string {
	port, _ := strconv.Atoi(portOf(addr))
	if port != 0 {
		port += 2
	}
	return net.JoinHostPort(hostOf(addr), strconv.Itoa(port))
}

func portError(flag, addr string, err error) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		// The system's "already in use" would satisfy a script that waits for "ready".
		return fmt.Errorf("%s is in use; stop the server that has it, or choose another %s", addr, flag)
	}
	return fmt.Errorf("%w; choose another %s", err, flag)
}

// hostOf takes an address with or without a port.
func hostOf(addr string) string {
	if host, _, err := net.SplitHostPort(addr); err == nil {
		return host
	}
	return strings.Trim(addr, "[]")
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

// isLoopback trusts no name but localhost, since the address of any other name can change.
func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
