// Package scalesim runs the real core at the size of a site, in the simulator, and
// counts what grows with the number of nodes: messages, catalog calls and files.
// Simulated time has no CPU in it, so the counts are for multiplying by measured costs.
package scalesim

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/grapher"
	"github.com/tidemark-log/tidemark/core/keeper"
	"github.com/tidemark-log/tidemark/core/player"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/visor"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// Config is a site. Each node has one client, which writes a story of its own.
type Config struct {
	Nodes, Keepers, Graphers, Copies int
	// Steady is how long the load is counted, once it is steady.
	Steady time.Duration
	Seed   uint64

	keeperMemory settings.Bytes // 0 is the default
}

const visors, players = 3, 2

// site is a cluster with default settings, whose archive is on NFS.
type site struct {
	Config
	world  *sim.World
	visors []env.Addr
	files  *sim.Disk
	meter  *meter
}

func newSite(c Config) *site {
	s := &site{Config: c, world: sim.New(c.Seed, nil)}
	catalog, files := s.world.NewCatalog(), s.world.NewHost("files").NewDisk()
	s.files, s.meter = files, newMeter(s.world, files)
	mount := func(p *sim.Process) archive.Archive {
		return archive.Directory{FS: p.MountNFS(files, sim.NFSOptions{})}
	}
	for i := range visors {
		s.visors = append(s.visors, env.Addr(fmt.Sprint("visor", i, "/", wire.VisorEndpoint)))
	}
	s.start("visor", visors, func(p *sim.Process, _ int) (err error) {
		v := settings.DefaultVisor()
		v.KeeperCopies = c.Copies
		_, err = visor.Start(p, v, meteredCatalog{p.Connect(catalog), s.meter})
		return err
	})
	s.start("keeper", c.Keepers, func(p *sim.Process, i int) (err error) {
		k := settings.DefaultKeeper()
		k.Group, k.SegmentBytes = uint32(1+i%c.Graphers), settings.MiB // simulated disks are in memory
		k.MemoryCap = cmp.Or(c.keeperMemory, k.MemoryCap)
		_, err = keeper.Start(p, k, p.Mount(p.Host().NewDisk()), "keeper", s.visorsOf(i))
		return err
	})
	s.start("grapher", c.Graphers, func(p *sim.Process, i int) (err error) {
		g := settings.DefaultGrapher()
		g.Group = uint32(1 + i)
		_, err = grapher.Start(p, g, mount(p), s.visorsOf(i))
		return err
	})
	s.start("player", players, func(p *sim.Process, i int) (err error) {
		_, err = player.Start(p, settings.DefaultPlayer(), mount(p), "archive", s.visorsOf(i))
		return err
	})
	return s
}

// start runs a role on n new hosts. If one fails, the run does.
func (s *site) start(role string, n int, main func(p *sim.Process, i int) error) {
	for i := range n {
		host := s.world.NewHost(fmt.Sprint(role, i))
		host.Start(role, func(p *sim.Process) {
			if err := main(p, i); err != nil {
				s.world.Fail(fmt.Errorf("%s: %w", host.Name(), err))
			}
		})
	}
}

// visorsOf spreads the members over the visors.
func (s *site) visorsOf(i int) []env.Addr {
	return append(s.visors[i%visors:visors:visors], s.visors[:i%visors]...)
}

func (s *site) connect(p *sim.Process, i int) *session.Session {
	return session.New(p, session.Options{Visors: s.visorsOf(i), RetryFor: phaseLimit})
}
