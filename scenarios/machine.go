package scenarios

import (
	"time"

	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/visor"
	"github.com/tidemark-log/tidemark/sim"
)

// machine is a host whose process is started again when it dies, as a service
// manager would.
type machine struct {
	cluster   *cluster
	host      *sim.Host
	kind      string // the role that it runs
	index     int    // which of that role's hosts it is, from 0
	disk      *sim.Disk
	spare     *sim.Disk                // a store's second, which suffers only damage and power cuts
	main      func(*sim.Process) error // returns once the process serves; nil for none
	downUntil time.Duration
	damaged   bool // a keeper's WAL is
	stranger  bool // a keeper's directory is another catalog's, or seems to be a later release's
	doomed    bool // it is never to run again
	stopped   bool // its last process was told to end

	// These are of the running process, as far as it has them.
	process   *sim.Process
	drain     func()
	visor     *visor.Visor
	role      any
	memoryCap settings.Bytes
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
	m.stopped = false
	m.process = m.host.Start(m.host.Name(), func(p *sim.Process) {
		if err := m.main(p); err != nil {
			p.Log().Error("cannot start", "cause", err)
			m.KeepDown(world.Now() + sec/2)
			p.Crash()
		}
	})
	m.process.OnExit(func() {
		m.process, m.drain, m.visor, m.role = nil, nil, nil, nil
		world.After(restartDelay, m.start)
	})
}

func (m *machine) isStore() bool { return m.kind == "store" }

func (m *machine) Host() *sim.Host              { return m.host }
func (m *machine) Disk() *sim.Disk              { return m.disk }
func (m *machine) Process() *sim.Process        { return m.process }
func (m *machine) KeepDown(until time.Duration) { m.downUntil = max(m.downUntil, until) }

// PowerCut takes the graphers with the archive's disk, unless they have it by
// NFS: nothing that writes to a local disk outlives its page cache.
func (m *machine) PowerCut() {
	m.host.PowerCut()
	if m.host.Name() == filesHost && m.cluster.Shape.NFS == nil {
		m.cluster.machine(grapherHost).host.PowerCut()
		m.cluster.machine(standbyHost).host.PowerCut()
	}
}

func (m *machine) doom() {
	m.main = nil
	m.host.PowerCut()
	if m.isStore() {
		m.cluster.noteStoreDamage()
		for _, d := range m.disks() {
			m.cluster.shelves.noteLoss(piecesOn(m, d))
		}
	}
	m.doomed = true
}

func (m *machine) Terminate() {
	p, drain := m.process, m.drain
	m.stopped, m.drain = true, nil // a second signal ends it at once
	p.Go("sigterm", func() {
		if drain != nil {
			drain()
		}
		p.Crash()
	})
}

func (m *machine) Replace() {
	if standby := m.cluster.machine(standbyHost); m.host.Name() == grapherHost && standby.main == nil && !standby.doomed {
		standby.main = m.cluster.mainOf(standby)
		standby.start()
	}
}

func (m *machine) StallNFS(chance float64) {
	if nfs := m.cluster.Shape.NFS; nfs != nil {
		options := *nfs
		options.Stall, options.StallTime = chance, sim.Range{Min: 100 * ms, Max: 10 * sec}
		m.host.SetNFSOptions(m.cluster.archive(), options)
	}
}
