package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
)

var everything = client.Query{Chronicle: "c"}

func TestPayloadsAndTheirLimits(t *testing.T) {
	c, ctx := serve(t).connect(t), t.Context()
	story := acquire(t, c, "c", "s")
	want := []string{"", "\x00\xff\n", strings.Repeat("x", client.MaxEventBytes)}
	for _, payload := range want {
		check(t, story.Append(ctx, []byte(payload)))
	}
	for _, err := range []error{
		story.Append(ctx, make([]byte, client.MaxEventBytes+1)),
		story.AppendAt(ctx, time.Unix(-1, 0), nil),
		story.AppendAt(ctx, time.Now().Add(24*time.Hour), nil),
	} {
		wantError(t, err, client.ErrInvalidArgument)
		if errors.Is(err, client.ErrOutcomeUnknown) {
			t.Errorf("a refusal is in doubt: %v", err)
		}
	}
	check(t, story.Release(ctx))
	wantError(t, story.Append(ctx, nil), client.ErrNotAcquired)

	wantStrings(t, payloads(t, c.Replay(ctx, everything)), want...)
	check(t, c.Flush(ctx))
	files, err := c.Files(ctx, "c", "s")
	check(t, err)
	var archived int64
	for _, f := range files {
		archived += f.Events
	}
	if archived != int64(len(want)) {
		t.Errorf("the archive has %+v", files)
	}
}

func TestOneHandleServesManyGoroutines(t *testing.T) {
	const writers, each = 8, 50
	c, ctx := serve(t, "serve.keepers=3").connect(t), t.Context()
	story := acquire(t, c, "c", "s")
	var running sync.WaitGroup
	for w := range writers {
		running.Go(func() {
			var buffer []byte // reused, since the library copies
			for i := range each {
				buffer = fmt.Appendf(buffer[:0], "%d %d", w, i)
				if _, err := story.AppendAsync(ctx, buffer); err != nil {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	check(t, story.Sync(ctx))
	var next [writers]int
	all := payloads(t, c.Replay(ctx, everything))
	for _, payload := range all {
		w := payload[0] - '0'
		wantStrings(t, []string{payload}, fmt.Sprintf("%d %d", w, next[w]))
		next[w]++
	}
	if len(all) != writers*each {
		t.Errorf("%d events replay", len(all))
	}
}

func TestARefusedAsyncAppendEndsTheDurablePrefix(t *testing.T) {
	c, ctx := serve(t).connect(t), t.Context()
	story, now := acquire(t, c, "c", "s"), time.Now()
	var acks []client.Ack
	for i, at := range []time.Time{now, now.Add(24 * time.Hour), now} {
		ack, err := story.AppendAtAsync(ctx, at, fmt.Append(nil, i))
		check(t, err)
		acks = append(acks, ack)
	}
	check(t, acks[0].Wait(ctx))
	wantError(t, acks[1].Wait(ctx), client.ErrInvalidArgument)
	check(t, acks[2].Wait(ctx))
	if durable, failure := story.Progress(); durable != 1 || failure == nil {
		t.Errorf("the progress is %d, %v", durable, failure)
	}
	wantError(t, story.Sync(ctx), client.ErrInvalidArgument)
	check(t, story.Sync(ctx))
	wantStrings(t, payloads(t, c.Replay(ctx, everything)), "0", "2")
}

func TestAppendsRideOutARestart(t *testing.T) {
	s, ctx := serve(t), t.Context()
	c := s.connect(t)
	story, impatient := acquire(t, c, "c", "s"), acquire(t, s.connectWith(t, -1), "c", "other")
	check(t, story.Append(ctx, []byte("before")))
	s.stop()
	wantError(t, impatient.Append(ctx, []byte("never")), client.ErrNoConnection)

	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	err := story.Append(brief, []byte("in doubt"))
	wantError(t, err, client.ErrTimedOut)
	wantError(t, err, client.ErrOutcomeUnknown)
	ack, err := story.AppendAsync(ctx, []byte("during"))
	check(t, err)

	s.start(t)
	check(t, ack.Wait(ctx))
	wantStrings(t, payloads(t, c.Replay(ctx, everything)), "before", "in doubt", "during")
}

func TestOnlyBeginGivesALoadItsTime(t *testing.T) {
	ctx := t.Context()
	load, err := acquire(t, serve(t).connect(t), "c", "s").Load(ctx, "name")
	check(t, err)
	first := time.Unix(0, 0)
	for _, step := range []struct {
		call func() (time.Time, error)
		want time.Time
	}{
		{func() (time.Time, error) { return load.Began(ctx) }, time.Time{}},
		{func() (time.Time, error) { return load.Begin(ctx, first) }, first},
		{func() (time.Time, error) { return load.Begin(ctx, time.Now()) }, first},
		{func() (time.Time, error) { return load.Began(ctx) }, first},
	} {
		if got, err := step.call(); err != nil || !got.Equal(step.want) {
			t.Fatalf("got %v and %v, want %v", got, err, step.want)
		}
	}
}

func TestALoadStoresEachLineOnce(t *testing.T) {
	s, ctx := serve(t), t.Context()
	run := func(name string, lines ...string) {
		story := acquire(t, s.connect(t), "c", "s")
		load, err := story.Load(ctx, name)
		check(t, err)
		for i, line := range lines {
			_, err := load.Append(ctx, 0, int64(i+1), time.Time{}, []byte(line))
			check(t, err)
		}
		check(t, story.Release(ctx))
	}
	run("first", "a", "a")
	run("second", "other")
	run("first", "a", "a", "b")
	wantStrings(t, payloads(t, s.connect(t).Replay(ctx, everything)), "a", "a", "b", "other")
}
