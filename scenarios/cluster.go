package scenarios

import (
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/grapher"
	"github.com/tidemark-log/tidemark/core/keeper"
	"github.com/tidemark-log/tidemark/core/player"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/visor"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// cluster is one case's world.
type cluster struct {
	Case
	world    *sim.World
	catalog  *sim.Catalog
	machines []*machine
	injector *faults.Injector
	history  *History
	clients  []*client
	observer *observer
}

// machine is a host whose process is started again when it dies, as a service
// manager would.
type machine struct {
	cluster *cluster
	host    *sim.Host
	disk    *sim.Disk
	main    func(*sim.Process) error // returns once the process serves; nil for none

	process   *sim.Process
	drain     func() // of the running process, if it has one
	downUntil time.Duration
}

func newCluster(c Case, trace io.Writer) *cluster {
	world := sim.New(c.Seed, trace)
	world.DescribeFrame = wire.Describe
	cl := &cluster{Case: c, world: world, catalog: world.NewCatalog(), history: newHistory(world)}
	cl.injector = &faults.Injector{World: world, Catalog: cl.catalog, Net: c.Shape.Net}
	hosts := c.Hosts()
	for _, name := range hosts.All {
		m := &machine{cluster: cl, host: world.NewHost(name)}
		if slices.Contains(hosts.Disks, name) {
			m.disk = m.host.NewDisk()
		}
		cl.machines, cl.injector.Machines = append(cl.machines, m), append(cl.injector.Machines, m)
	}
	counts := map[string]int{}
	for _, m := range cl.machines {
		role := strings.TrimRight(m.host.Name(), "0123456789")
		m.main = cl.mainOf(m, role, counts[role])
		counts[role]++
		m.start()
	}
	return cl
}

func (cl *cluster) machine(name string) *machine {
	return cl.machines[slices.IndexFunc(cl.machines, func(m *machine) bool { return m.host.Name() == name })]
}

func (cl *cluster) visors() (addrs []env.Addr) {
	for _, host := range numbered("visor", cl.Shape.Visors) {
		addrs = append(addrs, env.Addr(host+"/"+wire.VisorEndpoint))
	}
	return addrs
}

// mainOf returns the program of the i-th host of a role.
func (cl *cluster) mainOf(m *machine, role string, i int) func(*sim.Process) error {
	shape, visorAddr := cl.Shape, cl.visors()[i%cl.Shape.Visors]
	switch role {
	case "visor":
		return func(p *sim.Process) error {
			_, err := visor.Start(p, shape.Visor, p.Connect(cl.catalog))
			return err
		}
	case "keeper":
		return func(p *sim.Process) error {
			k, err := keeper.Start(p, shape.Keeper, p.Mount(m.disk), "keeper", visorAddr)
			m.drain = k.Drain
			return err
		}
	case "grapher":
		return func(p *sim.Process) error {
			g, err := grapher.Start(p, shape.Grapher, cl.mountArchive(p), visorAddr)
			m.drain = g.Drain
			return err
		}
	case "player":
		shape.Player.Group += uint32(i) // a group has one player, and any can serve all stories
		return func(p *sim.Process) error {
			_, err := player.Start(p, shape.Player, cl.mountArchive(p), "archive", visorAddr)
			return err
		}
	case "client":
		c := &client{cluster: cl, number: i, steps: cl.Clients[i]}
		cl.clients = append(cl.clients, c)
		return c.main
	default:
		return nil
	}
}

func (cl *cluster) archive() *sim.Disk { return cl.machine(filesHost).disk }

func (cl *cluster) mountArchive(p *sim.Process) env.FS {
	if cl.Shape.NFS == nil {
		return p.Mount(cl.archive())
	}
	return p.MountNFS(cl.archive(), *cl.Shape.NFS)
}

func (cl *cluster) newSession(p *sim.Process) *session.Session {
	return session.New(p, session.Options{Visors: cl.visors(), RetryFor: cl.Shape.RetryFor, BatchBytes: cl.Shape.BatchBytes})
}

// restartDelay is the least time between a process's end and the next one's start.
const restartDelay = 20 * ms

func (m *machine) start() {
	world := m.cluster.world
	if wait := m.downUntil - world.Now(); wait > 0 {
		world.After(wait, m.start)
		return
	}
	if m.main == nil {
		return
	}
	m.process = m.host.Start(m.host.Name(), func(p *sim.Process) {
		if err := m.main(p); err != nil {
			p.Log().Error("cannot start", "cause", err)
			m.KeepDown(world.Now() + sec/2)
			p.Crash()
		}
	})
	m.process.OnExit(func() {
		m.process, m.drain = nil, nil
		world.After(restartDelay, m.start)
	})
}

func (m *machine) Host() *sim.Host              { return m.host }
func (m *machine) Disk() *sim.Disk              { return m.disk }
func (m *machine) Process() *sim.Process        { return m.process }
func (m *machine) KeepDown(until time.Duration) { m.downUntil = max(m.downUntil, until) }

func (m *machine) Terminate() {
	p, drain := m.process, m.drain
	m.drain = nil // a second signal ends it at once
	p.Go("sigterm", func() {
		if drain != nil {
			drain()
		}
		p.Crash()
	})
}
