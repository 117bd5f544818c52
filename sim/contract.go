package sim

import "fmt"

// Every call that a process makes begins with one of the three checks here.
// They hold it to what package env says, and are where CrashAfter strikes.

// enter begins a call that does not block. The scheduler and other processes
// may make those too, which lets a checker look at a role's state.
func (p *Process) enter(call string) {
	t := p.world.current
	t.unwindIfDead()
	if t == nil || t.process != p {
		return
	}
	if t.offloaded {
		p.breach(call, "inside Offload")
	}
	p.count()
}

// enterBlocking begins a call that may block, and returns the task that made it.
func (p *Process) enterBlocking(call string) *task {
	t := p.caller(call)
	if t.offloaded {
		p.breach(call, "inside Offload")
	}
	p.offered = false
	p.count()
	return t
}

// enterOffloaded begins a call to an FS or a Catalog.
func (p *Process) enterOffloaded(call string) *task {
	t := p.caller(call)
	if !t.offloaded {
		p.breach(call, "outside Offload")
	}
	p.offered = false
	p.count()
	return t
}

func (p *Process) caller(call string) *task {
	t := p.world.current
	t.unwindIfDead()
	if t == nil {
		p.breach(call, "outside any task")
	} else if t.process != p {
		p.breach(call, "by a task of process "+t.process.name)
	}
	return t
}

func (p *Process) breach(call, how string) {
	panic(fmt.Sprintf("sim: %s of process %s was called %s", call, p.name, how))
}

func (p *Process) count() {
	// A loop that never blocks would not get back to the scheduler's own check.
	p.world.busy++
	if p.world.busy > maxBusy {
		panic(ErrLivelock)
	}
	// A real process writes its offers only as a task gives way, so it cannot die sooner with one sent.
	if p.fuse > 0 && !p.offered {
		p.fuse--
		if p.fuse == 0 {
			p.Crash()
		}
	}
}
