package repair

import (
	"math"
	"slices"

	"github.com/tidemark-log/tidemark/core/stores/class"
)

// fit is how well a store's labels suit a slot.
type fit uint8

const (
	unfit fit = iota
	fits
	fitsAlone // it suits data and not parity, or the reverse, so the other kind loses nothing by it
)

func fitOf(c *class.Class, slot int, s *store) fit {
	if !c.Allows(slot, s.labels) {
		return unfit
	}
	other := 0
	if slot < c.Width() {
		other = c.Width()
	}
	if c.Width() > 0 && !c.Allows(other, s.labels) {
		return fitsAlone
	}
	return fits
}

// seat decides which pieces fill the goal's slots, each on a regular disk of a
// store of its own. The rest are surplus. It finds the best seating, and every
// transfer makes a better one possible, so repair never undoes its own work.
func (v *survey) seat(goal *class.Class) {
	v.goal = goal
	if !v.seatAsTheyCome() {
		v.seatBest()
	}
	v.filled, v.fitting = 0, 0
	for slot, i := range v.seats {
		if i != vacant {
			v.filled++
			v.fitting += one(goal.Allows(slot, v.valid[i].store.labels))
		}
	}
}

func (v *survey) clearSeats() {
	v.seats = v.seats[:0]
	for range v.goal.Slots() {
		v.seats = append(v.seats, vacant)
	}
}

func (v *survey) seatable(h held) bool {
	return !h.Marked && h.part.Width() == v.goal.Width() && h.part.Index() < v.goal.Slots()
}

// seatAsTheyCome is the usual case, where no two pieces compete for a slot or a
// store. It reports whether that was so.
func (v *survey) seatAsTheyCome() bool {
	v.clearSeats()
	for i, h := range v.valid {
		if !v.seatable(h) {
			continue
		}
		slot := h.part.Index()
		for h.part == class.Copy && slot < len(v.seats) && (v.seats[slot] != vacant || !v.goal.Allows(slot, h.store.labels)) {
			slot++
		}
		if slot == len(v.seats) || v.seats[slot] != vacant || v.seated(h.store) {
			return false
		}
		v.seats[slot] = i
	}
	return true
}

func (v *survey) seated(s *store) bool {
	return slices.ContainsFunc(v.seats, func(i int) bool { return i != vacant && v.valid[i].store == s })
}

func (v *survey) seatBest() {
	var stores []*store
	for _, h := range v.valid {
		if v.seatable(h) && !slices.Contains(stores, h.store) {
			stores = append(stores, h.store)
		}
	}
	slots := v.goal.Slots()
	columns := max(len(stores), slots)
	worth, piece := make([]int64, slots*columns), make([]int, slots*columns)
	for i, h := range v.valid {
		for slot := range slots {
			if v.seatable(h) && h.part == v.goal.Part(slot) {
				cell := slot*columns + slices.Index(stores, h.store)
				worth[cell], piece[cell] = v.worth(slot, h.store, onHostOf(h.store, stores)), i
			}
		}
	}
	v.clearSeats()
	for column, slot := range assign(worth, slots, columns) {
		if slot != vacant && worth[slot*columns+column] > 0 {
			v.seats[slot] = piece[slot*columns+column]
		}
	}
}

// worth ranks seatings: by slots filled, then by labels, then by keeping the pieces on the
// hosts that have fewest, then by keeping what a store has failed to delete, then by keeping
// the emptier stores' pieces. Each field has five bits of room above it for the sum over all slots.
func (v *survey) worth(slot int, s *store, onHost int) int64 {
	f := fitOf(v.goal, slot, s)
	emptiness := int64((1 - min(max(s.usage(), 0), 1)) * (1 << 25))
	solitude := int64(16 - min(onHost, 16))
	return 1<<57 | int64(one(f >= fits))<<52 | int64(one(f == fitsAlone))<<47 | solitude<<38 | int64(min(v.trouble.blame(s), 7))<<30 | emptiness
}

// assign gives each row of a matrix a column of its own, for the greatest total
// worth, and returns each column's row or vacant. It is the Hungarian method, and
// needs no fewer columns than rows.
func assign(worth []int64, rows, columns int) []int {
	start := columns // a spare column, where the search for each row begins
	rowOf, from := slices.Repeat([]int{vacant}, columns+1), make([]int, columns+1)
	rowPrice, columnPrice := make([]int64, rows), make([]int64, columns+1)
	slack, reached := make([]int64, columns+1), make([]bool, columns+1)
	for row := range rows {
		for c := range slack {
			slack[c], reached[c] = math.MaxInt64, false
		}
		at := start
		for rowOf[at] = row; rowOf[at] != vacant; {
			reached[at] = true
			r, next := rowOf[at], vacant
			for c := range columns {
				if reached[c] {
					continue
				}
				if cost := -worth[r*columns+c] - rowPrice[r] - columnPrice[c]; cost < slack[c] {
					slack[c], from[c] = cost, at
				}
				if next == vacant || slack[c] < slack[next] {
					next = c
				}
			}
			step := slack[next]
			for c := range slack {
				if reached[c] {
					rowPrice[rowOf[c]] += step
					columnPrice[c] -= step
				} else {
					slack[c] -= step
				}
			}
			at = next
		}
		for ; at != start; at = from[at] {
			rowOf[at] = rowOf[from[at]]
		}
	}
	return rowOf[:columns]
}
