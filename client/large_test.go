package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
)

func TestReplaysOfLargeEventsTakeTurnsAndReserveWhatTheyHold(t *testing.T) {
	t.Parallel()
	const stories, rounds, size = 4, 2, 2 << 20
	c := serve(t, "player.memory_cap_mb=8", "keeper.archive_visibility_delay_secs=0").connect(t)
	var want []string
	for i := range stories * rounds * 2 { // large and small events in turn, in files that all overlap
		want = append(want, fmt.Sprint(i)+strings.Repeat("x", i/stories%2*size))
		story := acquire(t, c, "c", fmt.Sprint(i%stories))
		check(t, story.AppendAt(t.Context(), time.Unix(1e9, int64(i)), []byte(want[i])))
		check(t, story.Release(t.Context()))
	}
	read := func() {
		reserved, got := 0, []string{}
		r := c.Replay(t.Context(), client.Query{Chronicle: "c", Reserve: func(_ context.Context, bytes int) error { reserved = bytes; return nil }})
		for e := range r.All() {
			got = append(got, string(e.Data))
			if len(e.Data) > size && (reserved < size || reserved > 2*size) {
				t.Errorf("%d bytes are reserved for an event of %d", reserved, len(e.Data))
			}
		}
		if r.Err() != nil || !slices.Equal(got, want) {
			t.Errorf("got %.4q, %v", got, r.Err())
		}
	}
	for range 2 { // from the keeper, and then from the archive
		var readers sync.WaitGroup
		for range 3 {
			readers.Go(read)
		}
		readers.Wait()
		check(t, c.Flush(t.Context()))
	}
	full := errors.New("full")
	r := c.Replay(t.Context(), client.Query{Chronicle: "c", Reserve: func(context.Context, int) error { return full }})
	r.Next()
	wantError(t, r.Err(), full)
}
