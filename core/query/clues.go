package query

import (
	"bytes"
	"encoding/binary"
	"slices"
)

const (
	// maxClues bounds how often a block is gone through before the pattern is run on its events.
	maxClues = 32
	// maxFoldedBytes bounds the copy that is made of a block to search it in any case.
	maxFoldedBytes = 1 << 20
)

// clues are texts of which every match has one. To look for them is about a hundred times as fast as to run the pattern.
type clues struct {
	texts  [][]byte
	folded bool // They are in lower case, and are looked for in any.
	proof  bool // An event that has one matches.
}

func cluesOf(a analysis) (c clues) {
	n := a.needs()
	if n == nil || len(n.clues()) > maxClues {
		return c
	}
	literals := n.clues()
	c.folded = slices.ContainsFunc(literals, func(l Literal) bool { return l.folds })
	c.proof = a.spellings != nil && !a.asserts && !(c.folded && slices.ContainsFunc(literals, func(l Literal) bool { return l.cased }))
	for _, l := range literals {
		text := l.Text
		if c.folded {
			text = lower(nil, text)
		}
		if !slices.ContainsFunc(c.texts, func(other []byte) bool { return bytes.Equal(other, text) }) {
			c.texts = append(c.texts, text)
		}
	}
	return c
}

// apply reports whether the clues say anything of a text.
func (c *clues) apply(text []byte) bool {
	return c.texts != nil && (!c.folded || len(text) <= maxFoldedBytes && !bytes.Contains(text, []byte("\u017f")) && !bytes.Contains(text, []byte("\u212a")))
}

// mark notes which of some payloads, which lie end to end, have a clue.
func (c *clues) mark(marks []bool, data []byte, lengths []uint32) {
	for _, clue := range c.texts {
		row, end := -1, 0 // of the payload that has the last find
		for at := 0; ; {
			i := bytes.Index(data[at:], clue)
			if i < 0 {
				break
			}
			for at += i; end <= at; end += int(lengths[row]) {
				row++
			}
			if at+len(clue) <= end {
				marks[row], at = true, end
			} else {
				at++
			}
		}
	}
}

// lower copies text into buf with its ASCII letters in lower case, eight at a time.
func lower(buf, text []byte) []byte {
	const ones = 0x0101010101010101
	buf = slices.Grow(buf[:0], len(text))[:len(text)]
	i := 0
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i:])
		low := word & (0x7f * ones)
		upper := (low + (0x80-'A')*ones) &^ (low + (0x7f-'Z')*ones) &^ word & (0x80 * ones)
		binary.LittleEndian.PutUint64(buf[i:], word|upper>>2)
	}
	for ; i < len(text); i++ {
		buf[i] = text[i]
		if 'A' <= text[i] && text[i] <= 'Z' {
			buf[i] += 'a' - 'A'
		}
	}
	return buf
}
