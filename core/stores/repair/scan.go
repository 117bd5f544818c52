package repair

import (
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// scan is the endless walk over all objects. It finds what the queues have lost,
// ends jobs that are overdue, and rebalances.
type scan struct {
	began  env.Instant // this pass
	cursor int
	passes int64
}

func (p *Planner) passTime() time.Duration {
	atFullRate := time.Duration(p.objects.len()) * time.Second / time.Duration(max(p.settings.LoopMaxRate, 1))
	return max(p.settings.LoopMinTime, atFullRate, roundTime)
}

// scanInterval is how long the scan can wait before a batch of objects is due.
func (p *Planner) scanInterval() time.Duration {
	batches := 1 + p.objects.len()/(batchRounds*p.allowance())
	return max(p.passTime()/time.Duration(batches), roundTime)
}

// scanOn moves the scan to where it should be by now.
func (p *Planner) scanOn(rounds int64) {
	s := &p.scan
	p.balance.ranked = false
	for allowance := rounds * int64(p.allowance()); ; {
		length, slots := p.passTime(), len(p.objects.slots)
		share := float64(p.now.Sub(s.began)) / float64(length)
		for due := int(min(share, 1) * float64(slots)); s.cursor < due && allowance > 0; s.cursor++ {
			if o := p.objects.slots[s.cursor]; o != nil {
				allowance--
				p.visit(o)
			}
		}
		if share < 1 || s.cursor < slots {
			return
		}
		s.began = s.began.Add(length)
		if share >= 2 {
			s.began = p.now // passes that were slept through are not made up for
		}
		s.cursor = 0
		s.passes++
		if s.passes%passesPerCheck == 0 {
			p.deletes.check()
		}
	}
}

func (p *Planner) visit(o *object) {
	switch {
	case o.is(working):
		p.cancelOverdue(o)
		return
	case o.is(writing | doomed):
		return
	}
	switch v, q := p.assess(o); {
	case q == noQueue:
		p.rebalance(v)
	case p.pause != 0 || p.queues.blockedAbove(q) || p.work(v, q) == blocked:
		p.enqueue(o, q)
	}
}

// sweep is a quick lap over all objects after a change that may concern any of
// them. It spares the planner a list of objects for each store.
type sweep struct {
	cursor   int
	span     int // the number of slots when it was last asked for
	left     int // slots to visit
	settling int // of those, how many may hold a piece of a store that has left
}

// reviewAll asks for a full lap from where the sweep stands, so that changes in
// quick succession starve no object.
func (p *Planner) reviewAll() {
	s := &p.sweep
	if s.settling > 0 {
		s.settling = min(s.settling+len(p.objects.slots)-s.span, len(p.objects.slots))
	}
	s.span, s.left = len(p.objects.slots), len(p.objects.slots)
	p.wake()
}

func (p *Planner) sweepOn() {
	s := &p.sweep
	n := min(s.left, batchRounds*p.allowance())
	s.left, s.settling = s.left-n, max(s.settling-n, 0)
	for range n {
		if o := p.objects.slots[s.cursor]; o != nil {
			p.review(o)
		}
		s.cursor = (s.cursor + 1) % s.span
	}
}
