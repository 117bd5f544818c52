package scenarios

import (
	"testing"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/rpc"
)

func TestWeighCountsEachArrayThatTheCoreCanReachOnce(t *testing.T) {
	records := event.Records(make([]byte, 0, 1000)).Append(event.Key{}, nil)
	merger := event.NewMerger([]event.Source{{Span: event.Always, Run: event.InMemory(event.Block{Records: records})}})
	if _, _, err := merger.Next(); err != nil {
		t.Fatal(err)
	}
	shared := make([]byte, 300)
	type foreign struct{ bytes []byte }
	root := []any{
		merger, merger, nil, shared[100:], foreign{make([]byte, 5)},
		map[int]*rpc.Envelope{1: {Message: shared}, 2: {Message: make([]byte, 1, 20)}, 3: nil},
	}
	want := 1000 + 300 + 20
	for range 2 {
		if bytes, leases, cursors := weigh(root); bytes != want || leases != 0 || cursors != 1 {
			t.Errorf("got %d bytes, %d leases and %d cursors, want %d, 0 and 1", bytes, leases, cursors, want)
		}
	}
}
