package lexicon

import (
	"iter"
	"math/bits"
)

// A table maps keys to sets of blocks. Its keys are divided evenly among buckets, and a bucket is a stream of bits, lowest first.
// Each entry has the gap since the key before as a Rice code, and then its blocks in one of four forms:
//
//	0    one block
//	10   three bits for a count from 2, and so many blocks
//	110  a bit for each block
//	111  all blocks
//
// A Rice code begins with its quotient, as so many zeros and a one. So the zeros that fill a bucket's last byte are no entry.

const (
	shapeBytes    = 6
	bucketEntries = 64 // A bucket has from once to twice as many.
	fewMax        = 9
)

// shape is what a reader must know of a table.
type shape struct {
	keys  uint32 // They are below this.
	shift uint8  // A key's bucket is in its higher bits.
	rice  uint8  // The bits of a gap's remainder.
}

func shapeFor(keys uint32, entries int) shape {
	gap := uint8(bits.Len32(max(keys/uint32(max(entries, 1)), 1)))
	return shape{keys: keys, shift: min(gap+uint8(bits.Len(bucketEntries-1)), 31), rice: gap - 1}
}

func (s shape) buckets() int64 { return int64((s.keys-1)>>s.shift) + 1 }

func (s shape) append(b []byte) []byte { return append(le.AppendUint32(b, s.keys), s.shift, s.rice) }

func parseShape(b []byte) shape { return shape{le.Uint32(b), b[4] % 32, b[5] % 32} }

// All returns the set of so many blocks.
func All(blocks int) uint64 { return ^uint64(0) >> (MaxBlocks - blocks) }

// encode adds the buckets of entries, whose keys must rise, and notes where each ends.
func (s shape) encode(w *bitWriter, ends []byte, entries iter.Seq2[uint32, uint64], blocks int) []byte {
	var bucket int64
	var next uint32
	endBucketsBefore := func(until int64) {
		for ; bucket < until; bucket++ {
			ends, next = le.AppendUint32(ends, uint32(w.align())), uint32(until<<s.shift)
		}
	}
	for key, set := range entries {
		endBucketsBefore(int64(key >> s.shift))
		gap := key - next
		for zeros := uint(gap >> s.rice); zeros > 0; zeros -= min(zeros, 32) {
			w.put(0, min(zeros, 32))
		}
		w.put(uint64(gap)<<1|1, uint(s.rice)+1)
		putSet(w, set, blocks)
		next = key + 1
	}
	endBucketsBefore(s.buckets())
	return ends
}

func putSet(w *bitWriter, set uint64, blocks int) {
	width := uint(bits.Len(uint(blocks - 1)))
	switch n := bits.OnesCount64(set); {
	case n == 1:
		w.put(uint64(bits.TrailingZeros64(set))<<1, 1+width)
	case n > blocks-blocks/8-1: // To tell those few apart would spare little.
		w.put(0b111, 3)
	case n <= fewMax && n*int(width)+2 < blocks:
		w.put(uint64(n-2)<<2|0b01, 5)
		for ; set != 0; set &= set - 1 {
			w.put(uint64(bits.TrailingZeros64(set)), width)
		}
	default:
		w.put(0b011, 3)
		w.put(set, uint(min(blocks, 32)))
		w.put(set>>32, uint(max(blocks-32, 0)))
	}
}

// find returns a key's blocks from its bucket.
func (s shape) find(bucket []byte, key uint32, blocks int) uint64 {
	r := bitReader{bytes: bucket}
	for next := uint64(key >> s.shift << s.shift); ; next++ {
		zeros, more := r.zeros()
		next += zeros<<s.rice | r.take(uint(s.rice))
		if !more || next > uint64(key) {
			return 0
		}
		if set := takeSet(&r, blocks); next == uint64(key) {
			return set
		}
	}
}

func takeSet(r *bitReader, blocks int) (set uint64) {
	width := uint(bits.Len(uint(blocks - 1)))
	ones := bits.TrailingZeros64(^r.peek() | 0b1000)
	r.at += uint(min(ones+1, 3))
	switch ones {
	case 0:
		return 1 << r.take(width)
	case 1:
		for range r.take(3) + 2 {
			set |= 1 << r.take(width)
		}
		return set
	case 2:
		return r.take(uint(min(blocks, 32))) | r.take(uint(max(blocks-32, 0)))<<32
	default:
		return All(blocks)
	}
}

type bitWriter struct {
	bytes   []byte
	pending uint64
	n       uint // The bits that are pending, fewer than 32.
}

// put adds the lowest n bits of a value, up to 32.
func (w *bitWriter) put(value uint64, n uint) {
	w.pending |= value & (1<<n - 1) << w.n
	w.n += n
	if w.n >= 32 {
		w.bytes, w.pending, w.n = le.AppendUint32(w.bytes, uint32(w.pending)), w.pending>>32, w.n-32
	}
}

// align fills the last byte with zeros, and returns the length so far.
func (w *bitWriter) align() int {
	w.bytes = le.AppendUint32(w.bytes, uint32(w.pending))[:len(w.bytes)+int(w.n+7)/8]
	w.pending, w.n = 0, 0
	return len(w.bytes)
}

// bitReader gives zeros beyond the end.
type bitReader struct {
	bytes []byte
	at    uint
}

// peek returns at least 57 bits.
func (r *bitReader) peek() uint64 { return load(r.bytes, int(r.at/8)) >> (r.at % 8) }

func (r *bitReader) take(n uint) uint64 {
	value := r.peek() & (1<<n - 1)
	r.at += n
	return value
}

// zeros passes over the next one, and counts the zeros before it. It returns false if there is no one.
func (r *bitReader) zeros() (count uint64, found bool) {
	const step = 56
	for ; r.at < 8*uint(len(r.bytes)); r.at, count = r.at+step, count+step {
		if n := bits.TrailingZeros64(r.peek()); n < step {
			r.at += uint(n) + 1
			return count + uint64(n), true
		}
	}
	return 0, false
}
