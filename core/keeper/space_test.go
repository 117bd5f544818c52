package keeper

import (
	"testing"

	"github.com/tidemark-log/tidemark/core/keeper/wal"
)

// A trim may have to wait for the mark. Moving nothing, again and again, would meanwhile fill the disk with empty groups.
func TestNothingIsMovedOutOfASegmentThatOnlyWaitsToBeTrimmed(t *testing.T) {
	s := newSpace()
	s.resize(wal.Extent{Oldest: 1, Newest: 2})
	b := &batch{}
	b.at = wal.Location{Segment: 1, Size: 100}
	s.add(b)
	if batches, ok := s.toMove(1 << 10); !ok || len(batches) != 1 {
		t.Errorf("a held batch should be moved, and the answer is %v, %v", batches, ok)
	}
	b.freed = true
	s.remove(b)
	if _, ok := s.toMove(1 << 10); ok {
		t.Error("an empty segment is to be copied")
	}
}
