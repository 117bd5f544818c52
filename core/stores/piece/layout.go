// Package piece is how an object is cut into the pieces that stores hold, and how it
// is read back from any that suffice.
//
// A copy is the object's bytes. For parts of width k, the object is cut into stripes
// of k blocks, and data part i has block i of each. The last stripe has shorter blocks,
// padded with zeros to one length. Parity is Reed-Solomon over GF(256) with a Cauchy
// matrix, whose rows do not depend on how many there are: so a part is the same under
// 4+1 and under 4+3.
//
// This package is implementation and may change.
package piece

import (
	"github.com/klauspost/reedsolomon"

	"github.com/tidemark-log/tidemark/core/stores/class"
)

// BlockBytes is the length of a stripe's blocks, and of what one checksum covers.
const BlockBytes = 64 << 10

// FrameBytes is how much of a piece is sent at a time: whole blocks, in any width.
const FrameBytes = 8 * BlockBytes

// extent is a run of an object's bytes that is a run in one data part too.
type extent struct {
	part           int
	offset, length int64 // in the part
}

// extentAt returns the extent from an offset in the object to the end of its block.
func extentAt(object int64, width int, offset int64) extent {
	k := int64(width)
	stripe := offset / (k * BlockBytes)
	within := offset - stripe*k*BlockBytes
	block := min((object-stripe*k*BlockBytes+k-1)/k, BlockBytes)
	return extent{int(within / block), stripe*BlockBytes + within%block, min(block-within%block, object-offset)}
}

// Cut returns what the given parts have of a stretch of an object. That must begin at
// a stripe in each of their widths, and end at one or at the object's end.
func Cut(data []byte, parts []class.Part) [][]byte {
	pieces, shards := make([][]byte, len(parts)), map[int][][]byte{}
	for i, part := range parts {
		if part == class.Copy || len(data) == 0 {
			pieces[i] = data
			continue
		}
		k := part.Width()
		if shards[k] == nil {
			shards[k] = split(data, k)
		}
		if shards[k][part.Index()] == nil {
			rebuild(shards[k], k, part.Index())
		}
		pieces[i] = shards[k][part.Index()]
	}
	return pieces
}

// split returns the data parts of a stretch, and room for parity.
func split(data []byte, k int) [][]byte {
	size, shards := int64(len(data)), make([][]byte, k+class.MaxParity)
	for i := range k {
		shards[i] = make([]byte, class.PartOf(k, i).Bytes(size))
	}
	for at := int64(0); at < size; {
		e := extentAt(size, k, at)
		at += int64(copy(shards[e.part][e.offset:], data[at:at+e.length]))
	}
	return shards
}

// rebuild fills in the wanted shards. There must be k others, all of one length.
func rebuild(shards [][]byte, k int, wanted ...int) {
	required := make([]bool, len(shards))
	for _, i := range wanted {
		required[i] = true
	}
	code, err := reedsolomon.New(k, class.MaxParity, reedsolomon.WithCauchyMatrix(), reedsolomon.WithMaxGoroutines(1), reedsolomon.WithInversionCache(false))
	if err == nil {
		err = code.ReconstructSome(shards, required)
	}
	if err != nil {
		panic(err)
	}
}
