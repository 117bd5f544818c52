package client

import (
	"context"
	"math"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/session"
)

// Load is appends that can be repeated: their keys come from the load's name and
// from where they stand in its input, so running it again, after a failure or
// on input that has grown, stores each event once. A load takes equal lines at equal
// places for the same event, so other input needs another name.
type Load struct {
	story *Story
	load  *session.Load
}

// Load begins the load with the given name, for the first time or again.
func (s *Story) Load(ctx context.Context, name string) (*Load, error) {
	load, err := get(ctx, s.client, func() (*session.Load, error) { return s.writer.Load(name) })
	if err != nil {
		return nil, err
	}
	return &Load{s, load}, nil
}

// Begin chooses the time of the load's lines that have none, unless an earlier run has. It returns the time that holds.
func (l *Load) Begin(ctx context.Context, t time.Time) (time.Time, error) {
	at, err := eventTime(t)
	if err != nil {
		return time.Time{}, err
	}
	first, err := get(ctx, l.story.client, func() (int64, error) { return l.load.Begin(int64(at)) })
	if err != nil {
		return time.Time{}, err
	}
	return time.Unix(0, first).UTC(), nil
}

// Began returns the time of the load's lines that have none, or the zero time if none is remembered.
func (l *Load) Began(ctx context.Context) (time.Time, error) {
	return get(ctx, l.story.client, func() (time.Time, error) {
		first, found, err := l.load.Began()
		if !found {
			return time.Time{}, err
		}
		return time.Unix(0, first).UTC(), nil
	})
}

// Append is AppendAtAsync for a line of one part of the input, such as a file.
// Parts count from 0, and [Story.Progress] counts on parts and lines that rise from call
// to call. The zero time means when the load first had such a line, which is remembered for seven days.
func (l *Load) Append(ctx context.Context, part int, line int64, t time.Time, data []byte) (_ Ack, err error) {
	if line < 0 || line > math.MaxUint32 {
		return Ack{}, errs.New(errs.InvalidArgument, "a part of a load has at most %d lines", uint32(math.MaxUint32))
	}
	at := uint64(session.Stamp)
	if !t.IsZero() {
		at, err = eventTime(t)
		if err != nil {
			return Ack{}, err
		}
	}
	return l.story.ack(get(ctx, l.story.client, func() (session.Ack, error) { return l.load.Append(part, uint32(line), at, data) }))
}
