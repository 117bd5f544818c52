package main

import (
	"context"
	"io"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/upload"
)

// briefWindows keep chunks moving, so that kills land in every stage of their way.
var briefWindows = []string{
	"--set", "keeper.story_chunk_duration_secs=0.1", "--set", "keeper.acceptance_window_secs=0",
	"--set", "keeper.archive_visibility_delay_secs=0", "--set", "keeper.wal_cap_mb=32",
	"--set", "grapher.story_chunk_duration_secs=0.2", "--set", "grapher.acceptance_window_secs=0",
	"--set", "grapher.watermark_report_interval_secs=0.05",
}

// steadyWriter appends numbered lines to a story until it is stopped.
type steadyWriter struct {
	story string
	acked atomic.Int64
}

func (w *steadyWriter) run(ctx context.Context, c *client.Client, burst int, stop *atomic.Bool) error {
	story, err := c.Acquire(ctx, "c", w.story)
	for n := 0; err == nil && !stop.Load(); n += burst {
		for i := n; i < n+burst && err == nil; i++ {
			_, err = story.AppendAsync(ctx, []byte(strings.TrimSuffix(numberedLines(i, i+1), "\n")))
		}
		if err == nil {
			err = story.Sync(ctx)
		}
		if err == nil {
			w.acked.Add(int64(burst))
		}
	}
	return err
}

func TestAcknowledgedEventsSurviveKills(t *testing.T) {
	t.Parallel()
	const kills = 50
	s, settings := newSandbox(t), append([]string{"--set", "serve.keepers=3"}, briefWindows...)
	server := s.serve(settings...)
	var (
		running sync.WaitGroup
		stop    atomic.Bool
		writers []*steadyWriter
	)
	t.Cleanup(running.Wait)
	for _, burst := range []int{1, 10, 100} {
		w, c := &steadyWriter{story: "burst-" + strconv.Itoa(burst)}, s.connect()
		writers = append(writers, w)
		running.Go(func() {
			if err := w.run(t.Context(), c, burst, &stop); err != nil {
				t.Errorf("%s: %v", w.story, err)
			}
		})
	}
	// A life is too short for most chunks to reach the archive by themselves.
	flusher := s.connect()
	running.Go(func() {
		for !stop.Load() && t.Context().Err() == nil {
			if err := flusher.Flush(t.Context()); err != nil {
				t.Errorf("flush: %v", err)
				return
			}
			time.Sleep(20 * time.Millisecond)
		}
	})
	piped, stdin := s.startPiped("append", "c", "piped")

	for kill := range kills {
		// Each life of the server takes appends, or the kills would prove little.
		w := writers[kill%len(writers)]
		before := w.acked.Load()
		eventually(t, "an acknowledgement", func() bool { return w.acked.Load() > before || t.Failed() })
		time.Sleep(rand.N(150 * time.Millisecond))
		feed(t, stdin, numberedLines(100*kill, 100*kill+100))
		server.kill()
		server = s.serve(settings...)
	}
	stop.Store(true)
	running.Wait()
	check(t, stdin.Close())
	piped.exits(exitDone)

	total := 100 * kills
	sameLines(t, "piped", s.run("replay", "c", "piped", "-o", "raw"), numberedLines(0, total))
	for _, w := range writers {
		total += int(w.acked.Load())
		sameLines(t, w.story, s.run("replay", "c", w.story, "-o", "raw"), numberedLines(0, int(w.acked.Load())))
	}
	t.Logf("%d events acknowledged across %d kills; %d files", total, kills, strings.Count(s.run("archive", "ls"), "\n"))
}

func TestFollowerGoesOnThroughKills(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := s.serve()
	s.run("create", "c", "s")
	follower := s.start("replay", "c", "-f", "-o", "raw")
	for round := range 5 {
		s.write("input", numberedLines(100*round, 100*round+100))
		s.run("append", "c", "s", "input")
		follower.awaits(&follower.stdout, "\n") // one that has not yet connected does not wait for a server
		server.kill()
		server = s.serve()
	}
	follower.awaits(&follower.stdout, numberedLines(499, 500))
	sameLines(t, "the follower", follower.signal(syscall.SIGINT).exits(exitDone).stdout.String(), numberedLines(0, 500))
}

