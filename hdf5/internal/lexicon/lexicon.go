// Package lexicon says which of up to 64 blocks of text cannot contain a literal.
//
// A lexicon has two tables, which both ignore the case of ASCII letters. One maps each trigram to the blocks that have it. The other
// does the same for words, which are runs of ASCII letters and digits within one event. Keys may collide, so a lexicon can name too
// many blocks, but never too few.
//
//	opaque u64 | wordless u64 | the trigrams' shape | the words' shape | the end of each bucket, u32 | the buckets
//
// The first two fields have a bit for each block that is in neither table, and for each that is not among the words.
package lexicon

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
)

// MaxBlocks is how many blocks one lexicon can cover. A set of blocks is a uint64 with a bit for each.
const MaxBlocks = 64

const (
	headBytes = 16 + 2*shapeBytes
	// Shorter words are in most blocks anyway, and have few trigrams.
	wordBytesMin = 5
	// lookupsMax is how many trigrams of one literal are looked up.
	lookupsMax = 24
)

var le = binary.LittleEndian

// ErrMalformed is the error of a lexicon that contradicts itself.
var ErrMalformed = errors.New("the search index is malformed")

// Source returns at least n of a lexicon's bytes from an offset on. They must stay valid until the next call.
type Source func(offset, n int64) ([]byte, error)

// Lexicon is one that is open. It reads one bucket for each lookup.
type Lexicon struct {
	source           Source
	size             int64
	blocks           int
	opaque, wordless uint64
	trigrams, words  shape
	ends             []byte
}

// Open reads the head of a lexicon of the given size, which covers so many blocks.
func Open(source Source, size int64, blocks int) (*Lexicon, error) {
	if size < headBytes {
		return nil, ErrMalformed
	}
	head, err := source(0, headBytes)
	if err != nil {
		return nil, err
	}
	l := &Lexicon{
		source: source, size: size, blocks: blocks, opaque: le.Uint64(head), wordless: le.Uint64(head[8:]),
		trigrams: parseShape(head[16:]), words: parseShape(head[16+shapeBytes:]),
	}
	n := 4 * (l.trigrams.buckets() + l.words.buckets())
	if l.trigrams.keys != trigramKeys || l.words.keys == 0 || headBytes+n > size {
		return nil, ErrMalformed
	}
	ends, err := source(headBytes, n)
	if err != nil {
		return nil, err
	}
	l.ends = slices.Clone(ends[:n])
	return l, nil
}

// Blocks returns those of the given blocks that may have the literal within one event. StartsWord says that no letter or digit
// comes directly before the literal's first, and endsWord the same of what follows its last.
func (l *Lexicon) Blocks(among uint64, literal []byte, startsWord, endsWord bool) (uint64, error) {
	left := among &^ l.opaque
	for start, end := 0, 0; end < len(literal) && left != 0; start = end + 1 {
		for end = start; end < len(literal) && isWordByte(literal[end]); {
			end++
		}
		if end-start < wordBytesMin || start == 0 && !startsWord || end == len(literal) && !endsWord {
			continue
		}
		blocks, err := l.lookup(l.words, l.trigrams.buckets(), scaleWord(hashWord(literal, start, end), l.words.keys))
		if err != nil {
			return 0, err
		}
		left &= blocks | l.wordless
	}
	step := max((len(literal)-2+lookupsMax-1)/lookupsMax, 1)
	for i := 0; i+3 <= len(literal) && left != 0; i += step {
		blocks, err := l.lookup(l.trigrams, 0, scatter(roll(roll(roll(0, literal[i]), literal[i+1]), literal[i+2])))
		if err != nil {
			return 0, err
		}
		left &= blocks
	}
	return left | among&l.opaque, nil
}

// lookup reads a key's bucket, in a table whose buckets follow so many others.
func (l *Lexicon) lookup(s shape, before int64, key uint32) (uint64, error) {
	bucket := before + int64(key>>s.shift)
	start, end := int64(0), int64(le.Uint32(l.ends[4*bucket:]))
	if bucket > 0 {
		start = int64(le.Uint32(l.ends[4*bucket-4:]))
	}
	base := headBytes + int64(len(l.ends))
	if start > end || base+end > l.size {
		return 0, ErrMalformed
	}
	if start == end {
		return 0, nil
	}
	b, err := l.source(base+start, end-start)
	if err != nil {
		return 0, err
	}
	return s.find(b[:end-start], key, l.blocks), nil
}

// A byte's class has six bits, so that a trigram has 18. Letters and digits have a class each, and the bit wordClass too.
const (
	wordClass   = 1 << 6
	trigramKeys = 1 << 18
)

var classes = func() (c [256]byte) {
	const own = "abcdefghijklmnopqrstuvwxyz0123456789 .:,-_/=[]()\"'<>{}@#%+*;!?|"
	for b := range c {
		c[b] = byte(len(own)) // The rest of ASCII shares one class.
		if b >= 0x80 {
			c[b] = byte(b+b/0x40*13) % 64
		}
	}
	for i, b := range []byte(own) {
		c[b] = byte(i)
		if i < 36 {
			c[b] |= wordClass
		}
		if i < 26 {
			c[b-'a'+'A'] = c[b]
		}
	}
	return c
}()

func isWordByte(b byte) bool { return classes[b]&wordClass != 0 }

// roll returns the trigram that ends with one more byte.
func roll(trigram uint32, b byte) uint32 {
	return (trigram<<6 | uint32(classes[b]%wordClass)) % trigramKeys
}

// scatter gives each trigram a key of its own, so that keys are about evenly spaced.
func scatter(trigram uint32) uint32 { return trigram * 162013 % trigramKeys }

// gather undoes scatter.
func gather(key uint32) uint32 { return key * 8053 % trigramKeys }

const wordHashBits = 26

// hashWord ignores the case of a word of letters and digits.
func hashWord(text []byte, start, end int) uint32 {
	const lower, k1, k2 = 0x2020202020202020, 0x9e3779b97f4a7c15, 0xd6e8feb86659fd93
	n := end - start
	used := ^uint64(0) >> (64 - 8*uint(min(n, 8)))
	h := (load(text, start)|lower)&used ^ k1
	for at := start + 8; at < end-8; at += 8 {
		h = bits.RotateLeft64(h*k2, 29) ^ (load(text, at) | lower)
	}
	high, low := bits.Mul64(h, (load(text, start+max(n-8, 0))|lower)&used^k2+uint64(n))
	return uint32((high ^ low) * k1 >> (64 - wordHashBits))
}

// scaleWord keeps the order of hashes.
func scaleWord(hash, keys uint32) uint32 { return uint32(uint64(hash) * uint64(keys) >> wordHashBits) }

// load returns eight bytes, with zeros for those beyond the end.
func load(b []byte, at int) uint64 {
	if at+8 <= len(b) {
		return le.Uint64(b[at:])
	}
	var last [8]byte
	copy(last[:], b[min(at, len(b)):])
	return le.Uint64(last[:])
}
