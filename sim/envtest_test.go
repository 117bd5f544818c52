package sim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/env/envtest"
	"github.com/tidemark-log/tidemark/sim"
)

func eachContractSeed(t *testing.T, suite func(t *testing.T, seed uint64)) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { suite(t, seed) })
	}
}

func TestEnvContract(t *testing.T) {
	eachContractSeed(t, func(t *testing.T, seed uint64) {
		harness := func(t *testing.T, serve func(env.Env) env.Addr, call func(env.Env, env.Addr)) {
			w := sim.New(seed, nil)
			defer w.Close()
			server, client := idle(w.NewHost("server")), idle(w.NewHost("client"))
			var addr env.Addr
			run(t, w, server, func() { addr = serve(server) })
			run(t, w, client, func() { call(client, addr) })
		}
		envtest.TestEnv(t, harness)
		envtest.TestRegions(t, harness)
	})
}

func TestFSContract(t *testing.T) {
	for name, mount := range map[string]func(*sim.Process, *sim.Disk) env.FS{
		"local":  (*sim.Process).Mount,
		"direct": func(_ *sim.Process, d *sim.Disk) env.FS { return d.FS() },
		"faulty": func(_ *sim.Process, d *sim.Disk) env.FS { return d.FaultyFS() },
		"nfs":    func(p *sim.Process, d *sim.Disk) env.FS { return p.MountNFS(d, sim.NFSOptions{}) },
		"worst-nfs": func(p *sim.Process, d *sim.Disk) env.FS {
			return p.MountNFS(d, sim.NFSOptions{ForeignLookup: 1, IgnoreRevalidate: true, V4: true, Stall: 0.1})
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachContractSeed(t, func(t *testing.T, seed uint64) {
				envtest.TestFS(t, func(t *testing.T, task func(env.Env, env.FS)) {
					w := newWorld(t, seed)
					p := idle(w.NewHost("h"))
					run(t, w, p, func() { task(p, mount(p, p.Host().NewDisk())) })
				})
				envtest.TestLinks(t, func(t *testing.T, task func(env.Env, env.FS)) {
					w := newWorld(t, seed)
					p := idle(w.NewHost("h"))
					disk := p.Host().NewDisk()
					ok(disk.Symlink(envtest.Link))
					ok(w.RunFor(time.Minute)) // until then, a cached miss may hide the link
					run(t, w, p, func() { task(p, mount(p, disk)) })
				})
			})
		})
	}
}

func TestCatalogContract(t *testing.T) {
	eachContractSeed(t, func(t *testing.T, seed uint64) {
		envtest.TestCatalog(t, func(t *testing.T, task func(env.Env, env.Catalog)) {
			w := newWorld(t, seed)
			p := idle(w.NewHost("h"))
			run(t, w, p, func() { task(p, p.Connect(w.NewCatalog())) })
		})
	})
}