func TestLoadThatIsKilledAndRunAgain(t *testing.T) {
	t.Parallel()
	const count = 200_000
	s, all := newSandbox(t), numberedLines(0, count)
	server := s.serve(briefWindows...)
	first, stdin := s.startPiped("append", "c", "s", "--id", "big")
	feed(t, stdin, numberedLines(0, count/4))
	s.awaitEvent("c", "s", strings.TrimSpace(numberedLines(count/4-1, count/4)))
	feed(t, stdin, numberedLines(count/4, count/2))
	first.kill()
	server.kill()

	s.serve(briefWindows...)
	stored := strings.Count(s.run("replay", "c", "s"), "\n")
	t.Logf("%d lines of %d were stored before the kill", stored, count)
	if stored < count/4 || stored > count/2 {
		t.Fatal("the load did not stop half way")
	}
	s.write("input", all)
	s.run("append", "c", "s", "input", "--id", "big")
	sameLines(t, "the second run", s.run("replay", "c", "s", "-o", "raw"), all)
	s.run("flush")
	s.run("append", "c", "s", "input", "--id", "big")
	sameLines(t, "a third", s.run("replay", "c", "s", "-o", "raw"), all)
}

var durablePrefix = regexp.MustCompile(`durable: .* up to and including \S+:(\d+);`)

// durableLines returns the line up to which a failed append says that all is stored.
func durableLines(c *child) int {
	c.t.Helper()
	match := durablePrefix.FindStringSubmatch(c.stderr.String())
	if match == nil {
		c.t.Fatalf("no durable prefix is named:\n%s", &c.stderr)
	}
	n, err := strconv.Atoi(match[1])
	check(c.t, err)
	return n
}

func TestOnlyAnExactPrefixIsFollowedByAdviceToAppendTheRest(t *testing.T) {
	t.Parallel()
	for sent, exact := range map[uint64]bool{2: true, 3: false} {
		u := appending{outcome: upload.Outcome{Sent: sent, Durable: 2, Name: "app.log", Line: 2}}
		if message := u.account(errSignal).Error(); strings.Contains(message, "append only the rest") != exact {
			t.Errorf("with %d events sent: %s", sent, message)
		}
	}
}

func TestInterruptedAppendNamesWhatIsDurable(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	load, stdin := s.startPiped("append", "c", "s")
	feed(t, stdin, "one\n\ntwo\nunfinished")
	s.awaitEvent("c", "s", "two") // though the pipe is still open
	s.start("destroy", "c", "--yes").exits(exitFailed, "a client has acquired", "--force")

	load.signal(syscall.SIGINT).exits(exitFailed, "interrupted", "durable: 2 events, up to and including stdin:3; nothing after that")
	sameLines(t, "the story", s.run("replay", "c", "-o", "raw"), "one\ntwo\n")
	s.run("destroy", "c", "--yes")
}

func TestInterruptedFloodNamesWhatIsDurable(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	load, stdin := s.startPiped("append", "c", "s")
	feed(t, stdin, numberedLines(0, 20_000))
	go func() { _, _ = io.WriteString(stdin, numberedLines(20_000, 100_000)) }() // until the load ends
	durable := durableLines(load.signal(syscall.SIGINT).exits(exitFailed))
	if got := s.run("replay", "c", "-o", "raw"); !strings.HasPrefix(got, numberedLines(0, durable)) {
		t.Errorf("%d lines are said to be durable, and %d replay", durable, strings.Count(got, "\n"))
	}
}

func TestAppendGivesUpThoughItsInputIsQuiet(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := s.serve()
	load, stdin := s.startPiped("append", "c", "s", "--retry-for", "1s")
	feed(t, stdin, "one\n")
	s.awaitEvent("c", "s", "one")
	feed(t, stdin, "two\n") // which is sent only once the first has been acknowledged
	s.awaitEvent("c", "s", "two")
	server.kill()
	feed(t, stdin, "three\n")
	if durable := durableLines(load.exits(exitFailed, "tidemark serve", "later lines may or may not")); durable > 2 {
		t.Errorf("%d lines are said to be durable", durable)
	}
	sameLines(t, "the story", s.run("replay", "c", "-o", "raw", "--data", "data"), "one\ntwo\n")
}

func TestAppendWaitsForAServerThatIsDown(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve().kill()
	s.write("input", "hello\n")
	load := s.start("append", "c", "s", "input")
	load.awaits(&load.stderr, "trying for 1m0s")
	s.serve()
	load.exits(exitDone)
	sameLines(t, "the story", s.run("replay", "c", "-o", "raw"), "hello\n")
}

func TestForcedDestroyFailsTheWriter(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	load, stdin := s.startPiped("append", "c", "s")
	feed(t, stdin, "one\n")
	s.awaitEvent("c", "s", "one")
	s.run("destroy", "c", "s", "--yes", "--force")
	feed(t, stdin, "two\n")
	if said := load.exits(exitFailed, "destroyed").stderr.String(); strings.Contains(said, "durable") {
		t.Errorf("the events are gone, yet it says:\n%s", said)
	}
	sameLines(t, "the stories", s.run("ls", "c"), "")
}
