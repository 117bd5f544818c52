package repair

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/stores/class"
)

// writeTime is how long a new object is left to its writer.
const writeTime = 150 * time.Second

// Target is where a writer is to put one piece of a new object.
type Target struct {
	Store uint64
	Disk  int
	Part  class.Part
}

// write is an object that is being published.
type write struct {
	object  *object
	until   env.Instant
	pending []held
	fresh   bool // no store has ever reported the object
}

// Place chooses the stores for a new object, and returns the level that they give
// it, which is its class's. Those to avoid are used only if no others will do. It
// may be called again for the same path, and works in a pause.
//
// Repair leaves the object alone until every target has reported it, or for
// 150 s. If no piece has come by then, it is forgotten.
func (p *Planner) Place(now env.Instant, path string, avoid []uint64) (targets []Target, level int, err error) {
	p.advance(now)
	dirPath, _ := split(path)
	c, o := p.classOf(dirPath), p.lookup(path)
	switch {
	case c.Slots() == 0:
		return nil, 0, fmt.Errorf("the class of %q is not known yet", path)
	case o != nil && o.is(doomed):
		return nil, 0, fmt.Errorf("%q is being deleted", path)
	}
	layout, chosen, err := p.choose(c, avoid)
	if err != nil {
		return nil, 0, err
	}
	w := &write{until: p.now.Add(writeTime), fresh: o == nil || o.is(writing) && p.writes[o].fresh}
	if o == nil {
		o = p.create(path)
	}
	p.endWrite(o)
	for slot, s := range chosen {
		h := held{s.diskFor(0), layout.Part(slot)}
		w.pending = append(w.pending, h)
		targets = append(targets, Target{s.id, h.index, h.part})
		s.placed++
		p.balance.turn = s.turn
		s.turn += 1 / float64(s.total)
		s.lateness = p.fraction() / float64(s.total)
	}
	w.object, p.writes[o], p.expiring = o, w, append(p.expiring, w)
	o.flags |= writing
	p.review(o)
	return targets, c.Level(), nil
}

// choose returns the format of a new object, and a store for each of its slots.
func (p *Planner) choose(c class.Class, avoid []uint64) (layout class.Class, chosen []*store, err error) {
	layouts := []class.Class{c.AsCopies()}
	if c.Width() > 0 && p.roomy >= c.Slots()+c.Level() {
		layouts = []class.Class{c, c.AsCopies()}
	}
	tiers := p.tiers(c.Mode, avoid)
	for _, usable := range [][][]*store{tiers[:2], tiers[:]} {
		for _, layout := range layouts {
			if chosen := seatStores(layout, usable); !slices.Contains(chosen, nil) {
				return layout, chosen, nil
			}
		}
	}
	if need := c.Level() + 1; p.roomy < need {
		return c, nil, fmt.Errorf("class %s needs %d stores with free space, and has %d of the %d that are known: start or add stores, or lower the class",
			c, need, p.roomy, len(p.stores))
	}
	return c, nil, fmt.Errorf("class %s is strict, and too few of the %d stores with free space have its labels: label more stores, or change the mode", c, p.roomy)
}

// tiers sorts the stores that have space by whose turn it is. A later tier is
// used only when labels have been given up in the earlier ones: the last two are
// to be avoided, and the odd ones are too busy for a loose class to wait for.
func (p *Planner) tiers(mode class.Mode, avoid []uint64) (tiers [4][]*store) {
	busy := func(s *store) int { return one(s.restricted(p.now) || s.state != Registered) }
	stores := slices.DeleteFunc(slices.Clone(p.stores), func(s *store) bool { return !s.roomy })
	slices.SortStableFunc(stores, func(s, t *store) int {
		return cmp.Or(busy(s)-busy(t), s.placed-t.placed, cmp.Compare(s.turn+s.lateness, t.turn+t.lateness))
	})
	for _, s := range stores {
		tier := 2*one(slices.Contains(avoid, s.id)) + one(mode == class.Loose)*busy(s)
		tiers[tier] = append(tiers[tier], s)
	}
	return tiers
}

// seatStores fills as many slots as it can. It takes the earliest store on the hosts that have fewest.
func seatStores(c class.Class, tiers [][]*store) []*store {
	chosen := make([]*store, c.Slots())
	takeFrom := func(candidates *[]*store) *store {
		i := leastCrowded(*candidates, chosen)
		s := (*candidates)[i]
		*candidates = slices.Delete(*candidates, i, i+1)
		return s
	}
	for _, tier := range tiers {
		var unsuited []*store
		for left := slices.Clone(tier); len(left) > 0 && slices.Contains(chosen, nil); {
			if s := takeFrom(&left); !seatStore(c, chosen, s, new(uint32)) {
				unsuited = append(unsuited, s)
			}
		}
		for slot, s := range chosen {
			if s == nil && len(unsuited) > 0 && c.Mode != class.Strict {
				chosen[slot] = takeFrom(&unsuited)
			}
		}
	}
	return chosen
}

// seatStore finds a slot that a store suits, moving others on if it must.
func seatStore(c class.Class, chosen []*store, s *store, tried *uint32) bool {
	for slot := range chosen {
		if chosen[slot] == nil && c.Allows(slot, s.labels) {
			chosen[slot] = s
			return true
		}
	}
	for slot := range chosen {
		if *tried&(1<<slot) == 0 && c.Allows(slot, s.labels) {
			*tried |= 1 << slot
			if seatStore(c, chosen, chosen[slot], tried) {
				chosen[slot] = s
				return true
			}
		}
	}
	return false
}

// landed notes that a store has reported a piece of an object being written.
func (p *Planner) landed(o *object, s *store, part class.Part) {
	w := p.writes[o]
	w.fresh = false
	if i := slices.IndexFunc(w.pending, func(h held) bool { return h.store == s && h.part == part }); i >= 0 {
		s.placed--
		w.pending = slices.Delete(w.pending, i, i+1)
		if len(w.pending) == 0 {
			p.endWrite(o)
		}
	}
}

func (p *Planner) endWrite(o *object) {
	if w := p.writes[o]; w != nil {
		for _, h := range w.pending {
			h.store.placed--
		}
		w.object, w.pending = nil, nil
		o.flags &^= writing
		delete(p.writes, o)
	}
}

func (p *Planner) expireWrites() {
	for ; len(p.expiring) > 0; p.expiring = p.expiring[1:] {
		w := p.expiring[0]
		o := w.object
		if o == nil {
			continue
		}
		if p.now < w.until {
			return
		}
		p.endWrite(o)
		if w.fresh {
			p.forget(o)
		} else {
			p.review(o)
		}
	}
}
