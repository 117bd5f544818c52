package grapher

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/core/event"
)

func chunkOf(batches [][]uint64) (chunk []byte, checksum uint32) {
	var sums []uint32
	for _, times := range batches {
		var b event.Builder
		for _, time := range times {
			b.Add(event.Key{Time: time, Client: 1, Index: 1}, []byte("payload"))
		}
		batch := b.Finish()
		chunk, sums = append(chunk, batch...), append(sums, batch.Sum())
	}
	return chunk, event.SumOfSums(sums)
}

func TestSplitAndMergeKeepEachEventOnceInItsWindow(t *testing.T) {
	const width, lateBefore = 10, 30
	rapid.Check(t, func(t *rapid.T) {
		batches := rapid.SliceOfN(rapid.SliceOfN(rapid.Uint64Range(0, 70), 1, 8), 1, 5).Draw(t, "times")
		chunk, checksum := chunkOf(batches)
		sections, err := split(chunk, checksum, width, lateBefore)
		if err != nil {
			t.Fatal(err)
		}
		for _, p := range sections {
			for r := range p.records.All() {
				want := r.Time()/width*width + width
				if r.Time() < lateBefore {
					want = lateWindow
				}
				if p.window != want {
					t.Fatalf("time %d is in window %d", r.Time(), p.window)
				}
			}
		}
		var got []uint64
		for r := range slices.Concat(mergeSections(sections)...).All() {
			got = append(got, r.Time())
		}
		if want := slices.Compact(slices.Sorted(slices.Values(slices.Concat(batches...)))); !slices.Equal(got, want) {
			t.Fatalf("merged to %v, want %v", got, want)
		}
	})
}

// A keeper's buffer may hold another chunk by the time that it is pulled.
func TestSplitRefusesWholeBatchesThatAreNotTheChunks(t *testing.T) {
	_, checksum := chunkOf([][]uint64{{1}, {2}})
	other, _ := chunkOf([][]uint64{{1}, {3}})
	if _, err := split(other, checksum, 10, 0); err == nil {
		t.Error("another chunk was taken")
	}
}
