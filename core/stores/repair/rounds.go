package repair

// serviceOrder is the order in which a round turns to the queues.
var serviceOrder = [...]queue{clientWaits, lastOfMany, lastOfTwo, lastOnRegular, restOnMarked, converting, undergoal, surplus, mislabelled}

// verdict is what came of examining an object. The greater is the better.
type verdict uint8

const (
	hopeless verdict = iota // no store can do what it needs
	blocked                 // one can, but not now
	underWay
)

// wake has the rounds look again at every entry that was blocked.
func (p *Planner) wake() {
	for q := range p.queues.lines {
		l := &p.queues.lines[q]
		l.untried = l.len
		p.stirred = p.stirred || l.len > 0
	}
}

func (p *Planner) enqueue(o *object, q queue) {
	p.queues.offer(o, q)
	p.stirred = p.stirred || p.queues.lines[q].untried > 0
}

// round shares one allowance among the queues.
func (p *Planner) round() {
	p.stirred = false
	left := p.allowance()
	for _, q := range serviceOrder {
		if q == clientWaits {
			left -= p.serve(q, left)
			if p.queues.lines[q].len > 0 {
				break
			}
		} else if p.mayServe(q) {
			left -= p.serve(q, left*3/4)
		}
	}
	p.serve(condemned, p.allowance())
}

// serve examines a queue's oldest entries, and returns how many. One that is
// blocked goes to the back, so that it holds up none that could go ahead.
func (p *Planner) serve(q queue, allowance int) (examined int) {
	l := &p.queues.lines[q]
	for last := underWay; examined < allowance; examined++ {
		l.untried = min(l.untried, l.len)
		if l.untried == 0 || last == underWay && p.saturated(q) {
			l.untried = 0
			break
		}
		o := l.head
		l.untried--
		p.queues.remove(o)
		last = p.examine(o, q)
		if last == blocked {
			p.queues.push(o, q)
		}
	}
	p.stirred = p.stirred || examined > 0 && l.untried > 0
	return examined
}

// examine does the work of an object that has reached the head of q. One that is
// hopeless leaves the queues, until the stores change or the scan comes by.
func (p *Planner) examine(o *object, q queue) verdict {
	if q == condemned {
		return p.destroy(o)
	}
	v := p.survey(o)
	switch {
	case p.queueFor(v) != q:
		p.review(o)
		return hopeless
	case !p.mayWork(o, q):
		return blocked
	}
	return p.work(v, q)
}

// review brings an object's health and its entry up to date.
func (p *Planner) review(o *object) {
	if o.is(doomed) {
		p.reviewDoomed(o)
	} else if _, q := p.assess(o); q != noQueue {
		p.enqueue(o, q)
	}
}

// assess surveys an object and records its health. It returns the queue that the
// object belongs in, which is none while it must be left alone.
func (p *Planner) assess(o *object) (*survey, queue) {
	v := p.survey(o)
	if o.is(awaited) && !v.lacksData() {
		o.flags &^= awaited
	}
	q := p.queueFor(v)
	p.setHealth(o, v.health(q))
	if v.lost > 0 {
		p.dropPieces(o, func(_ piece, d *disk) bool {
			return d.gone && (v.whole() || d.store.state == Registered || d.store.forgotten)
		})
	}
	if q == noQueue && len(p.troubles) > 0 && !o.is(resting) {
		delete(p.troubles, o)
	}
	if q == noQueue || o.is(working|writing) || p.rests(o, q) {
		p.queues.remove(o)
		return v, noQueue
	}
	return v, q
}
