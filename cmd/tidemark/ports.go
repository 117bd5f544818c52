package main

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
	advertised string // empty for a server by itself
	// The catalog opens the peer port, if there is to be one.
	peerListen, peerHost string
}

func (p *ports) address() string { return cmp.Or(p.advertised, p.main.Addr().String()) }

func (p *ports) close() {
	for _, port := range []net.Listener{p.main, p.http} {
		if port != nil {
			_ = port.Close() // whoever served it may have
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
	if d.ports.main, err = d.listenOn("--listen", d.listen); err != nil {
		return err
	}
	if err := d.settleAddresses(); err != nil || d.http == "" {
		return err
	}
	if d.ports.http, err = d.listenOn("--http", d.http); err != nil && !d.given("http") {
		// Nobody asked for it, so it must not keep a second server from starting.
		warn("going on without HTTP: %v", err)
		return nil
	}
	return err
}

func (d *daemon) checkPorts() error {
	for _, port := range []struct{ flag, addr string }{{"--listen", d.listen}, {"--http", d.http}, {"--peer-listen", d.peerListen}} {
		if port.addr == "" && port.flag != "--listen" {
			continue
		}
		if err := checkAddr(port.flag, port.addr); err != nil {
			return err
		}
		if d.tls == "" && !d.insecure && !isLoopback(hostOf(port.addr)) {
			return usagef("%s %s is not loopback, so it needs --tls DIR, which 'tidemark cluster certs' fills, or else --insecure", port.flag, port.addr)
		}
	}
	if isWildcard(hostOf(d.listen)) && d.advertise == "" && d.name != config.Gateway {
		return usagef("--listen %s is every address of this host; name the one that others should use with --advertise", d.listen)
	}
	return nil
}

// settleAddresses works out what others are told, now that the port is known.
func (d *daemon) settleAddresses() (err error) {
	// A server by itself tells clients no address, so they can reach it through any tunnel.
	if d.roles == node.All && d.advertise == "" && d.peerListen == "" && len(d.join)+len(d.etcd.URLs) == 0 {
		return nil
	}
	host, port := hostOf(cmp.Or(d.advertise, d.listen)), portOf(d.advertise)
	if port == "" || port == "0" {
		port = portOf(d.ports.main.Addr().String())
	}
	d.ports.advertised = net.JoinHostPort(host, port)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || isWildcard(host) || checkAddr("", d.ports.advertised) != nil {
		return usagef("--advertise %q is no address that others could dial; give this host's name or address", d.advertise)
	}
	if isLoopback(host) && slices.ContainsFunc(d.join, func(addr string) bool { return !isLoopback(hostOf(addr)) }) {
		warn("this %s's address is %s, which other hosts cannot reach; check --listen and --advertise", d.name, d.ports.advertised)
	}
	shares := d.roles == node.Visor || d.roles == node.All && (d.peerListen != "" || len(d.join) > 0)
	if !shares || len(d.etcd.URLs) > 0 {
		return nil
	}
	d.ports.peerListen, d.ports.peerHost = cmp.Or(d.peerListen, twoAbove(d.listen)), host
	if d.peerListen != "" && !isWildcard(hostOf(d.peerListen)) {
		d.ports.peerHost = hostOf(d.peerListen)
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

// isLoopback trusts no name but localhost, since what others stand for can change.
func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
