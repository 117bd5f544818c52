package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// lossUnder describes the events that a new retention would delete at once, or returns
// "" if there are none. What the present one is about to delete is no loss.
func lossUnder(ctx context.Context, c *client.Client, scope []string, r client.Retention) (string, error) {
	present, err := keptOf(ctx, c, scope)
	if err != nil || r.Inherit && present.Inherited {
		return "", err
	}
	joins := r.Inherit // The story then counts against a size that others share.
	if joins {
		r, err = c.ChronicleRetention(ctx, scope[0])
		if err != nil {
			return "", err
		}
	}
	if tighter(r.Age, present.limits.Age) {
		cutoff := time.Now().Add(-r.Age)
		if found, err := hasEventsBefore(ctx, c, scope, cutoff); found || err != nil {
			return fmt.Sprintf("the events of %s from before %s", scopeLabel(scope), lines.FormatTime(cutoff.Truncate(time.Second), nil)), err
		}
	}
	if tighter(r.Bytes, present.limits.Bytes) || joins && r.Bytes > 0 {
		sharers := scope
		if joins {
			sharers = scope[:1]
		}
		if bytes, err := archivedBytes(ctx, c, sharers, scope); bytes > r.Bytes || err != nil {
			return fmt.Sprintf("the events of %s beyond the newest %s of %s", scopeLabel(sharers), formatSize(r.Bytes), humanize.IBytes(uint64(bytes))), err
		}
	}
	return "", nil
}

// tighter compares limits, of which 0 is none.
func tighter[T time.Duration | int64](limit, than T) bool {
	return limit > 0 && (than == 0 || limit < than)
}

func scopeLabel(scope []string) string {
	if len(scope) == 1 {
		return fmt.Sprintf("chronicle %q", scope[0])
	}
	return fmt.Sprintf("story %q of chronicle %q", scope[1], scope[0])
}

// governed returns the stories that go by a scope's retention.
func governed(ctx context.Context, c *client.Client, scope []string) (stories []string, err error) {
	if len(scope) == 2 {
		return scope[1:], nil
	}
	all, err := keptOfStories(ctx, c, scope[0])
	for _, k := range all {
		if k.Inherited {
			stories = append(stories, *k.Story)
		}
	}
	return stories, err
}

func hasEventsBefore(ctx context.Context, c *client.Client, scope []string, cutoff time.Time) (bool, error) {
	stories, err := governed(ctx, c, scope)
	for _, story := range stories {
		replay := c.Playback(ctx, client.Query{Chronicle: scope[0], Stories: []string{story}, Until: cutoff}, 1)
		for range replay.All() {
			return true, nil
		}
		if err := replay.Err(); err != nil && !errors.Is(err, client.ErrNotExist) {
			return false, err
		}
	}
	return false, err
}

// archivedBytes measures the stories that go by a scope's retention, and also the story
// that another scope may name. It flushes them, since their newest events count too.
func archivedBytes(ctx context.Context, c *client.Client, scope, also []string) (bytes int64, err error) {
	stories, err := governed(ctx, c, scope)
	if len(also) == 2 && !slices.Contains(stories, also[1]) {
		stories = append(slices.Clone(stories), also[1])
	}
	if err == nil {
		err = flushScope(ctx, c, scope)
	}
	if err != nil {
		return 0, err
	}
	for _, story := range stories {
		files, err := c.Files(ctx, scope[0], story)
		if err != nil && !errors.Is(err, client.ErrNotExist) {
			return 0, err
		}
		for _, f := range files {
			bytes += f.Bytes
		}
	}
	return bytes, nil
}
