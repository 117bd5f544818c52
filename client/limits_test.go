package client_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
)

func limit(t testing.TB, c *client.Client, change client.LimitChange) {
	t.Helper()
	_, err := c.LimitChronicle(t.Context(), "c", change)
	check(t, err)
}

// flood appends to a story until stop is called.
func flood(t testing.TB, story *client.Story, payloadBytes int) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var flooding sync.WaitGroup
	flooding.Go(func() {
		for payload := make([]byte, payloadBytes); ; {
			if _, err := story.AppendAsync(ctx, payload); err != nil {
				return
			}
		}
	})
	return func() {
		cancel()
		flooding.Wait()
	}
}

func TestAStoryOverItsRateWaitsLosesNothingAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	const eventBytes, sessionBytes = 1 << 20, 16 << 20
	c := serve(t).connect(t)
	noisy, quiet := acquire(t, c, "c", "noisy"), acquire(t, c, "c", "quiet")
	limit(t, c, client.LimitChange{StoryRate: new(int64(100))})
	check(t, noisy.Append(t.Context(), make([]byte, eventBytes)))
	for _, size := range []int{eventBytes, sessionBytes} { // which leave the client no room
		_, err := noisy.AppendAsync(t.Context(), make([]byte, size))
		check(t, err)
	}
	wantError(t, awaitRefusal(c), client.ErrRateLimited)
	check(t, quiet.Append(t.Context(), []byte("calm")))

	limit(t, c, client.LimitChange{StoryRate: new(int64(0))})
	check(t, noisy.Sync(t.Context()))
	check(t, c.RateLimited("c", "noisy"))
	if got := len(payloads(t, c.Replay(t.Context(), client.Query{Chronicle: "c"}))); got != 4 {
		t.Errorf("there are %d events", got)
	}
}

func TestANegativeRateIsRefused(t *testing.T) {
	t.Parallel()
	_, err := serve(t).connect(t).LimitChronicle(t.Context(), "c", client.LimitChange{Rate: new(int64(-1))})
	wantError(t, err, client.ErrInvalidArgument)
}

// BenchmarkQuietBesideAFlood times a story's appends alone, and beside another client's story that is far over its rate.
// The two take turns, so that a busy machine slows both alike. An iteration is one turn of each.
func BenchmarkQuietBesideAFlood(b *testing.B) {
	const rate, appendsPerTurn, pause = 1_000_000, 1000, time.Millisecond
	s := serve(b)
	c, neighbour := s.connect(b), s.connect(b)
	quiet, noisy := acquire(b, c, "c", "quiet"), acquire(b, neighbour, "c", "noisy")
	limit(b, c, client.LimitChange{StoryRate: new(int64(rate))})
	turn := func() (times []time.Duration) {
		for payload := make([]byte, benchPayload); len(times) < appendsPerTurn; time.Sleep(pause) {
			began := time.Now()
			check(b, quiet.Append(b.Context(), payload))
			times = append(times, time.Since(began))
		}
		return times
	}
	var alone, beside []time.Duration
	for b.Loop() {
		alone = append(alone, turn()...)
		stop := flood(b, noisy, benchPayload)
		beside = append(beside, turn()...)
		wantError(b, awaitRefusal(neighbour), client.ErrRateLimited)
		stop()
		limit(b, c, client.LimitChange{StoryRate: new(int64(0))}) // for what the flood has left to go at once
		check(b, noisy.Sync(b.Context()))
		check(b, c.Flush(b.Context()))
		limit(b, c, client.LimitChange{StoryRate: new(int64(rate))})
	}
	stored := payloads(b, c.Replay(b.Context(), client.Query{Chronicle: "c", Stories: []string{"quiet"}}))
	if len(stored) != len(alone)+len(beside) {
		b.Fatalf("the quiet story has %d of %d events", len(stored), len(alone)+len(beside))
	}
	p99 := func(times []time.Duration) float64 {
		slices.Sort(times)
		return float64(times[len(times)*99/100].Microseconds())
	}
	b.ReportMetric(p99(alone), "p99-alone-µs")
	b.ReportMetric(p99(beside), "p99-beside-µs")
	b.ReportMetric(p99(beside)/p99(alone), "p99-ratio")
}

// awaitRefusal returns that of the noisy story, or nil if half a minute passes without one.
func awaitRefusal(c *client.Client) (refusal error) {
	for end := time.Now().Add(time.Minute / 2); refusal == nil && time.Now().Before(end); time.Sleep(time.Millisecond) {
		refusal = c.RateLimited("c", "noisy")
	}
	return refusal
}
