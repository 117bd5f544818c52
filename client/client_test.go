package client_test

import (
	"context"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/tidemark-log/tidemark/client"
)

func TestConnect(t *testing.T) {
	s := serve(t)
	t.Setenv("TIDEMARK_SERVER", "127.0.0.1:0, "+s.addr)
	t.Setenv("TIDEMARK_TOKEN", token)
	c, err := client.Connect(t.Context(), client.Options{})
	check(t, err)
	check(t, c.Close())

	for _, refused := range []struct {
		options client.Options
		kind    error
		number  int
	}{
		{client.Options{Token: "wrong"}, client.ErrNotAuthorized, -9},
		{client.Options{Servers: []string{"127.0.0.1:0"}}, client.ErrNoConnection, -8},
		{client.Options{Servers: []string{"no-port"}}, client.ErrInvalidArgument, -2},
	} {
		_, err := client.Connect(t.Context(), refused.options)
		wantError(t, err, refused.kind)
		if client.ErrorNumber(err) != refused.number {
			t.Errorf("%v has the number %d, want %d", err, client.ErrorNumber(err), refused.number)
		}
	}
}

func TestCloseAwaitsAppendsAndLeavesNothingRunning(t *testing.T) {
	s, ctx := serve(t), t.Context()
	reader := s.connect(t)
	before := goleak.IgnoreCurrent()
	c := s.connect(t)
	story := acquire(t, c, "c", "s")
	_, err := story.AppendAsync(ctx, []byte("last"))
	check(t, err)
	check(t, c.Close())
	check(t, c.Close())
	wantError(t, story.Append(ctx, nil), client.ErrClosed)
	wantError(t, c.Flush(ctx), client.ErrClosed)

	wantStrings(t, payloads(t, reader.Replay(ctx, client.Query{Chronicle: "c"})), "last")
	check(t, reader.DestroyStory(ctx, "c", "s", client.DestroyOptions{}))
	check(t, reader.Close())
	s.stop()
	goleak.VerifyNone(t, before)
}

func TestCatalog(t *testing.T) {
	c, ctx := serve(t).connect(t), t.Context()
	check(t, c.CreateChronicle(ctx, "b"))
	for _, story := range []string{"z", "", "x/y", ".."} {
		check(t, c.CreateStory(ctx, "a", story))
	}
	wantError(t, c.CreateChronicle(ctx, "a"), client.ErrExists)
	wantError(t, c.CreateStory(ctx, "a", "z"), client.ErrExists)
	wantError(t, c.CreateStory(ctx, "a", strings.Repeat("x", 256)), client.ErrInvalidArgument)
	wantError(t, c.CreateChronicle(ctx, "\xff"), client.ErrInvalidArgument)
	stories, err := c.Stories(ctx, "a")
	check(t, err)
	wantStrings(t, stories, "", "..", "x/y", "z")

	check(t, c.DestroyChronicle(ctx, "a", client.DestroyOptions{}))
	chronicles, err := c.Chronicles(ctx)
	check(t, err)
	wantStrings(t, chronicles, "b")
	_, err = c.Stories(ctx, "a")
	wantError(t, err, client.ErrNotExist)
	wantError(t, c.FlushChronicle(ctx, "a"), client.ErrNotExist)
}

func TestDestroyOfAnAcquiredStory(t *testing.T) {
	c, ctx := serve(t).connect(t), t.Context()
	old := acquire(t, c, "c", "s")
	check(t, old.Append(ctx, []byte("old")))
	check(t, c.FlushStory(ctx, "c", "s"))
	wantError(t, c.DestroyStory(ctx, "c", "s", client.DestroyOptions{}), client.ErrAcquired)
	check(t, c.DestroyStory(ctx, "c", "s", client.DestroyOptions{Force: true}))

	check(t, acquire(t, c, "c", "s").Append(ctx, []byte("new")))
	wantError(t, old.Append(ctx, []byte("stray")), client.ErrNotExist)
	wantStrings(t, payloads(t, c.Replay(ctx, client.Query{Chronicle: "c"})), "new")
}

func TestAnEndedContextStartsNothing(t *testing.T) {
	c := serve(t).connect(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, c.CreateChronicle(ended, "c"), context.Canceled)
	check(t, c.CreateChronicle(t.Context(), "c"))
}
