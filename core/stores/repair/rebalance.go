package repair

import (
	"cmp"
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
)

// wideGap is the multiple of the acceptable difference above which a gap is wide.
const wideGap = 1.5

// balance is what keeps the stores evenly filled.
type balance struct {
	turn     float64 // that of the last store to be given a new object
	lastMove env.Instant

	ranked   bool     // whether what follows is current
	emptiest []*store // those that could take a move, in order
	someFull bool
}

func (p *Planner) rankByUsage() {
	b := &p.balance
	b.ranked, b.emptiest, b.someFull = true, b.emptiest[:0], false
	for _, s := range p.stores {
		b.someFull = b.someFull || s.total > 0 && !s.roomy
		if s.takes() && !s.restricted(p.now) && p.now >= s.shunnedUntil && (p.canWrite(s, NarrowGap) || p.canWrite(s, WideGap)) {
			b.emptiest = append(b.emptiest, s)
		}
	}
	slices.SortStableFunc(b.emptiest, func(s, t *store) int { return cmp.Compare(s.usage(), t.usage()) })
}

// move is a piece that could go to an emptier store.
type move struct {
	from held
	to   *store
	gap  float64 // in percentage points
}

// rebalance copies one piece of a healthy object across the widest gap that has
// room. The surplus that this makes is deleted like any other.
func (p *Planner) rebalance(v *survey) {
	if p.pause != 0 || v.object.is(resting) || !v.whole() || v.filled == 0 {
		return
	}
	if !p.balance.ranked {
		p.rankByUsage()
	}
	if p.queues.total() > p.queues.lines[surplus].len && !p.balance.someFull {
		return
	}
	var best move
	for slot := range v.seats {
		if m := p.widestMove(v, slot, best.gap); m.to != nil {
			best = m
		}
	}
	if best.to == nil {
		return
	}
	part, at := best.from.part, p.positionFor(best.gap)
	target := held{best.to.diskFor(part.Bytes(v.object.size)), part}
	j := p.transfer(v.object, mislabelled, at, target, p.sources(v, part, at, best.to))
	j.relief = best.from.store
	j.relief.leaving += j.bytes
	p.balance.lastMove, p.balance.ranked = p.now, false
}

// widestMove returns the best move for a slot's piece, if its gap is over least.
func (p *Planner) widestMove(v *survey, slot int, least float64) move {
	from := v.valid[v.seats[slot]]
	bytes := float64(from.part.Bytes(v.object.size))
	for _, to := range p.balance.emptiest {
		gap := 100 * (from.store.usage() - to.usage())
		// A move that left its source the emptier of the two would invite one back.
		out, in := 100*bytes/float64(from.store.total), 100*bytes/float64(to.total)
		if gap <= max(least, out) || bytes == 0 || p.tooSoon(gap) {
			break
		}
		at := p.positionFor(gap)
		if gap >= out+in && p.canWrite(to, at) && p.canRead(from.store, at) && v.keepsSpread(from.store, to) &&
			v.eligible(wish{part: from.part, slots: 1 << slot, fit: fitOf(v.goal, slot, from.store)}, to) {
			return move{from, to, gap}
		}
	}
	return move{}
}

func (p *Planner) tooSoon(gap float64) bool {
	return gap <= p.settings.AcceptableDifference && p.now.Sub(p.balance.lastMove).Seconds()*gap <= 1
}

func (p *Planner) positionFor(gap float64) Position {
	if gap > wideGap*p.settings.AcceptableDifference {
		return WideGap
	}
	return NarrowGap
}
