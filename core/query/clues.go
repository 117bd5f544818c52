package query

import (
	"bytes"
	"slices"
)

// maxClues bounds how often a block is gone through before the pattern is run on its events.
const maxClues = 32

// clues are texts of which every match has one. To look for them is many times as fast as to run the pattern.
type clues struct {
	texts  [][]byte
	folded bool // They are in lower case, and are looked for in any.
	proof  bool // An event that has one matches.
}

func cluesOf(a analysis) (c clues) {
	n := a.needs()
	if n == nil {
		return c
	}
	literals := n.clues()
	if len(literals) > maxClues {
		return c
	}
	c.folded = slices.ContainsFunc(literals, func(l Literal) bool { return l.folds })
	c.proof = a.spellings != nil && !a.asserts && !(c.folded && slices.ContainsFunc(literals, func(l Literal) bool { return l.cased }))
	for _, l := range literals {
		text := slices.Clone(l.Text)
		for i := 0; i < len(text) && c.folded; i++ {
			text[i] = lower(text[i])
		}
		if !slices.ContainsFunc(c.texts, func(other []byte) bool { return bytes.Equal(other, text) }) {
			c.texts = append(c.texts, text)
		}
	}
	return c
}

// apply reports whether the clues say anything of a text.
func (c *clues) apply(text []byte) bool {
	return c.texts != nil && (!c.folded || !bytes.Contains(text, []byte("\u017f")) && !bytes.Contains(text, []byte("\u212a")))
}

// mark notes which of some payloads, which lie end to end, have a clue. It tells spend of its comparisons, and stops if that says so.
func (c *clues) mark(marks []bool, data []byte, lengths []uint32, spend func(steps int) bool) {
	seen := c.sample(data)
	for _, clue := range c.texts {
		f := c.finderOf(clue, &seen)
		row, end := -1, 0 // of the payload that has the last find
		for at := f.candidate(data, 0); at >= 0; at = f.candidate(data, at) {
			same := c.common(data[at:], clue)
			if !spend(same) {
				return
			}
			for ; same == len(clue) && end <= at; end += int(lengths[row]) {
				row++
			}
			if same == len(clue) && at+same <= end {
				marks[row], at = true, end
			} else {
				at++
			}
		}
	}
}

// common returns for how many bytes a text begins as a clue does.
func (c *clues) common(text, clue []byte) int {
	for i, want := range clue {
		if text[i] != want && (!c.folded || lower(text[i]) != want) {
			return i
		}
	}
	return len(clue)
}

func lower(b byte) byte {
	if b-'A' < 26 {
		return b + 'a' - 'A'
	}
	return b
}

// census counts each byte value in some of a text.
type census [256]uint16

func (c *clues) sample(text []byte) (seen census) {
	const stride, most = 127, 512
	for i := 0; i < min(len(text), most*stride); i += stride {
		seen[text[i]|c.ignored()]++
	}
	return seen
}

// ignored is the bit in which a letter's cases differ, if they count alike.
func (c *clues) ignored() byte {
	if c.folded {
		return 'a' - 'A'
	}
	return 0
}

// finder looks for two of a clue's bytes, at their distance. In logs that is many times as fast as bytes.Index, which goes by the first.
type finder struct {
	length, i, j  int // i is not after j.
	a, b, ignored byte
}

// finderOf takes the rarest byte, and the rarest that is not its neighbour, since neighbours often come together.
func (c *clues) finderOf(clue []byte, seen *census) finder {
	rarest := func(apartFrom int) (at int) {
		least := 1 << 16
		for i, b := range clue {
			if n := int(seen[b|c.ignored()]); n < least && max(i-apartFrom, apartFrom-i) > 1 {
				at, least = i, n
			}
		}
		return at
	}
	i := rarest(-2)
	j := rarest(i)
	i, j = min(i, j), max(i, j)
	return finder{len(clue), i, j, clue[i] | c.ignored(), clue[j] | c.ignored(), c.ignored()}
}

// candidate returns the first place from a given one at which the clue may begin, or -1.
func (f *finder) candidate(text []byte, at int) int {
	for places := len(text) - f.length + 1; at < places; at++ {
		at += skipPairless(text[at+f.i:], text[at+f.j:places+f.j], f.a, f.b, f.ignored)
		if at < places && text[at+f.i]|f.ignored == f.a && text[at+f.j]|f.ignored == f.b {
			return at
		}
	}
	return -1
}
