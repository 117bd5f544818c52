package web

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestBarsAgreeWithCountingAtTheirFinalWidth(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		start := rapid.Int64Range(0, 1<<62).Draw(t, "start")
		offsets := rapid.SliceOfN(rapid.Int64Range(0, 1<<rapid.IntRange(0, 61).Draw(t, "bits")), 1, 300).Draw(t, "offsets")
		slices.Sort(offsets)
		var b bars
		for _, offset := range offsets {
			b.add(time.Unix(0, start+offset))
		}
		first, last := start+offsets[0], start+offsets[len(offsets)-1]
		width := int64(b.width())
		want := make([]uint64, last/width-first/width+1)
		for _, offset := range offsets {
			want[(start+offset-b.start().UnixNano())/width]++
		}
		if !slices.Equal(b.counts, want) || len(want) > maxBars {
			t.Fatalf("bars of %v are %v, want %v", b.width(), b.counts, want)
		}
		if b.step > 0 {
			if narrower := int64(widths[b.step-1]); last/narrower-first/narrower < maxBars {
				t.Fatalf("bars are of %v, though %v would do", b.width(), widths[b.step-1])
			}
		}
	})
}
