package client

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/internal/connection"
)

// Story is a handle for appending to a story. Appends from all its users are
// gathered into batches. The events that it stamps replay in the order of the calls.
type Story struct {
	client *Client
	writer *session.Writer

	chronicle, name string
	started         atomic.Uint64
}

// Acquire returns a handle on a story, and makes the story and its chronicle if
// they are new. Many clients may hold one story. While any does, a destroy has
// to be forced.
func (c *Client) Acquire(ctx context.Context, chronicle, story string) (*Story, error) {
	writer, err := get(ctx, c, func() (*session.Writer, error) { return c.session().Acquire(chronicle, story) })
	if err != nil {
		return nil, err
	}
	return &Story{client: c, writer: writer, chronicle: chronicle, name: story}, nil
}

// Append adds an event with the current time, and returns when it is durable.
// Data may be empty, and is copied.
func (s *Story) Append(ctx context.Context, data []byte) error {
	return s.append(ctx, session.Stamp, data)
}

// AppendAt is Append with the event's own time, which may be anywhere from 1970
// to a little ahead of the server's clock.
func (s *Story) AppendAt(ctx context.Context, t time.Time, data []byte) error {
	at, err := eventTime(t)
	if err != nil {
		return err
	}
	return s.append(ctx, at, data)
}

func (s *Story) append(ctx context.Context, at uint64, data []byte) error {
	underWay := false
	err := s.client.do(ctx, func() error {
		ack, err := s.writer.Append(at, data, false)
		underWay = err == nil
		if underWay {
			s.started.Add(1)
			err = s.writer.Wait(ack)
			underWay = false
		}
		return err
	})
	if underWay {
		return errs.Doubt(err)
	}
	return err
}

// AppendAsync starts an Append and returns at once, unless the server is
// pushing back. The event is durable when [Ack.Wait] or [Story.Sync] has returned
// nil. After an error here, it was not appended.
//
// A client sends at most 8,000 batches a second that are not full and that nobody
// waits for, so with 10,000 busy stories such an event may wait 1.25 s to be sent,
// and up to four times as long while a keeper is short of room for batches.
func (s *Story) AppendAsync(ctx context.Context, data []byte) (Ack, error) {
	return s.start(ctx, session.Stamp, data)
}

// AppendAtAsync is AppendAsync with the event's own time.
func (s *Story) AppendAtAsync(ctx context.Context, t time.Time, data []byte) (Ack, error) {
	at, err := eventTime(t)
	if err != nil {
		return Ack{}, err
	}
	return s.start(ctx, at, data)
}

// start does without get, whose layers would be a fifth of an append's cost.
func (s *Story) start(ctx context.Context, at uint64, data []byte) (a Ack, err error) {
	if ended := s.client.conn().Process().Run(ctx, func() { a.ack, err = s.writer.Append(at, data, true) }); ended != nil {
		return Ack{}, connection.Interruption(ended)
	}
	return s.ack(a.ack, err)
}

func (s *Story) ack(ack session.Ack, err error) (Ack, error) {
	if err != nil {
		return Ack{}, err
	}
	s.started.Add(1)
	return Ack{s, ack}, nil
}

// Ack is an append that has been started.
type Ack struct {
	story *Story
	ack   session.Ack
}

// Wait returns what Append would have.
func (a Ack) Wait(ctx context.Context) error {
	if a.story == nil {
		return errs.New(errs.InvalidArgument, "the append was never started")
	}
	return a.story.await(ctx, func() error { return a.story.writer.Wait(a.ack) })
}

// await runs a wait for appends, whose outcome is unknown unless it returns.
func (s *Story) await(ctx context.Context, wait func() error) error {
	var outcome error
	if err := s.client.do(ctx, func() error { outcome = wait(); return nil }); err != nil {
		return errs.Doubt(err)
	}
	return outcome
}

// Sync waits for every append that was started before it, and returns the first
// failure of an asynchronous one since the last Sync.
func (s *Story) Sync(ctx context.Context) error { return s.await(ctx, s.writer.Sync) }

// Progress does not wait. It returns the n for which the handle's first n
// appends are all durable, and the failure that Sync would report so far.
func (s *Story) Progress() (durable uint64, failure error) {
	return get(context.Background(), s.client, s.writer.Progress)
}

// Skipped counts the appends that [Story.SkipExpired] has passed over.
type Skipped struct {
	Events uint64
	// First is the number of the first among the handle's appends, from 1, and Cause is its error.
	First uint64
	Cause error
}

// SkipExpired is for loads that should go on past old lines. From now on Sync and Progress
// take an append that fails with [ErrExpired] for done, and [Story.Skipped] counts it, from 0.
func (s *Story) SkipExpired(ctx context.Context) error {
	return s.client.do(ctx, func() error { s.writer.SkipExpired(); return nil })
}

// Skipped does not wait. It counts among the appends that Progress covers.
func (s *Story) Skipped() Skipped {
	skipped, _ := get(context.Background(), s.client, func() (session.Skipped, error) { return s.writer.Skipped(), nil }) // A closed client has skipped nothing.
	return Skipped(skipped)
}

// Started returns how many appends the handle has started. They are all durable
// once Progress has reached that number.
func (s *Story) Started() uint64 { return s.started.Load() }

// Check asks the visors, once, whether the story is still the one that was acquired,
// and fails with [ErrNotExist] if it has been destroyed by force. Appends learn of
// that only a second or so later, and until then succeed.
func (s *Story) Check(ctx context.Context) error {
	return s.client.do(ctx, func() error {
		reply, err := wire.Lookup.AskSoon(s.client.conn().Visors(), &wire.LookupRequest{Chronicle: s.chronicle, Stories: []string{s.name}})
		if err != nil {
			return err
		}
		return reply.Expect([]uint64{s.writer.Incarnation()})
	})
}

// Release is Sync, and then gives the story up. The handle cannot be used again.
func (s *Story) Release(ctx context.Context) error { return s.await(ctx, s.writer.Release) }

var earliest, latest = time.Unix(0, 0), time.Unix(0, math.MaxInt64)

func eventTime(t time.Time) (uint64, error) {
	if t.Before(earliest) || t.After(latest) {
		return 0, errs.New(errs.InvalidArgument, "the event's time, %s, is not between 1970 and 2262", t.Format(time.RFC3339))
	}
	return uint64(t.UnixNano()), nil
}
