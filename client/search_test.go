package client_test

import (
	"bytes"
	"context"
	"sync"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
)

// endless takes many minutes over one event of haystack, so a test that waits for it runs out of time.
var (
	endless  = client.Query{Chronicle: "c", Stories: []string{"hay"}, Grep: `(?:\w?){1000}(?:\w?){1000}\W{3}`}
	haystack = bytes.Repeat([]byte("x"), 8<<20)
)

func awaitReplays(t *testing.T, c *client.Client, want uint64) {
	t.Helper()
	for ; ; time.Sleep(10 * time.Millisecond) {
		members, err := c.Status(t.Context())
		check(t, err)
		var running uint64
		for _, m := range members {
			running += m.Replays
		}
		if running == want {
			return
		}
	}
}

func TestCostlySearchesLeaveATurnAndEndWithTheirReadersOrTheirServer(t *testing.T) {
	t.Parallel()
	s := serve(t, "player.memory_cap_mb=8") // two turns
	c := s.connect(t)
	check(t, acquire(t, c, "c", "hay").Append(t.Context(), haystack))
	check(t, acquire(t, c, "c", "other").Append(t.Context(), []byte("one")))

	ctx, cancel := context.WithCancel(t.Context())
	var searches sync.WaitGroup
	searches.Go(func() { c.Replay(ctx, endless).Next() })
	searches.Go(func() { c.Playback(ctx, endless, 1).Next() })
	awaitReplays(t, c, 1)
	wantStrings(t, payloads(t, c.Replay(t.Context(), client.Query{Chronicle: "c", Stories: []string{"other"}})), "one")
	cancel()
	searches.Wait()
	awaitReplays(t, c, 0)

	ctx, cancel = context.WithCancel(t.Context())
	searches.Go(func() { c.Playback(ctx, endless, 1).Next() })
	awaitReplays(t, c, 1)
	s.stop()
	cancel()
	searches.Wait()
}

func TestAFollowersCostlySearchDoesNotHoldUpItsClient(t *testing.T) {
	t.Parallel()
	c := serve(t).connect(t)
	story := acquire(t, c, "c", "hay")
	ctx, cancel := context.WithCancel(t.Context())
	follower, ended := c.Follow(ctx, endless), make(chan bool)
	go func() { ended <- follower.Next() }()
	for !follower.Begun() {
		time.Sleep(time.Millisecond)
	}
	check(t, story.Append(t.Context(), haystack))
	for range 20 {
		time.Sleep(10 * time.Millisecond)
		check(t, story.Append(t.Context(), []byte("more")))
	}
	cancel()
	if <-ended {
		t.Error("the follower found an event")
	}
	wantError(t, follower.Err(), context.Canceled)
	check(t, c.Close()) // which waits for the search
}
