package session

import (
	"testing"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
)

// An imported event keeps its client id, which this cluster may give out too.
func TestAnIndexThatComesAgainAtAnotherTimeIsNew(t *testing.T) {
	var events event.Records
	for _, start := range []uint64{1000, 5000, 0} {
		for index := range uint32(4) {
			events = events.Append(event.Key{Time: start + uint64(index), Client: 7, Index: index + uint32(start/5000)}, nil)
		}
	}
	s := newSeen(0, generationHashes)
	for _, want := range []bool{true, false} {
		for r := range events.All() {
			if got := s.add(r, 0); got != want {
				t.Errorf("%+v is new: %v, want %v", r.Key(), got, want)
			}
		}
	}
}

func TestAFollowerOfLoadsKnowsTheRecentEventsInBoundedMemory(t *testing.T) {
	const perMinute = generationHashes
	s := newSeen(0, generationHashes)
	var previous event.Block
	for minute := range uint64(5) {
		var block event.Block
		for line := range uint32(perMinute) {
			block.Records = block.Records.Append(event.Key{Time: minute, Client: event.LoadClient(7), Index: line}, nil)
		}
		now := env.Instant(minute) * env.Instant(generationTime)
		if fresh, again := s.filter(block, now), s.filter(block, now); len(fresh.Records) != len(block.Records) || len(again.Records) > 0 {
			t.Errorf("in minute %d, %d bytes of %d are new, and %d are new twice", minute, len(fresh.Records), len(block.Records), len(again.Records))
		}
		if late := s.filter(event.Block{Records: previous.Records[:min(len(previous.Records), event.RecordOverhead)]}, now); len(late.Records) > 0 {
			t.Errorf("in minute %d, an event of the minute before is new", minute)
		}
		previous = block
	}
	if kept := len(s.hashes) + len(s.older); kept > 2*perMinute+2 {
		t.Errorf("%d hashes are kept", kept)
	}
}
