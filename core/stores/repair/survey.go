package repair

import (
	"math/bits"

	"github.com/tidemark-log/tidemark/core/stores/class"
)

// held is a piece on a connected store that is not being deleted.
type held struct {
	*disk
	part class.Part
}

func (h held) piece() class.Piece { return class.Piece{Store: h.store.id, Part: h.part} }

// survey is an object's pieces set against its class. The planner has one, which
// holds until the next object is surveyed.
type survey struct {
	object  *object
	trouble *trouble
	class   *class.Class
	goal    *class.Class // the class, or copies if there are too few stores for it

	valid, invalid []held
	lost           int       // pieces on disks that are gone
	present        [3]uint32 // the valid pieces' indexes, by format
	level          int       // of the valid pieces
	regularLevel   int       // of those on regular disks

	seats           []int // for each slot of the goal, an index into valid or vacant
	filled, fitting int   // how many seats are taken, and how many of those have their labels

	pieces []class.Piece // scratch
	wished []wish        // scratch
}

const vacant = -1

// format numbers the copies 0, and the widths 1 and 2.
func format(width int) int { return width / 4 }

func (p *Planner) survey(o *object) *survey {
	v := &p.view
	v.object, v.class, v.trouble = o, &o.dir.class, p.troubles[o]
	v.valid, v.invalid, v.lost, v.present = v.valid[:0], v.invalid[:0], 0, [3]uint32{}
	marked := false
	for _, c := range o.pieces {
		switch d := p.disks.slots[c.disk]; {
		case d.gone:
			v.lost++
		case c.deleting:
		case c.valid:
			v.valid = append(v.valid, held{d, c.part})
			v.present[format(c.part.Width())] |= 1 << c.part.Index()
			marked = marked || d.Marked
		default:
			v.invalid = append(v.invalid, held{d, c.part})
		}
	}
	v.level = v.levelOf(func(held) bool { return true })
	v.regularLevel = v.level
	if marked {
		v.regularLevel = v.levelOf(func(h held) bool { return !h.Marked })
	}
	v.seat(p.goalFor(v))
	return v
}

func (v *survey) levelOf(counts func(held) bool) int {
	v.pieces = v.pieces[:0]
	for _, h := range v.valid {
		if counts(h) {
			v.pieces = append(v.pieces, h.piece())
		}
	}
	return class.Level(v.pieces)
}

// goalFor chooses between parts and copies. Between the number of stores that
// parts need and the number that encoding does, an object keeps the format that it
// has, so a store that comes and goes converts nothing to and fro.
func (p *Planner) goalFor(v *survey) *class.Class {
	c := v.class
	if c.Width() == 0 || p.roomy >= c.Slots()+c.Level() {
		return c
	}
	// A full store takes nothing new, but still does for the part that it has.
	onFull := v.holders(func(h held) bool { return !h.Marked && !h.store.roomy && h.part.Width() == c.Width() })
	if v.readable(c.Width()) && p.roomy+onFull >= c.Slots() {
		return c
	}
	return &v.object.dir.asCopies
}

// holders counts the stores that have a valid piece of some kind.
func (v *survey) holders(kind func(held) bool) (n int) {
	for i, h := range v.valid {
		first := kind(h)
		for _, earlier := range v.valid[:i] {
			first = first && (earlier.store != h.store || !kind(earlier))
		}
		n += one(first)
	}
	return n
}

// readable reports whether the object can be read from one format alone.
func (v *survey) readable(width int) bool {
	return bits.OnesCount32(v.present[format(width)]) >= max(width, 1)
}

func (v *survey) has(part class.Part) bool {
	return v.present[format(part.Width())]&(1<<part.Index()) != 0
}

// lacksData reports whether the object can be read, but only by decoding parity.
func (v *survey) lacksData() bool {
	for _, width := range class.Widths {
		if data := uint32(1)<<width - 1; v.present[format(width)]&data == data {
			return false
		}
	}
	return !v.readable(0) && !v.missing()
}

// missing reports whether the object cannot be read. Enough parts on too few
// stores have a level below 0 and yet can, so they are spread and not given up.
func (v *survey) missing() bool { return !v.readable(0) && !v.readable(4) && !v.readable(8) }

// whole reports whether every slot of the goal is filled on a regular disk.
func (v *survey) whole() bool { return v.filled == len(v.seats) }

// queueFor returns the first queue whose description fits the object.
func (p *Planner) queueFor(v *survey) queue {
	q := v.need()
	if q == mislabelled && !p.improvable(v) {
		return noQueue
	}
	if q != noQueue && p.settings.OneQueue {
		return lastOfMany
	}
	return q
}

func (v *survey) need() queue {
	want := v.class.Level()
	atRisk := v.level <= 0 || !v.readable(0) && !v.readable(v.class.Width())
	draining := v.regularLevel < want && v.regularLevel < v.level
	formats := one(v.present[0] != 0) + one(v.present[1] != 0) + one(v.present[2] != 0)
	switch {
	case v.missing() || v.class.Slots() == 0:
		return noQueue
	case v.object.is(awaited) && v.lacksData():
		return clientWaits
	case atRisk && want >= 2:
		return lastOfMany
	case atRisk && want == 1:
		return lastOfTwo
	case draining && v.regularLevel <= 0:
		return lastOnRegular
	case draining && v.level >= want:
		return restOnMarked
	case formats > 1:
		return converting
	case v.regularLevel < want || !v.readable(v.goal.Width()) || v.lacksData():
		return undergoal
	case !v.whole() || len(v.valid)+len(v.invalid) > v.filled:
		return surplus
	case v.fitting < v.filled || v.crowded():
		return mislabelled
	}
	return noQueue
}
