package repair

import (
	"cmp"
	"slices"
)

const (
	passesPerCheck = 16
	deleteStep     = 1.5
)

// deleteCap is how many deletions a store may have at once. It rises while they
// pile up, and falls back afterwards.
type deleteCap struct {
	limit, soft, hard float64
	issued, refused   int // since the last check
	backlog           int // at the last check
}

func (c *deleteCap) bound(soft, hard int) {
	c.soft, c.hard = float64(soft), float64(hard)
	c.limit = min(max(c.limit, c.soft), c.hard)
}

func (c *deleteCap) admit(s *store) bool {
	if s.deletes >= int(c.limit) {
		c.refused++
		return false
	}
	c.issued++
	return true
}

func (c *deleteCap) check() {
	backlog := c.issued + c.refused
	switch {
	case c.refused > c.issued && backlog > c.backlog:
		c.limit = min(c.limit*deleteStep, c.hard)
	case backlog < c.backlog:
		c.limit = max(c.limit/deleteStep, c.soft)
	}
	c.issued, c.refused, c.backlog = 0, 0, backlog
}

// trim deletes a piece that a whole object does not need: an invalid one, or else
// the fullest store's.
func (p *Planner) trim(v *survey, q queue) verdict {
	spare := slices.Clone(v.invalid)
	for i, h := range v.valid {
		if !slices.Contains(v.seats, i) {
			spare = append(spare, h)
		}
	}
	valid := func(h held) bool { return !slices.Contains(v.invalid, h) }
	victim := slices.MinFunc(spare, func(a, b held) int {
		return cmp.Or(
			v.trouble.blame(a.store)-v.trouble.blame(b.store),
			one(valid(a))-one(valid(b)),
			cmp.Compare(b.store.usage(), a.store.usage()),
		)
	})
	if !v.safeWithout(victim) {
		return blocked
	}
	return p.remove(v.object, q, victim, valid(victim))
}

// safeWithout is the last word on a deletion, and owes nothing to the seating:
// what stays on regular disks of registered stores must have the class's level.
func (v *survey) safeWithout(victim held) bool {
	stays := func(h held) bool { return h != victim && !h.Marked && h.store.state == Registered }
	return v.levelOf(stays) >= v.class.Level()
}

func (p *Planner) reviewDoomed(o *object) {
	p.dropPieces(o, func(_ piece, d *disk) bool { return d.gone })
	if len(o.pieces) == 0 && !o.is(working) {
		p.forget(o)
		return
	}
	p.setHealth(o, isDoomed)
	idle := !o.is(resting) && slices.ContainsFunc(o.pieces, func(c piece) bool { return !c.deleting })
	if o.queue != condemned || !idle {
		p.queues.remove(o)
	}
	if idle {
		p.enqueue(o, condemned)
	}
}

// destroy deletes as many of a doomed object's pieces as the cap allows.
func (p *Planner) destroy(o *object) verdict {
	result := underWay
	for _, c := range o.pieces {
		if d := p.disks.slots[c.disk]; !d.gone && !c.deleting {
			result = min(result, p.remove(o, condemned, held{d, c.part}, c.valid))
		}
	}
	return result
}
