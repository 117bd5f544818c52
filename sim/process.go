package sim

import (
	"log/slog"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// Process is one run of a program on a host. It lives until it is crashed or
// its host loses power, whether or not it has tasks.
type Process struct {
	// Bearer is the number of the access token that it dials with.
	Bearer uint64

	world  *World
	host   *Host
	name   string
	dice   dice
	origin env.Instant // differs between processes, so that comparing their instants goes wrong
	logger *slog.Logger

	alive, buried bool
	fuse          int  // calls left until a crash; 0 if none is due
	offered       bool // since the last call that may block
	onExit        []func()
	pause         timer

	tasks     []*task
	held      []*task // ready, but for the pause
	endpoints []string
	conns     []*conn
	files     []*file
	exposed   []*exposure
}

var _ env.Env = (*Process)(nil)

// Start runs main as the first task of a new process. It turns the host on if
// it has lost power.
func (h *Host) Start(name string, main func(p *Process)) *Process {
	w := h.world
	p := &Process{world: w, host: h, name: name, dice: w.seeds.fork(), alive: true}
	p.origin = env.Instant(1 + p.dice.upTo(1000*time.Hour))
	p.logger = slog.New(logHandler{process: p})
	p.pause.fire = p.unpause
	h.powered, h.processes = true, append(h.processes, p)
	w.event(name, "starts on "+h.name)
	w.spawn(p, "main", func() { main(p) })
	return p
}

// Name returns the name that the process was started with.
func (p *Process) Name() string { return p.name }

// Host returns the host that the process runs on.
func (p *Process) Host() *Host { return p.host }

// Alive reports whether the process has yet to die.
func (p *Process) Alive() bool { return p.alive }

// OnExit has f called in the scheduler once the process has died and its tasks
// are unwound. If that is past already, f is called at a coming step.
func (p *Process) OnExit(f func()) {
	if p.buried {
		p.world.After(0, f)
	} else {
		p.onExit = append(p.onExit, f)
	}
}

// Crash is kill -9: connections end, and what was written stays in the page
// cache. Called by one of the process's own tasks, it does not return.
func (p *Process) Crash() {
	if p.alive {
		p.world.fault(p.name, "process.crash")
		p.die()
	}
	p.world.current.unwindIfDead()
}

// CrashAfter crashes the process as it begins its n-th call from now to its Env
// (Log aside), an FS or a Catalog. Calls between an Offer and the next that may
// block do not count. Zero calls the crash off.
func (p *Process) CrashAfter(n int) { p.fuse = n }

// die does what the kernel does for a process. Its tasks are unwound later.
func (p *Process) die() {
	p.alive = false
	p.pause.cancel()
	p.world.dying = append(p.world.dying, p)
	p.host.processes = without(p.host.processes, p)
	for _, endpoint := range p.endpoints {
		delete(p.host.listeners, endpoint)
	}
	for len(p.conns) > 0 {
		p.conns[0].abandon()
	}
	for len(p.exposed) > 0 {
		p.exposed[0].revoke()
	}
	for len(p.files) > 0 {
		_ = p.files[0].release() // nobody is left to hear of a failed flush
	}
}

// Pause is SIGSTOP, and SIGCONT after d of true time. The process's clock goes
// on, frames queue up for it, and its exposed buffers can still be pulled. A
// task that pauses its own process runs on until it blocks.
func (p *Process) Pause(d time.Duration) {
	if !p.alive {
		return
	}
	p.world.fault(p.name, "process.pause")
	if until := p.world.in(d); !p.paused() || until > p.pause.at {
		p.world.timers.set(&p.pause, until)
	}
}

func (p *Process) paused() bool { return p.pause.heap != nil }

func (p *Process) unpause() {
	p.world.event(p.name, "wakes")
	p.world.ready, p.held = append(p.world.ready, p.held...), nil
}

// Go implements env.Tasks. The scheduler and the tasks of other processes may
// call it too, and for them it does nothing once the process is dead.
func (p *Process) Go(name string, task func()) {
	p.enter("Go")
	if p.alive {
		p.world.spawn(p, name, task)
	}
}

// Sleep implements env.Tasks.
func (p *Process) Sleep(d time.Duration) {
	t := p.enterBlocking("Sleep")
	// It takes more than one round only if the clock slows down meanwhile.
	for start, left := p.now(), d; ; {
		t.sleepUntil(p.host.after(left))
		left = d - p.now().Sub(start)
		if d <= 0 || left <= 0 {
			return
		}
	}
}

// CheckWanted implements env.Tasks. Nobody gives up a simulated task.
func (*Process) CheckWanted() {}

// Offload implements env.Tasks. The work runs on the caller's own coroutine,
// with other tasks let in before it, after it, and at each FS or Catalog call.
func (p *Process) Offload(work func()) {
	t := p.enterBlocking("Offload")
	t.dawdle()
	t.offload(work)
	t.mayDawdle()
}

// Cores implements env.Tasks.
func (*Process) Cores() int { return 3 }

// Resume implements env.Tasks.
func (p *Process) Resume(part func()) {
	t := p.enterOffloaded("Resume")
	t.offloaded = false
	defer func() { t.offloaded = true }()
	t.mayDawdle()
	part()
}

func (t *task) offload(work func()) {
	t.offloaded = true
	defer func() { t.offloaded = false }()
	work()
}

// Now implements env.Clock.
func (p *Process) Now() env.Instant {
	p.enter("Now")
	return p.now()
}

func (p *Process) now() env.Instant { return p.origin.Add(p.host.Elapsed()) }

// Wall implements env.Clock.
func (p *Process) Wall() int64 {
	p.enter("Wall")
	return p.host.Wall()
}

// Random implements env.Env.
func (p *Process) Random() uint64 {
	p.enter("Random")
	return p.dice.Uint64()
}

// Log implements env.Env.
func (p *Process) Log() *slog.Logger {
	p.world.current.unwindIfDead()
	return p.logger
}

// without removes x, which must be there, from s.
func without[T comparable](s []T, x T) []T {
	i := slices.Index(s, x)
	return slices.Delete(s, i, i+1)
}
