package grapher

import (
	"errors"
	"flag"
	"log"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// TestMain makes runs repeatable. Pass -rapid.seed=0 to explore.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// The model is the definition, by brute force: the highest end up to which every
// chunk that ends above the last watermark is written.
func TestTrackerFollowsItsDefinition(t *testing.T) {
	type chunk struct {
		end   uint64
		files int
	}
	rapid.Check(t, func(t *rapid.T) {
		var got tracker
		var chunks []*chunk // by receipt, less one
		var watermark uint64
		var unwritten []uint64
		t.Repeat(map[string]func(*rapid.T){
			"receive": func(t *rapid.T) {
				c := &chunk{rapid.Uint64Range(1, 12).Draw(t, "end"), rapid.IntRange(1, 3).Draw(t, "files")}
				chunks, unwritten = append(chunks, c), append(unwritten, uint64(len(chunks)+1))
				got.receive(uint64(len(chunks)), c.end, c.files)
			},
			"record": func(t *rapid.T) {
				if len(unwritten) == 0 {
					t.Skip()
				}
				receipts := rapid.SliceOfNDistinct(rapid.SampledFrom(unwritten), 1, len(unwritten), rapid.ID).Draw(t, "receipts")
				got.recorded(receipts)
				for _, receipt := range receipts {
					chunks[receipt-1].files--
				}
				unwritten = slices.DeleteFunc(unwritten, func(receipt uint64) bool { return chunks[receipt-1].files == 0 })
				last := watermark
				for _, c := range chunks {
					if !slices.ContainsFunc(chunks, func(o *chunk) bool { return o.files > 0 && last < o.end && o.end <= c.end }) {
						watermark = max(watermark, c.end)
					}
				}
			},
			"": func(t *rapid.T) {
				if got.watermark != watermark || !slices.Equal(got.unwrittenReceipts(), unwritten) {
					t.Fatalf("watermark %d and unwritten %v, want %d and %v", got.watermark, got.unwrittenReceipts(), watermark, unwritten)
				}
			},
		})
	})
}
