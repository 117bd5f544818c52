package grapher

import (
	"cmp"
	"math"
	"slices"
)

// tracker knows how far one story is written. It does no I/O.
type tracker struct {
	// watermark is the highest chunk end up to which there is no gap. It says
	// nothing of chunks that came with an end below it.
	watermark uint64
	unwritten []received // by receipt
	ahead     []uint64   // the ends of written chunks that a gap keeps from the watermark
}

type received struct {
	receipt, end uint64
	files        int // that have yet to be recorded
}

// receive takes note of a chunk whose events go to the given number of files.
// Receipts must rise.
func (t *tracker) receive(receipt, end uint64, files int) {
	t.unwritten = append(t.unwritten, received{receipt, end, files})
}

// recorded takes note of a file in the manifest, which has events of these receipts.
func (t *tracker) recorded(receipts []uint64) {
	for _, receipt := range receipts {
		i, found := slices.BinarySearchFunc(t.unwritten, receipt, func(r received, n uint64) int { return cmp.Compare(r.receipt, n) })
		if !found || t.unwritten[i].files == 0 {
			panic("grapher: a receipt was written twice")
		}
		t.unwritten[i].files--
		if t.unwritten[i].files == 0 {
			t.ahead = append(t.ahead, t.unwritten[i].end)
		}
	}
	t.unwritten = slices.DeleteFunc(t.unwritten, func(r received) bool { return r.files == 0 })

	gap := uint64(math.MaxUint64)
	for _, r := range t.unwritten {
		if r.end > t.watermark {
			gap = min(gap, r.end)
		}
	}
	t.ahead = slices.DeleteFunc(t.ahead, func(end uint64) bool {
		if end < gap {
			t.watermark = max(t.watermark, end)
		}
		return end < gap
	})
}

func (t *tracker) unwrittenReceipts() []uint64 {
	receipts := make([]uint64, len(t.unwritten))
	for i, r := range t.unwritten {
		receipts[i] = r.receipt
	}
	return receipts
}
