package client_test

import (
	"errors"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
)

func TestRetentionRaisesAFloor(t *testing.T) {
	c, ctx := serve(t).connect(t), t.Context()
	check(t, c.CreateStoryWith(ctx, "web", "audit", client.CreateOptions{Retention: &client.Retention{}}))
	old, app := time.Now().Add(-48*time.Hour), acquire(t, c, "web", "app")
	check(t, acquire(t, c, "web", "audit").AppendAt(ctx, old, []byte("kept")))
	check(t, app.AppendAt(ctx, old, []byte("expired")))
	check(t, app.Append(ctx, []byte("new")))

	wantError(t, c.RetainChronicle(ctx, "web", client.Retention{Inherit: true}), client.ErrInvalidArgument)
	wantError(t, c.RetainChronicle(ctx, "web", client.Retention{Bytes: -1}), client.ErrInvalidArgument)
	wantError(t, c.RetainChronicle(ctx, "web", client.Retention{Age: -1}), client.ErrInvalidArgument)
	check(t, c.RetainChronicle(ctx, "web", client.Retention{Age: time.Hour}))
	var err error
	for deadline := time.Now().Add(time.Minute); err == nil && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		err = app.AppendAt(ctx, old, []byte("expired")) // until the keeper has heard
	}
	if !errors.Is(err, client.ErrExpired) || !errors.Is(err, client.ErrInvalidArgument) {
		t.Fatalf("an append below the floor: %v", err)
	}

	r, floor, err := c.StoryRetention(ctx, "web", "app")
	check(t, err)
	if r != (client.Retention{Age: time.Hour, Inherit: true}) || !floor.After(old) || time.Since(floor) < time.Hour {
		t.Errorf("the story has %+v, and its floor is %v", r, floor)
	}
	replay := c.Replay(ctx, client.Query{Chronicle: "web"})
	wantStrings(t, payloads(t, replay), "kept", "new")
	if !replay.Floor("app").Equal(floor) || !replay.Floor("audit").IsZero() || !replay.Floor("absent").IsZero() {
		t.Errorf("the replay's floors are %v and %v, and the first story's is %v", replay.Floor("app"), replay.Floor("audit"), floor)
	}
}
