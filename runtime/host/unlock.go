package host

import "slices"

// afterUnlock is an action that a task has asked for, and that is done when the task lets go of the
// lock. A goroutine that is woken sooner can only wait for the lock, and to wake it may take
// a system call, which must not come before the frames that a peer is waiting for.
type afterUnlock struct {
	push  *stream
	wake  *waiter
	start func()
}

// pushesAtOnce is how many streams one goroutine writes to.
const pushesAtOnce = 16

// usualActions is how many actions unlock can copy without allocating.
const usualActions = 8

func (p *Process) unlock() {
	if len(p.pending) == 0 {
		p.mu.Unlock()
		return
	}
	pending := append(make([]afterUnlock, 0, usualActions), p.pending...)
	clear(p.pending)
	p.pending = p.pending[:0]
	p.mu.Unlock()

	streams := make([]*stream, 0, pushesAtOnce)
	for _, action := range pending {
		if action.push == nil {
			continue
		}
		streams = append(streams, action.push)
		if len(streams) == pushesAtOnce {
			go pushAll(slices.Clone(streams))
			streams = streams[:0]
		}
	}
	pushAll(streams)
	for _, action := range pending {
		if action.wake != nil {
			action.wake.wake()
		} else if action.start != nil {
			go p.runTask(action.start)
		}
	}
}

func pushAll(streams []*stream) {
	for _, s := range streams {
		s.push()
	}
}
