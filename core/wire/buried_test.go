package wire

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestBuriedHasWhatWasAddedInAnyOrderAndEndsAsOneRun(t *testing.T) {
	const n = 100
	b, added := &Buried{}, map[uint64]bool{}
	for _, next := range rand.New(rand.NewPCG(1, 2)).Perm(n) {
		single := &Buried{}
		single.Add(uint64(next))
		b.Merge(single)
		b.Merge(single)
		added[uint64(next)] = true
		for sequence := range uint64(n + 1) {
			if b.Has(sequence) != added[sequence] {
				t.Fatalf("%v is wrong about %d", b.Bounds, sequence)
			}
		}
	}
	if !slices.Equal(b.Bounds, []uint64{0, n}) {
		t.Errorf("got %v", b.Bounds)
	}
}
