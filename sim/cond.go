package sim

import (
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// spuriousOneIn is how rarely a wait ends for no reason.
const spuriousOneIn = 128

type cond struct {
	process *Process
	waiting waitQueue
}

// NewCond implements env.Tasks.
func (p *Process) NewCond() env.Cond {
	p.enter("NewCond")
	return &cond{process: p}
}

func (c *cond) Wait() { c.wait(c.process.enterBlocking("Cond.Wait"), never) }

func (c *cond) WaitUntil(deadline env.Instant) bool {
	p := c.process
	t := p.enterBlocking("Cond.WaitUntil")
	now := p.now()
	if deadline <= now {
		return false
	}
	c.wait(t, p.host.after(deadline.Sub(now)))
	return true
}

func (c *cond) wait(t *task, deadline time.Duration) {
	if t.world.dice.oneIn(spuriousOneIn) {
		t.giveWay()
	} else {
		t.wait(&c.waiting, deadline)
	}
}

func (c *cond) Broadcast() {
	c.process.enter("Cond.Broadcast")
	c.waiting.wakeAll()
}
