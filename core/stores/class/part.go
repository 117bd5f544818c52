package class

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// Widths are the numbers of data parts that an object can be cut into.
var Widths = [...]int{4, 8}

// Part says what a piece of an object is: a whole copy, or one of its parts.
type Part uint16

// Copy is the whole object.
const Copy Part = 0

// PartOf returns a part. Those with an index below the width hold data, and the
// rest parity.
func PartOf(width, index int) Part { return Part(width<<8 | index) }

// Width returns how many parts rebuild the object, or 0 for a copy.
func (p Part) Width() int { return int(p >> 8) }

// Index returns the part's number, from 0.
func (p Part) Index() int { return int(p & 0xff) }

// Valid reports whether some class has such a piece.
func (p Part) Valid() bool {
	return p == Copy || slices.Contains(Widths[:], p.Width()) && p.Index() < p.Width()+MaxParity
}

// Bytes returns the size of this piece of an object of the given size.
func (p Part) Bytes(size int64) int64 {
	width := int64(max(p.Width(), 1))
	return (size + width - 1) / width
}

func (p Part) String() string {
	if p == Copy {
		return "copy"
	}
	return strconv.Itoa(p.Width()) + "." + strconv.Itoa(p.Index())
}

// ParsePart reads exactly what String writes.
func ParsePart(text string) (Part, error) {
	w, i, _ := strings.Cut(text, ".")
	width, _ := strconv.Atoi(w)
	index, _ := strconv.Atoi(i)
	if p := PartOf(width, index); p.Valid() && p.String() == text {
		return p, nil
	}
	return Copy, fmt.Errorf(`%q is not a piece: expected "copy", or a width and an index such as "4.5"`, text)
}

// Piece is a copy or a part on a store.
type Piece struct {
	Store uint64
	Part  Part
}

// Level returns the redundancy level of an object with these valid pieces: how
// many stores it can lose. It is -1 if the object cannot be read.
func Level(pieces []Piece) int {
	_, holders := spread(pieces, 0)
	level := holders - 1
	for _, width := range Widths {
		parts, holders := spread(pieces, width)
		level = max(level, min(parts, holders)-width)
	}
	return level
}

// spread counts the distinct pieces of one width, and the stores that hold them.
func spread(pieces []Piece, width int) (distinct, holders int) {
	var seen uint32
	for i, p := range pieces {
		if p.Part.Width() != width {
			continue
		}
		seen |= 1 << p.Part.Index()
		if !slices.ContainsFunc(pieces[:i], func(q Piece) bool { return q.Store == p.Store && q.Part.Width() == width }) {
			holders++
		}
	}
	return bits.OnesCount32(seen), holders
}
