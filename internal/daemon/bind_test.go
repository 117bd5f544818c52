package daemon

import (
	"errors"
	"net"
	"testing"
)

func TestAHostsNameThatMapsToLoopbackIsBoundOnEveryAddress(t *testing.T) {
	hosts := map[string]string{"node1": "127.0.1.1", "node2": "10.0.0.2", "node3": "::1", "localhost": "127.0.0.1", "ip6-loopback": "::1"}
	resolve := func(_, addr string) (*net.TCPAddr, error) {
		if ip, ok := hosts[hostOf(addr)]; ok {
			return &net.TCPAddr{IP: net.ParseIP(ip)}, nil
		}
		return nil, errors.New("no such host")
	}
	for addr, want := range map[string]string{
		"node1:7600": ":7600", "node3:0": ":0", "node2:7600": "node2:7600", "unknown:7600": "unknown:7600",
		"localhost:7600": "localhost:7600", "ip6-loopback:7600": "ip6-loopback:7600", "127.0.1.1:7600": "127.0.1.1:7600",
	} {
		if got, local := widen(addr, resolve); got != want || (local != nil) != (want != addr) {
			t.Errorf("%s is bound as %s, and stands for %v", addr, got, local)
		}
	}
}
