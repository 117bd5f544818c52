package daemon

import (
	"net"
	"strings"
)

// bindAddress returns where to listen so that others reach addr.
//
// Debian and others map a host's own name to a loopback address, such as 127.0.1.1, while the
// other hosts know it by a real address. That address cannot be told from here, so the port is opened
// on every address. With --insecure that would expose more than may have been meant.
func (d *daemon) bindAddress(flag, addr string) (string, error) {
	bind, local := widen(addr, net.ResolveTCPAddr)
	switch {
	case local == nil:
	case d.Insecure:
		return "", usagef("%s %s is only %s on this host, which no other reaches; give the host's real address, or localhost", flag, addr, local)
	default:
		d.say("%s %s is only %s on this host, so the port is opened on every address", flag, addr, local)
	}
	return bind, nil
}

// widen returns a wildcard if the name stands for a loopback address without saying so, and also that address.
func widen(addr string, resolve func(network, addr string) (*net.TCPAddr, error)) (bind string, local net.IP) {
	host := strings.ToLower(hostOf(addr))
	if host == "" || net.ParseIP(host) != nil || strings.Contains(host, "localhost") || strings.Contains(host, "loopback") {
		return addr, nil
	}
	resolved, err := resolve("tcp", addr)
	if err != nil || !resolved.IP.IsLoopback() { // Listening will report the error.
		return addr, nil
	}
	return net.JoinHostPort("", portOf(addr)), resolved.IP
}

func (d *daemon) listenOn(flag, addr string) (net.Listener, error) {
	bind, err := d.bindAddress(flag, addr)
	if err != nil {
		return nil, err
	}
	port, err := net.Listen("tcp", bind)
	if err != nil {
		return nil, portError(flag, addr, err)
	}
	if bind != addr {
		return namedPort{port.(*net.TCPListener), hostOf(addr)}, nil
	}
	return port, nil
}

// namedPort is open on every address, and goes by the name that was asked for.
type namedPort struct {
	*net.TCPListener
	host string
}

func (p namedPort) Addr() net.Addr {
	return namedAddr(net.JoinHostPort(p.host, portOf(p.TCPListener.Addr().String())))
}

type namedAddr string

func (namedAddr) Network() string  { return "tcp" }
func (a namedAddr) String() string { return string(a) }
