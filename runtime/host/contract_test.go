package host

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/env/envtest"
	"github.com/tidemark-log/tidemark/runtime/certs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newNetwork(t testing.TB, o NetworkOptions) *Network {
	n := NewNetwork(o)
	t.Cleanup(n.Close)
	return n
}

func newProcess(t testing.TB, n *Network) *Process {
	p := NewProcess(Options{Network: n})
	t.Cleanup(p.Stop)
	return p
}

func run(t testing.TB, p *Process, task func()) {
	t.Helper()
	must(t, p.Run(context.Background(), task))
}

func openPort(t testing.TB) net.Listener {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = port.Close() })
	return port
}

func serveTCP(t testing.TB, n *Network) env.Addr {
	port := openPort(t)
	n.Serve(port)
	return env.Addr(port.Addr().String())
}

// route is a way from a client's Network to a server's.
type route func(testing.TB) (server, client *Network, hostPort env.Addr)

func inMemory(t testing.TB) (server, client *Network, hostPort env.Addr) {
	n := newNetwork(t, NetworkOptions{})
	return n, n, ""
}

// advertised returns a Network that serves a port and knows it.
func advertised(t testing.TB, o NetworkOptions) (*Network, env.Addr) {
	port := openPort(t)
	o.Advertise = port.Addr().String()
	n := newNetwork(t, o)
	n.Serve(port)
	return n, env.Addr(o.Advertise)
}

func overTCP(t testing.TB) (server, client *Network, hostPort env.Addr) {
	server, hostPort = advertised(t, NetworkOptions{Token: "secret"})
	return server, newNetwork(t, NetworkOptions{Token: "secret"}), hostPort
}

func newCerts(t testing.TB) certs.Member {
	dir := t.TempDir()
	must(t, certs.Generate(dir, nil))
	member, err := certs.Load(dir)
	must(t, err)
	return member
}

func overTLS(t testing.TB) (server, client *Network, hostPort env.Addr) {
	member := newCerts(t)
	server, hostPort = advertised(t, NetworkOptions{Token: "secret", ServerTLS: member.Server})
	return server, newNetwork(t, NetworkOptions{Token: "secret", ClientTLS: member.Client}), hostPort
}

func overDialLocal(t testing.TB) (server, client *Network, hostPort env.Addr) {
	server = newNetwork(t, NetworkOptions{Token: "secret", Advertise: "local"})
	return server, newNetwork(t, NetworkOptions{Token: "secret", Dial: server.DialLocal}), "local"
}

var routes = map[string]route{"Memory": inMemory, "TCP": overTCP, "TLS": overTLS, "DialLocal": overDialLocal}

func (r route) harness(t *testing.T, server func(env.Env) env.Addr, client func(env.Env, env.Addr)) {
	far, near, hostPort := r(t)
	s, c := newProcess(t, far), newProcess(t, near)
	var addr env.Addr
	run(t, s, func() { addr = server(s) })
	run(t, c, func() { client(c, addr.From(hostPort)) })
	c.Stop()
	s.Stop()
}

func TestEnvContract(t *testing.T) {
	for name, r := range routes {
		t.Run(name, func(t *testing.T) { envtest.TestEnv(t, r.harness) })
	}
}

func TestRegionsContract(t *testing.T) {
	for name, r := range routes {
		t.Run(name, func(t *testing.T) { envtest.TestRegions(t, r.harness) })
	}
}

func openDir(t testing.TB, path string) *Dir {
	d, err := OpenDir(path)
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

func TestFSContract(t *testing.T) {
	envtest.TestFS(t, func(t *testing.T, task func(env.Env, env.FS)) {
		p, d := newProcess(t, nil), openDir(t, t.TempDir())
		run(t, p, func() { task(p, d) })
	})
	envtest.TestLinks(t, func(t *testing.T, task func(env.Env, env.FS)) {
		root := t.TempDir()
		must(t, os.Symlink(t.TempDir(), filepath.Join(root, envtest.Link)))
		p, d := newProcess(t, nil), openDir(t, root)
		run(t, p, func() { task(p, d) })
	})
}
