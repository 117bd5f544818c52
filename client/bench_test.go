package client_test

import (
	"testing"

	"github.com/tidemark-log/tidemark/client"
)

const benchPayload = 128

func fill(b *testing.B, c *client.Client) {
	story, payload := acquire(b, c, "bench", "s"), make([]byte, benchPayload)
	ctx := b.Context()
	b.ResetTimer()
	for range b.N {
		if _, err := story.AppendAsync(ctx, payload); err != nil {
			b.Fatal(err)
		}
	}
	check(b, story.Release(ctx))
	check(b, c.Flush(ctx))
}

func BenchmarkAppendAndFlush(b *testing.B) {
	b.SetBytes(benchPayload)
	b.ReportAllocs()
	fill(b, serve(b).connect(b))
}

func BenchmarkReplay(b *testing.B) {
	c := serve(b).connect(b)
	fill(b, c)
	b.SetBytes(benchPayload)
	b.ReportAllocs()
	b.ResetTimer()
	replay, count := c.Replay(b.Context(), client.Query{Chronicle: "bench"}), 0
	for range replay.All() {
		count++
	}
	if check(b, replay.Err()); count != b.N {
		b.Fatalf("replayed %d events of %d", count, b.N)
	}
}

func BenchmarkAppendOneAtATime(b *testing.B) {
	story, payload := acquire(b, serve(b).connect(b), "bench", "s"), make([]byte, benchPayload)
	for b.Loop() {
		check(b, story.Append(b.Context(), payload))
	}
}
