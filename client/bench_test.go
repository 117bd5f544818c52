package client_test

import (
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"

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
	check(b, replay.Err())
	if count != b.N {
		b.Fatalf("replayed %d events of %d", count, b.N)
	}
}

func BenchmarkAppendOneAtATime(b *testing.B) {
	story, payload := acquire(b, serve(b).connect(b), "bench", "s"), make([]byte, benchPayload)
	for b.Loop() {
		check(b, story.Append(b.Context(), payload))
	}
}

// acquireNew makes b.N stories, many at once, as the nodes of a job that starts do.
func acquireNew(b *testing.B, c *client.Client) []*client.Story {
	stories, nodes := make([]*client.Story, b.N), new(errgroup.Group)
	nodes.SetLimit(64)
	b.ResetTimer()
	for i := range stories {
		nodes.Go(func() (err error) {
			stories[i], err = c.Acquire(b.Context(), "bench", strconv.Itoa(i))
			return err
		})
	}
	check(b, nodes.Wait())
	return stories
}

func BenchmarkSizingAcquire(b *testing.B) {
	acquireNew(b, serve(b).connect(b))
	b.StopTimer()
}

// BenchmarkSizingFile is the time for which a file of one event occupies a grapher, once its directory is there.
func BenchmarkSizingFile(b *testing.B) {
	c := serve(b).connect(b)
	stories := acquireNew(b, c)
	for range 2 {
		b.StopTimer()
		for _, story := range stories {
			check(b, story.Append(b.Context(), make([]byte, benchPayload)))
		}
		b.ResetTimer()
		b.StartTimer()
		check(b, c.Flush(b.Context()))
	}
	b.StopTimer()
}

// BenchmarkFollow times an append and its way to a follower. One with a condition also looks up the story's labels.
func BenchmarkFollow(b *testing.B) {
	for name, where := range map[string][]string{"plain": nil, "where": {"job=7"}} {
		b.Run(name, func(b *testing.B) {
			c := serve(b).connect(b)
			s := acquire(b, c, "c", "s")
			r := c.Follow(b.Context(), client.Query{Chronicle: "c", Where: where})
			defer r.Close()
			for b.Loop() {
				check(b, s.Append(b.Context(), []byte("job=7")))
				if !r.Next() {
					b.Fatal(r.Err())
				}
			}
		})
	}
}
