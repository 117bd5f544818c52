// Package class says how an object is to be kept on stores: as whole copies or
// as erasure-coded parts, and on stores with which labels.
//
// This package is implementation and may change.
package class

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The most copies, and the most parity parts, that a class may ask for.
const (
	MaxCopies = 9
	MaxParity = 9
)

// Mode says what becomes of a piece when no store with its labels can take it.
type Mode uint8

// The modes.
const (
	Standard Mode = iota // it waits for busy stores, and goes anywhere if they are full
	Strict               // it waits for busy stores, and is not made if they are full
	Loose                // it goes anywhere
)

var modeNames = []string{"standard", "strict", "loose"}

func (m Mode) String() string { return modeNames[m] }

// ParseMode reads a mode's name. No name is Standard.
func ParseMode(text string) (Mode, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	if name == "" {
		return Standard, nil
	}
	if i := slices.Index(modeNames, name); i >= 0 {
		return Mode(i), nil
	}
	return Standard, fmt.Errorf("%q is not a mode: use standard, strict or loose", text)
}

// Class is a policy. It has a slot for each piece that it asks for, and each
// slot is to be filled on a store of its own. The zero Class has no slots, and
// stands for a policy that is not known.
type Class struct {
	Mode  Mode
	width int
	slots []*term
}

// Copies returns the class of n copies on any stores.
func Copies(n int) Class {
	return Class{slots: slices.Repeat([]*term{anyStore}, n)}
}

// Slots returns how many pieces the class asks for.
func (c Class) Slots() int { return len(c.slots) }

// Width returns the number of data parts, or 0 for a class of copies.
func (c Class) Width() int { return c.width }

// Level returns how many stores an object of the class can lose.
func (c Class) Level() int { return len(c.slots) - max(c.width, 1) }

// Part returns the piece that belongs in a slot.
func (c Class) Part(slot int) Part {
	if c.width == 0 {
		return Copy
	}
	return PartOf(c.width, slot)
}

// Allows reports whether a store with these labels suits a slot.
func (c Class) Allows(slot int, labels Labels) bool { return c.slots[slot].matches(labels) }

// Labelled reports whether any slot asks for labels.
func (c Class) Labelled() bool {
	return slices.ContainsFunc(c.slots, func(t *term) bool { return t != anyStore })
}

// AsCopies returns the class of copies that stands in for c where there are too
// few stores to encode. It has the same level, and uses the stores of both data
// and parity.
func (c Class) AsCopies() Class {
	if c.width == 0 {
		return c
	}
	either := join(or, []*term{c.slots[0], c.slots[c.width]})
	return Class{Mode: c.Mode, slots: slices.Repeat([]*term{either}, c.Level()+1)}
}

// String returns the expression in its canonical form, without the mode.
func (c Class) String() string {
	switch {
	case c.width > 0:
		return c.codedString()
	case !c.Labelled():
		return strconv.Itoa(len(c.slots))
	}
	var runs []string
	for rest := c.slots; len(rest) > 0; {
		text, n := rest[0].String(), 1
		for n < len(rest) && rest[n].String() == text {
			n++
		}
		if n > 1 {
			text = strconv.Itoa(n) + text
		}
		runs, rest = append(runs, text), rest[n:]
	}
	return strings.Join(runs, ",")
}

func (c Class) codedString() string {
	text := fmt.Sprintf("@%d+%d", c.width, c.Level())
	data, parity := c.slots[0].String(), c.slots[c.width].String()
	switch {
	case data != parity:
		return text + "," + data + "," + parity
	case c.Labelled():
		return text + "," + data
	}
	return text
}
