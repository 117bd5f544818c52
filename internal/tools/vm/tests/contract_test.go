//go:build vm

package tests

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/env/envtest"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
	"github.com/tidemark-log/tidemark/rdma"
	"github.com/tidemark-log/tidemark/runtime/host"
)

// newVerbsNetwork returns a Network whose regions go by RDMA or not at all.
func newVerbsNetwork(t *testing.T) (*host.Network, *rdma.Transport) {
	transport, err := rdma.Open(rdma.Options{Address: testtools.RDMAAddress(t)})
	must(t, err)
	t.Cleanup(func() { must(t, transport.Close()) })
	port, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	n := host.NewNetwork(host.NetworkOptions{Token: "secret", Advertise: port.Addr().String(), Bulk: transport, RequireBulk: true})
	t.Cleanup(n.Close)
	n.Serve(port)
	return n, transport
}

func TestRegionsContractOverVerbs(t *testing.T) {
	var pulled uint64
	envtest.TestRegions(t, func(t *testing.T, server func(env.Env) env.Addr, client func(env.Env, env.Addr)) {
		far, lender := newVerbsNetwork(t)
		near, puller := newVerbsNetwork(t)
		s, c := newProcess(t, far), newProcess(t, near)
		var addr env.Addr
		run(t, s, func() { addr = server(s) })
		run(t, c, func() { client(c, addr) })
		c.Stop()
		s.Stop()
		if n := lender.Stats().Exposed; n != 0 {
			t.Errorf("%d buffers outlive their process", n)
		}
		pulled += puller.Stats().PulledBytes
	})
	if pulled == 0 {
		t.Error("nothing went over verbs")
	}
}

func TestFSContractOnNFS(t *testing.T) {
	for version := range nfsVersions {
		harness := func(prepare func(export string) error) envtest.FSHarness {
			return func(t *testing.T, task func(env.Env, env.FS)) {
				export := newExport(t)
				must(t, prepare(export))
				p, d := newProcess(t, nil), openDir(t, clientA.mount(t, export, version, ""))
				run(t, p, func() { task(p, d) })
			}
		}
		t.Run(version, func(t *testing.T) {
			envtest.TestFS(t, harness(func(string) error { return nil }))
			envtest.TestLinks(t, harness(func(export string) error { return os.Symlink("/tmp", filepath.Join(export, envtest.Link)) }))
		})
	}
}
