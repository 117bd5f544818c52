package inflate

import (
	"bytes"
	"math/bits"
	"slices"
)

const (
	tableBits   = 10
	tableSize   = 1 << tableBits
	codeBitsMax = 15
	// fixedEndBits is how many zeros end a block with the fixed codes.
	fixedEndBits = 7
)

// entry says what a symbol means. From the lowest up, it has a byte for the bits of its code and its extra
// bits together, four bits for those of the code alone, its kind, and the value to which the extra bits are added.
type entry uint32

// The kinds of entry. One of no kind is not allowed.
const (
	isLetter entry = 1 << (12 + iota)
	isMatch
	isEnd

	unused entry = 1
)

func (e entry) bits() uint { return uint(e) & 63 }
func (e entry) base() int  { return int(e >> 16) }

func (e entry) value(next uint64) int {
	return e.base() + int(next&(1<<e.bits()-1)>>(e>>8&15))
}

// The meanings of the symbols in each alphabet, as entries that still lack their codes.
var letterMeanings, distanceMeanings = func() (letters [288]entry, distances [32]entry) {
	for i := range entry(256) {
		letters[i] = i<<16 | isLetter
	}
	letters[256], letters[285] = isEnd, 258<<16|isMatch
	ranges := func(meanings []entry, base entry, perExtraBit int) {
		for i := range meanings {
			extra := entry(max(i/perExtraBit-1, 0))
			meanings[i], base = base<<16|isMatch|extra, base+1<<extra
		}
	}
	ranges(letters[257:285], 3, 4)
	ranges(distances[:30], 1, 2)
	return letters, distances
}()

// code is a Huffman code.
type code struct {
	table [tableSize]entry // by the next bits; 0 if the code is longer

	counts  [codeBitsMax + 1]int // how many codes have each length
	entries [288]entry           // in the order of their codes
}

// build takes the length of each symbol's code. It returns false if there are too many short ones.
func (c *code) build(lengths []byte, meanings []entry) bool {
	clear(c.counts[:])
	used, symbols := 0, [len(letterMeanings)]uint16{} // Short streams use few.
	for symbol, n := range lengths {
		symbols[used] = uint16(symbol)
		used += int(n+15) >> 4
	}
	for _, symbol := range symbols[:used] {
		c.counts[lengths[symbol]]++
	}
	var places [codeBitsMax + 2]int
	for n, free := 1, 1; n <= codeBitsMax; n++ {
		places[n+1], free = places[n]+c.counts[n], 2*free-c.counts[n]
		if free < 0 {
			return false
		}
	}
	for _, symbol := range symbols[:used] {
		n := lengths[symbol]
		c.entries[places[n]] = meanings[symbol] + entry(n)<<8 + entry(n)
		places[n]++
	}
	// The table for codes of up to n bits is twice that for one bit fewer, with the codes of n bits added.
	c.table[0] = 0
	for n, word, rest := 1, uint16(0), c.entries[:]; n <= tableBits; n, word = n+1, word<<1 {
		copy(c.table[1<<(n-1):], c.table[:1<<(n-1)])
		for _, e := range rest[:c.counts[n]] {
			c.table[bits.Reverse16(word)>>(16-n)%tableSize] = e
			word++
		}
		rest = rest[c.counts[n]:]
	}
	return true
}

// findLong returns the entry of a code that is not in the table.
func (c *code) findLong(next uint64) entry {
	reversed := int(bits.Reverse16(uint16(next)))
	for n, first, place := 1, 0, 0; n <= codeBitsMax; n++ {
		if i := reversed>>(16-n) - first; i < c.counts[n] {
			return c.entries[place+i]
		}
		first, place = (first+c.counts[n])<<1, place+c.counts[n]
	}
	return unused
}

var fixedLengths = slices.Concat(
	bytes.Repeat([]byte{8}, 144), bytes.Repeat([]byte{9}, 112), bytes.Repeat([]byte{7}, 24), bytes.Repeat([]byte{8}, 8), bytes.Repeat([]byte{5}, 32))

func (d *Decoder) useFixedCodes() bool { return d.useCodes(fixedLengths, len(letterMeanings)) }

func (d *Decoder) useCodes(lengths []byte, letters int) bool {
	return d.letters.build(lengths[:letters], letterMeanings[:]) && d.distances.build(lengths[letters:], distanceMeanings[:])
}

// readCodes reads the lengths of a block's codes, which are in a code of their own.
func (d *Decoder) readCodes() bool {
	order := [...]byte{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
	letters, distances, given := 257+int(d.take(5)), 1+int(d.take(5)), 4+d.take(4)
	var lengths [len(letterMeanings) + len(distanceMeanings)]byte
	for _, symbol := range order[:given] {
		lengths[symbol] = byte(d.take(3))
	}
	if !d.letters.build(lengths[:len(order)], letterMeanings[:]) {
		return false
	}
	for i := 0; i < letters+distances; {
		d.fill()
		e := d.letters.table[d.bits%tableSize]
		d.bits, d.n = d.bits>>e.bits(), d.n-e.bits()
		length, repeats := byte(0), 1
		switch symbol := e.base(); {
		case e == 0, symbol == 16 && i == 0:
			return false
		case symbol < 16:
			length = byte(symbol)
		case symbol == 16:
			length, repeats = lengths[i-1], 3+int(d.take(2))
		case symbol == 17:
			repeats = 3 + int(d.take(3))
		default:
			repeats = 11 + int(d.take(7))
		}
		if i+repeats > letters+distances {
			return false
		}
		for end := i + repeats; i < end; i++ {
			lengths[i] = length
		}
	}
	return d.useCodes(lengths[:letters+distances], letters)
}
