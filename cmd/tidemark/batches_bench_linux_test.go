package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/tidemark-log/tidemark/client"
)

// BenchmarkSmallBatches has a default server take one-event batches while it cannot write its
// archive, and then replays them after a kill. Run it with -benchtime 10000000x.
func BenchmarkSmallBatches(b *testing.B) {
	const stories = 1000
	b.Setenv("TIDEMARK_TOKEN", benchToken)
	data := filepath.Join(b.TempDir(), "data")
	start := func() (*running, *client.Client) {
		server := &running{child: launch(b, exec.Command("tidemark", "serve", "--data", data, "--listen", anyPort, "--http", anyPort))}
		c, err := client.Connect(b.Context(), client.Options{Servers: []string{server.address()}, Token: benchToken})
		check(b, err)
		return server, c
	}
	server, c := start()
	check(b, os.WriteFile(filepath.Join(data, "archive", "c"), nil, 0o600)) // where the chronicle's directory should be
	b.ResetTimer()
	var writers sync.WaitGroup
	failures := make([]error, stories)
	for i := range min(stories, b.N) {
		writers.Go(func() {
			story, err := c.Acquire(b.Context(), "c", strconv.Itoa(i))
			for n := i; n < b.N && err == nil; n += stories {
				err = story.Append(b.Context(), []byte("e"))
			}
			failures[i] = err
		})
	}
	writers.Wait()
	b.StopTimer()
	check(b, errors.Join(append(failures, c.Close())...))
	b.ReportMetric(float64(peakKiBOf(b, server)>>10), "server-peak-MiB")
	server.kill()

	server, c = start()
	defer server.kill()
	check(b, c.Close())
	replay := launch(b, exec.Command("tidemark", "replay", "c", "-o", "raw", "--server", server.address())).exits(0)
	if lines := len(replay.stdout.String()) / len("e\n"); lines != b.N {
		b.Fatalf("%d events were acknowledged, and %d replay", b.N, lines)
	}
	b.ReportMetric(float64(peakKiBOf(b, server)>>10), "restart-and-replay-peak-MiB")
}
