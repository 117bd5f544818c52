package session

import (
	"testing"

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
	s := newSeen()
	for _, want := range []bool{true, false} {
		for r := range events.All() {
			if got := s.add(r, 0); got != want {
				t.Errorf("%+v is new: %v, want %v", r.Key(), got, want)
			}
		}
	}
}
