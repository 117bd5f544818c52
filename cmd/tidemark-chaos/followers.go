package main

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/internal/testing/rig"
)

// followEach gives each turn's story a follower, once it has an event. They go on until the
// context ends, which is after the faults. One that a fault has ended is not begun again.
func (a *actor) followEach(ctx, stop context.Context) {
	for next := 0; rig.Sleep(stop, time.Second); {
		if now := a.turnNow(); next <= now && a.replay(ctx, storyOf(now, false), time.Time{}, 1) == nil {
			a.following.Go(func() { a.follow(ctx, now) })
			next = now + 1
		}
	}
}

func (a *actor) follow(ctx context.Context, turn int) {
	name := storyOf(turn, false)
	reading, r := a.recorder.Follow(a.number, name), a.client.Follow(ctx, client.Query{Chronicle: name.Chronicle, Stories: []string{name.Story}})
	for e := range r.All() {
		reading.Saw(e.Time, e.Data)
	}
	if err := r.Err(); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
		reading.End(wire.State_DEGRADED, err) // However it has ended, it must have passed over no event.
	}
}
