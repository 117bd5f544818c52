package keeper

import (
	"slices"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/event"
)

func TestOnlyLargeBatchesThatTheGrapherKeepsUpWithBypassTheCache(t *testing.T) {
	for _, c := range []struct {
		name              string
		batches, batchKiB int
		unsentChunks      int
		want              bool
	}{
		{"large batches", 4, 256, 0, true},
		{"one chunk waits", 4, 256, 1, true},
		{"the grapher is behind", 4, 256, 2, false},
		{"a short group", 3, 256, 0, false},
		{"a long group of small batches", 128, 32, 0, false},
	} {
		b := newBench(t)
		for range c.unsentChunks {
			b.add(b.elapsed)
			b.pass(time.Minute, 7)
		}
		batch := &appended{id: b.fans.id, data: make(event.Batch, c.batchKiB<<10)}
		k := &Keeper{ledger: b.ledger}
		if got := k.streaming(slices.Repeat([]*appended{batch}, c.batches)); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}
