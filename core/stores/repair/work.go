package repair

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/stores/class"
)

// labelPatience is how many failures in a row make the stores that have the right
// labels count as full.
const labelPatience = 3

// work orders the next step that brings an object nearer its class.
func (p *Planner) work(v *survey, q queue) verdict {
	if v.whole() {
		if len(v.valid)+len(v.invalid) > v.filled {
			return p.trim(v, q)
		}
		return p.fill(v, q)
	}
	coded := v.goal.Width() > 0
	// One copy helps at once, where new parts help only when there are enough of them.
	if coded && q.urgent() && !v.readable(v.goal.Width()) {
		if result := p.addCopy(v, q); result != hopeless {
			return result
		}
	}
	result := p.fill(v, q)
	if coded && result == hopeless && v.regularLevel < v.class.Level() {
		return p.addCopy(v, q)
	}
	return result
}

// addCopy gives redundancy to an object that cannot have it from parts for now.
func (p *Planner) addCopy(v *survey, q queue) verdict {
	defer v.seat(v.goal)
	v.seat(&v.object.dir.asCopies)
	if v.whole() {
		return hopeless
	}
	return p.fill(v, q)
}

// wish is a new piece that would improve the seating.
type wish struct {
	part    class.Part
	slots   uint32 // its store must suit one of these
	fit     fit    // at least so well
	vacancy bool   // it fills a slot, and so is worth having on any store
	crowd   int    // unless 0, its host must have fewer of the object's pieces than this
}

func (v *survey) grants(w wish, s *store) bool {
	for slot := range v.seats {
		if w.slots&(1<<slot) != 0 && fitOf(v.goal, slot, s) >= w.fit {
			return true
		}
	}
	return false
}

// fill orders the first of an object's wishes that some store can grant.
func (p *Planner) fill(v *survey, q queue) verdict {
	mode := v.goal.Mode
	failing := v.trouble != nil && v.trouble.failures >= labelPatience
	for _, w := range v.wishes() {
		if failing && w.vacancy && mode != class.Strict {
			w.fit = unfit
		}
		result := p.send(v, q, w)
		giveUp := result == hopeless && mode != class.Strict || result == blocked && mode == class.Loose
		if giveUp && w.vacancy && v.goal.Labelled() {
			w.fit = unfit
			result = max(result, p.send(v, q, w))
		}
		if result != hopeless {
			return result
		}
	}
	return hopeless
}

// improvable reports whether some store could grant one of an object's wishes.
func (p *Planner) improvable(v *survey) bool {
	return slices.ContainsFunc(v.wishes(), func(w wish) bool {
		return slices.ContainsFunc(p.stores, func(s *store) bool { return v.eligible(w, s) })
	})
}

// wishes lists what an object lacks, the most useful first.
func (v *survey) wishes() []wish {
	v.wished = v.wished[:0]
	var needy uint32
	for slot, i := range v.seats {
		if i == vacant || !v.goal.Allows(slot, v.valid[i].store.labels) {
			needy |= 1 << slot
		}
	}
	if v.goal.Width() > 0 {
		v.wishForParts(needy)
	} else if needy != 0 {
		// Copies can change seats, so a new one for a slot whose store could move on will do too.
		for last := uint32(0); last != needy; {
			last, needy = needy, needy|v.inTheWay(needy)
		}
		v.wished = append(v.wished, wish{part: class.Copy, slots: needy, fit: fits, vacancy: !v.whole()})
	}
	v.wishForRoom()
	return v.wished
}

func (v *survey) wishForParts(needy uint32) {
	add := func(least fit, wanted func(slot int) bool) {
		for slot, i := range v.seats {
			if wanted(slot) {
				v.wished = append(v.wished, wish{part: v.goal.Part(slot), slots: 1 << slot, fit: least, vacancy: i == vacant})
			}
		}
	}
	inTheWay := v.inTheWay(needy) &^ needy
	add(fits, func(slot int) bool { return !v.has(v.goal.Part(slot)) })
	add(fits, func(slot int) bool { return v.has(v.goal.Part(slot)) && v.seats[slot] == vacant })
	add(fits, func(slot int) bool { return needy&(1<<slot) != 0 && v.seats[slot] != vacant })
	add(fitsAlone, func(slot int) bool {
		return inTheWay&(1<<slot) != 0 && fitOf(v.goal, slot, v.valid[v.seats[slot]].store) < fitsAlone
	})
}

// inTheWay returns the slots that are filled on a store which would suit one of
// the needy ones.
func (v *survey) inTheWay(needy uint32) (slots uint32) {
	for slot, i := range v.seats {
		if i != vacant && v.grants(wish{slots: needy, fit: fits}, v.valid[i].store) {
			slots |= 1 << slot
		}
	}
	return slots
}
