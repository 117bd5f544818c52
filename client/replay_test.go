package client_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
)

// deal appends the seconds from 0 to 5 to three stories in turn, newest first.
func deal(t *testing.T, c *client.Client) {
	for second := 5; second >= 0; second-- {
		story := acquire(t, c, "c", []string{"app/a", "app/b", "db"}[second%3])
		check(t, story.AppendAt(t.Context(), time.Unix(int64(second), 0), []byte(strconv.Itoa(second))))
		check(t, story.Release(t.Context()))
	}
}

func TestQueries(t *testing.T) {
	c, ctx := serve(t, "serve.keepers=3", "keeper.archive_visibility_delay_secs=0").connect(t), t.Context()
	deal(t, c)
	for range 2 {
		for want, q := range map[string]client.Query{
			"0 1 2 3 4 5": {Since: time.Unix(-100, 0), Until: time.Unix(1<<40, 0)},
			"2 5":         {Stories: []string{"db", "db"}},
			"0 1 3 4":     {Match: "app*"},
			"1 2 4 5":     {Match: "*b", Stories: []string{"db"}},
			"1 2 3":       {Since: time.Unix(1, 0), Until: time.Unix(4, 0)},
			"0 1 4 5":     {Grep: "[^23]"},
			"0 3":         {Grep: "^[023]$", Match: "app*"},
			"":            {Until: time.Unix(0, 0)},
		} {
			q.Chronicle = "c"
			all := strings.Fields(want)
			wantStrings(t, payloads(t, c.Replay(ctx, q)), all...)
			wantStrings(t, payloads(t, c.Playback(ctx, q, 3)), all[max(len(all)-3, 0):]...)
		}
		check(t, c.Flush(ctx))
	}
}

func TestQueriesThatAreRefused(t *testing.T) {
	c, ctx := serve(t).connect(t), t.Context()
	deal(t, c)
	for r, kind := range map[*client.Replay]error{
		c.Replay(ctx, client.Query{Chronicle: "absent"}):                             client.ErrNotExist,
		c.Replay(ctx, client.Query{Chronicle: "c", Stories: []string{"absent"}}):     client.ErrNotExist,
		c.Replay(ctx, client.Query{Chronicle: "c", Match: "absent*"}):                client.ErrNotExist,
		c.Replay(ctx, client.Query{Chronicle: "c", Match: "["}):                      client.ErrInvalidArgument,
		c.Replay(ctx, client.Query{Chronicle: "c", Grep: "("}):                       client.ErrInvalidArgument,
		c.Follow(ctx, client.Query{Chronicle: "c", Grep: "\xff"}):                    client.ErrInvalidArgument,
		c.Replay(ctx, client.Query{Chronicle: "c", Grep: strings.Repeat("a", 4097)}): client.ErrInvalidArgument,
		c.Playback(ctx, everything, -1):                                              client.ErrInvalidArgument,
	} {
		if r.Next() || r.State() != client.Partial {
			t.Errorf("a replay that should fail with %v is %v", kind, r.State())
		}
		wantError(t, r.Err(), kind)
	}
}

func TestAMissingFileMakesAReplayPartial(t *testing.T) {
	s, ctx := serve(t, "keeper.archive_visibility_delay_secs=0", "player.keeper_timeout_secs=0.5"), t.Context()
	c := s.connect(t)
	deal(t, c)
	check(t, c.Flush(ctx))
	files, err := c.Files(ctx, "c", "db")
	check(t, err)
	for _, f := range files {
		check(t, os.Remove(filepath.Join(f.Root, f.Path)))
	}
	var got []string
	r := c.Replay(ctx, everything)
	for e := range r.All() {
		got = append(got, string(e.Data))
	}
	wantStrings(t, got, "0", "1", "3", "4")
	wantError(t, r.Err(), client.ErrPartial)
	if !strings.Contains(strings.Join(r.Reasons(), " "), files[0].Path) {
		t.Errorf("the reasons are %q", r.Reasons())
	}
}

func TestTailGoesOnThroughARestart(t *testing.T) {
	s := serve(t)
	c := s.connect(t)
	deal(t, c)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tail, story := c.Tail(ctx, everything, 1), acquire(t, c, "c", "app/a")
	wantNext := func(story, payload string) {
		t.Helper()
		if !tail.Next() {
			t.Fatal(tail.Err())
		}
		wantStrings(t, []string{tail.Event().Story, string(tail.Event().Data)}, story, payload)
	}
	wantNext("db", "5")
	check(t, story.AppendAt(ctx, time.Unix(1, 0), []byte("late")))
	wantNext("app/a", "late")
	s.stop()
	s.start(t)
	check(t, story.Append(ctx, []byte("after")))
	wantNext("app/a", "after")

	cancel()
	if tail.Next() {
		t.Errorf("got %+v after the end", tail.Event())
	}
	wantError(t, tail.Err(), context.Canceled)
}

func TestOnlyAReplayThatAllowsItHasItsDataOverwritten(t *testing.T) {
	c := serve(t).connect(t)
	story, err := c.Acquire(t.Context(), "rack", "fans")
	check(t, err)
	const events = 200 // of which a page takes eight
	payload := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 64<<10) }
	for i := range events {
		_, err := story.AppendAsync(t.Context(), payload(i))
		check(t, err)
	}
	check(t, story.Sync(t.Context()))
	var kept [][]byte
	for _, reuse := range []bool{false, true, true} {
		replay, n := c.Replay(t.Context(), client.Query{Chronicle: "rack", ReuseData: reuse}), 0
		for e := range replay.All() {
			if !bytes.Equal(e.Data, payload(n)) {
				t.Fatalf("with ReuseData %v, event %d is wrong", reuse, n)
			}
			n++
			if !reuse {
				kept = append(kept, e.Data)
			}
		}
		if replay.Err() != nil || n != events {
			t.Fatalf("with ReuseData %v: %d events, and %v", reuse, n, replay.Err())
		}
	}
	for i, data := range kept {
		if !bytes.Equal(data, payload(i)) {
			t.Fatalf("event %d has changed since it was replayed", i)
		}
	}
}
