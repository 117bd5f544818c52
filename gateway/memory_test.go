package gateway_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/tidemark-log/tidemark/gateway"
	"github.com/tidemark-log/tidemark/internal/testing/gatewaytest"
)

// startSmall starts a gateway whose budget any one long line overdraws.
func startSmall(t *testing.T) *gatewaytest.Server {
	t.Helper()
	return start(t, gatewaytest.Options{Adjust: func(o *gateway.Options) { o.MemoryBytes = 256 << 10 }})
}

func awaitUsedMemory(t *testing.T, s *gatewaytest.Server) {
	t.Helper()
	eventually(t, "a request to use memory", func() bool {
		return !strings.Contains(s.Do("GET", "/metrics", "").Body, "tidemark_gateway_memory_bytes 0\n")
	})
}

func TestLongLinesTakeTurnsAndAStalledOneGivesWay(t *testing.T) {
	s := startSmall(t)
	long := strings.Repeat("x", 1<<20)
	stalled := dial(t, s, "POST "+events+" HTTP/1.1", "Transfer-Encoding: chunked")
	stalled.chunk("first\n" + long)
	awaitEvent(t, s, "first")
	awaitUsedMemory(t, s)
	want(t, s.Do("POST", events, "short"), 200)
	row := "head\n\"" + strings.Repeat(strings.Repeat("y", 1000)+"\n", 500) + "\"\n"
	var uploads sync.WaitGroup
	for range 2 {
		uploads.Go(func() { want(t, s.Do("POST", events, long+"\n"+long), 200, `"events":2`) })
		uploads.Go(func() { want(t, s.Do("POST", events+"?format=csv", row), 200, `"events":1`) })
	}
	uploads.Wait()
	want(t, stalled.answer(), 429, "stalled", "serve.memory_cap_mb", `"durable_line":1`)
	awaitMetric(t, s, "memory_bytes 0")
}

func TestAnUploadThatIsQuietUsesNoMemory(t *testing.T) {
	s := startSmall(t)
	quiet := dial(t, s, "POST "+events+" HTTP/1.1", "Transfer-Encoding: chunked")
	quiet.chunk(strings.Repeat(strings.Repeat("x", 30<<10)+"\n", 20) + "last\n")
	awaitEvent(t, s, "last")
	awaitMetric(t, s, "memory_bytes 0")
}

func TestReadersTakeTurnsAndAStalledOneGivesWay(t *testing.T) {
	s := startSmall(t)
	huge, long := strings.Repeat("h", 15<<20), strings.Repeat("x", 300<<10) // the first is more than sockets buffer
	want(t, s.Do("POST", "/v1/chronicles/c/stories/huge/events", huge), 200)
	want(t, s.Do("POST", events, "a"+long+"\nb"+long+"\nshort\nc"+long), 200)
	dial(t, s, "GET /v1/chronicles/c/stories/huge/events HTTP/1.1")
	awaitUsedMemory(t, s)

	var readers, caughtUp sync.WaitGroup
	for range 4 {
		caughtUp.Add(1)
		readers.Go(func() {
			follower := open(t, s.Request("GET", events+"?follow&format=raw", nil))
			for i, payload := range []string{"a" + long, "b" + long, "short", "c" + long, "d" + long, "tiny", "e" + long} {
				if line, err := follower.ReadString('\n'); line != payload+"\n" {
					t.Errorf("event %d is %.20q, %v", i, line, err)
				}
				if i == 3 {
					caughtUp.Done()
				}
			}
		})
	}
	caughtUp.Wait()
	want(t, s.Do("POST", events, "d"+long+"\ntiny\ne"+long), 200)
	readers.Wait()
	awaitMetric(t, s, "aborted_total 1")
	awaitMetric(t, s, "memory_bytes 0") // though the followers are still there
}
