package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/internal/testing/rig"
	"github.com/tidemark-log/tidemark/scenarios"
)

// The workload. Writers share one story at a time, and one more client pipelines
// bursts into another. Both are replaced each turn, which bounds porcupine's search.
const (
	writers, readers = 4, 3
	turn             = 10 * time.Second
	burstEvents      = 50
	// retryFor is short enough for some appends to end in doubt.
	retryFor = 4 * time.Second
)

// workload is what the clients have in common.
type workload struct {
	recorder  *scenarios.Recorder
	began     time.Time
	events    atomic.Int64
	following sync.WaitGroup
}

func (w *workload) turnNow() int { return int(time.Since(w.began) / turn) }

func storyOf(turn int, bursts bool) scenarios.StoryName {
	if bursts {
		return scenarios.StoryName{Chronicle: "bursts", Story: fmt.Sprint(turn)}
	}
	return scenarios.StoryName{Chronicle: "singles", Story: fmt.Sprint(turn)}
}

// actor is one client, which takes one step at a time.
type actor struct {
	*workload
	number int
	client *client.Client
	dice   *rand.Rand

	name  scenarios.StoryName
	story *client.Story // nil if it has not been acquired
}

// act takes steps until it is told to stop, which does not interrupt one.
func (a *actor) act(ctx, stop context.Context) {
	step, pace := a.read, 300*time.Millisecond
	if a.number < writers {
		step, pace = a.write, 60*time.Millisecond
	} else if a.number == writers {
		step, pace = a.burst, time.Second
	}
	for rig.Sleep(stop, time.Duration(a.dice.Int64N(int64(pace)))) {
		step(ctx)
	}
}

func (a *actor) acquire(ctx context.Context, name scenarios.StoryName) bool {
	if a.story != nil && a.name == name {
		return true
	}
	if a.story != nil {
		_ = a.story.Release(ctx) // each append's own outcome is in the history
	}
	end := a.recorder.Acquire(a.number, name)
	story, err := a.client.Acquire(ctx, name.Chronicle, name.Story)
	end(err)
	a.name, a.story = name, story
	return err == nil
}

// drawEvent returns a time that no other event has, since its digits below the
// millisecond count the events. Some are late enough for their window to be in the archive.
func (a *actor) drawEvent() (time.Time, []byte) {
	count, t := a.events.Add(1), time.Now()
	if a.dice.IntN(10) == 0 {
		t = t.Add(-time.Duration(a.dice.Int64N(int64(2 * turn))))
	}
	t = t.Truncate(time.Millisecond).Add(time.Duration(count) % time.Millisecond)
	return t, []byte(strings.Repeat(fmt.Sprint(count, " "), a.dice.IntN(30)))
}

func (a *actor) write(ctx context.Context) {
	if a.acquire(ctx, storyOf(a.turnNow(), false)) {
		t, payload := a.drawEvent()
		end := a.recorder.Append(a.number, a.name, t, payload, false)
		end(a.story.AppendAt(ctx, t, payload))
	}
}

func (a *actor) burst(ctx context.Context) {
	if !a.acquire(ctx, storyOf(a.turnNow(), true)) {
		return
	}
	for range burstEvents {
		t, payload := a.drawEvent()
		end := a.recorder.Append(a.number, a.name, t, payload, true)
		ack, err := a.story.AppendAtAsync(ctx, t, payload)
		if err != nil {
			end(err)
			return
		}
		defer func() { end(ack.Wait(ctx)) }()
	}
}

// read mostly races with the writers, and sometimes looks at what only the archive has.
func (a *actor) read(ctx context.Context) {
	turn := a.turnNow()
	if a.dice.IntN(4) == 0 {
		turn = a.dice.IntN(turn + 1)
	}
	switch name := storyOf(turn, a.dice.IntN(4) == 0); a.dice.IntN(4) {
	case 0:
		_ = a.replay(ctx, name, time.Time{}, 1+a.dice.IntN(20))
	case 1:
		_ = a.replay(ctx, name, time.Now().Add(-3*time.Second), 0)
	default:
		_ = a.replay(ctx, name, time.Time{}, 0)
	}
}

// replay records one, and returns why it is not complete.
func (a *actor) replay(ctx context.Context, name scenarios.StoryName, since time.Time, newest int) error {
	q := client.Query{Chronicle: name.Chronicle, Stories: []string{name.Story}, Since: since}
	reading, r := a.recorder.Replay(a.number, name, since, newest), a.client.Replay(ctx, q)
	if newest > 0 {
		r = a.client.Playback(ctx, q, newest) // neither begins before its first event is asked for
	}
	for e := range r.All() {
		reading.Saw(e.Time, e.Data)
	}
	reading.End(wire.State(r.State()), r.Err())
	if r.Err() == nil && r.State() != client.Complete {
		return fmt.Errorf("the replay of %v is %v: %q", name, r.State(), r.Reasons())
	}
	return r.Err()
}
