package host

import "slices"

// errand is something that a task has asked for, and that is done when it lets go of the
// lock. A goroutine that is woken sooner can only wait for that, and to wake it may take
// a system call, which must not come before the frames that a peer is waiting for.
type errand struct {
	push  *stream
	wake  *waiter
	start func()
}

// pushesAtOnce is how many streams one goroutine writes to.
const pushesAtOnce = 16

func (p *Process) unlock() {
	if len(p.errands) == 0 {
		p.mu.Unlock()
		return
	}
	errands := append(make([]errand, 0, 8), p.errands...)
	clear(p.errands)
	p.errands = p.errands[:0]
	p.mu.Unlock()

	streams := make([]*stream, 0, pushesAtOnce)
	for _, e := range errands {
		if e.push == nil {
			continue
		}
		if streams = append(streams, e.push); len(streams) == pushesAtOnce {
			go pushAll(slices.Clone(streams))
			streams = streams[:0]
		}
	}
	pushAll(streams)
	for _, e := range errands {
		if e.wake != nil {
			e.wake.wake()
		} else if e.start != nil {
			go p.runTask(e.start)
		}
	}
}

func pushAll(streams []*stream) {
	for _, s := range streams {
		s.push()
	}
}
