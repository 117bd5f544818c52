package host

import (
	"context"
	"runtime"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/tidemark-log/tidemark/core/env"
)

// waiter is what a task blocks on. Waiters are reused, so waiting allocates
// nothing; the price is that a late timer may wake the next user for no reason.
type waiter struct {
	woken      chan struct{}
	timer      *clock.Timer
	cond       *cond // The waiter is in the queue of this cond.
	prev, next *waiter
}

func (w *waiter) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// cond is a queue of waiters, guarded by the lock of its Process.
type cond struct {
	process     *Process
	first, last *waiter
}

// NewCond returns a condition for the tasks to wait on.
func (p *Process) NewCond() env.Cond { return &cond{process: p} }

// Sleep blocks for d. However short that is, other tasks get a turn.
func (p *Process) Sleep(d time.Duration) {
	start := p.Now()
	if d <= 0 {
		p.CheckWanted()
		p.Offload(runtime.Gosched)
	}
	for left := d; left > 0; left = d - p.Now().Sub(start) {
		p.sleepers.wait(left)
	}
}

func (c *cond) Wait() { c.wait(forever) }

func (c *cond) WaitUntil(deadline env.Instant) bool {
	now := c.process.Now()
	if deadline <= now {
		c.process.checkAlive()
		return false
	}
	c.wait(deadline.Sub(now))
	return true
}

func (c *cond) Broadcast() {
	for c.first != nil {
		w := c.first
		c.remove(w)
		c.process.pending = append(c.process.pending, afterUnlock{wake: w})
	}
}

const forever time.Duration = -1

// wait blocks until a broadcast, the timeout, Stop or the end of the caller's context.
func (c *cond) wait(timeout time.Duration) {
	p := c.process
	p.CheckWanted()
	w, cancelled := p.takeWaiter(), p.caller.Done()
	c.add(w)
	if timeout != forever {
		w.setTimer(p.clock, timeout)
	}
	p.unlocked(func() { w.block(cancelled) })
	if timeout != forever {
		w.timer.Stop()
	}
	broadcast := w.cond == nil
	if !broadcast {
		c.remove(w)
	}
	p.returnWaiter(w)
	if broadcast {
		p.checkAlive() // A task whose answer came as its context ended still gets it.
	} else {
		p.CheckWanted()
	}
}

func (w *waiter) block(cancelled <-chan struct{}) {
	if cancelled == nil {
		<-w.woken // This is much cheaper than a select.
		return
	}
	select {
	case <-w.woken:
	case <-cancelled:
	}
}

// CheckWanted unwinds the running task if Stop or its caller has given it up.
func (p *Process) CheckWanted() {
	p.checkAlive()
	if p.caller.Err() != nil {
		panic(unwind{context.Cause(p.caller)})
	}
}

func (w *waiter) setTimer(c clock.Clock, d time.Duration) {
	if w.timer == nil {
		w.timer = c.AfterFunc(d, w.wake)
	} else {
		w.timer.Reset(d)
	}
}

func (c *cond) add(w *waiter) {
	w.cond, w.prev = c, c.last
	if c.last == nil {
		c.first = w
	} else {
		c.last.next = w
	}
	c.last = w
}

func (c *cond) remove(w *waiter) {
	if w.prev == nil {
		c.first = w.next
	} else {
		w.prev.next = w.next
	}
	if w.next == nil {
		c.last = w.prev
	} else {
		w.next.prev = w.prev
	}
	w.cond, w.prev, w.next = nil, nil, nil
}

func (p *Process) takeWaiter() *waiter {
	if last := len(p.spare) - 1; last >= 0 {
		w := p.spare[last]
		p.spare = p.spare[:last]
		return w
	}
	w := &waiter{woken: make(chan struct{}, 1)}
	p.waiters = append(p.waiters, w)
	return w
}

func (p *Process) returnWaiter(w *waiter) {
	select {
	case <-w.woken: // The waiter was woken twice.
	default:
	}
	p.spare = append(p.spare, w)
}
