package client

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/session"
)

// Times are the times that a story takes for its events at one moment. The zero time is no bound.
type Times struct {
	// Oldest is the first time that the story's retention keeps.
	Oldest time.Time
	// Horizon is the first time that is too far ahead of the keepers' clocks.
	Horizon time.Time
}

// Check returns the error that an append at t would get for its time, or nil.
func (ts Times) Check(t time.Time) error {
	at, err := eventTime(t)
	if err != nil {
		return err
	}
	allowed := event.Always
	if ts.Oldest.After(earliest) {
		allowed.Start = uint64(ts.Oldest.UnixNano())
	}
	if !ts.Horizon.IsZero() && ts.Horizon.Before(latest) {
		allowed.End = uint64(ts.Horizon.UnixNano())
	}
	return session.CheckTime(allowed, at)
}

// Times returns the times that a story takes now, or would take if it were made. It makes nothing.
func (c *Client) Times(ctx context.Context, chronicle, story string) (Times, error) {
	retention, oldest, err := c.StoryRetention(ctx, chronicle, story)
	if errors.Is(err, ErrNotExist) {
		retention, err = c.ChronicleRetention(ctx, chronicle)
	}
	if err != nil && !errors.Is(err, ErrNotExist) {
		return Times{}, err
	}
	if byAge := time.Now().Add(-retention.Age); retention.Age > 0 && byAge.After(oldest) {
		oldest = byAge
	}
	horizon, err := get(ctx, c, c.session().Horizon)
	return Times{oldest, timeOrZero(min(horizon, math.MaxInt64))}, err
}

// Horizon returns a time up to which events are not too far ahead, and which is after t unless t is. It
// seldom has to ask the keepers. It is for a program that must append nothing after an event that they refuse.
func (s *Story) Horizon(ctx context.Context, t time.Time) (time.Time, error) {
	at, err := eventTime(t)
	if err != nil {
		return time.Time{}, err
	}
	horizon, err := get(ctx, s.client, func() (uint64, error) { return s.writer.Horizon(at) })
	return timeOrZero(min(horizon, math.MaxInt64)), err
}
