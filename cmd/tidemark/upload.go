package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/gateway/lines"
)

const (
	watchInterval = 100 * time.Millisecond
	// stallNotice is how long appends may go unanswered before the user is told.
	stallNotice = 5 * time.Second
	// settleGrace bounds the wait for appends under way once the load has
	// failed. With their answers, the durable prefix is all that was stored.
	settleGrace = 2 * time.Second
)

// upload is one run of append. One goroutine reads and sends. Another watches
// for failures and signals, since a read of a quiet pipe may never return.
type upload struct {
	in    *inputs
	story *client.Story
	load  *client.Load // nil without --id
	bar   *progress

	places  places
	sent    atomic.Uint64 // counts an event from just before it is handed over
	durable uint64
}

func newUpload(ctx context.Context, c *client.Client, chronicle, story, id string, in *inputs) (_ *upload, err error) {
	u := &upload{in: in, bar: newProgress(in)}
	if u.story, err = c.Acquire(ctx, chronicle, story); err == nil && id != "" {
		u.load, err = u.story.Load(ctx, id)
	}
	return u, err
}

// run returns nil when every event is durable.
func (u *upload) run(ctx context.Context) error {
	sending, stop := context.WithCancel(ctx)
	defer stop()
	done := make(chan error, 1)
	go func() {
		err := u.in.each(func(note string) { u.bar.warn(note) }, func(part int, r *lines.Reader) error { return u.send(sending, part, r) })
		// The lines before a bad one are stored, however long that takes.
		if failure := u.story.Sync(sending); failure != nil {
			err = failure
		}
		done <- err
	}()
	err := u.watch(ctx, done)
	stop()
	u.bar.clear()

	settling, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleGrace)
	defer cancel()
	_ = u.story.Release(settling) // err has any failure that matters, and a hold lapses by itself
	u.durable, _ = u.story.Progress()
	switch {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, client.ErrInvalidArgument) && u.durable < u.sent.Load():
		refused := u.places.of(u.durable + 1)
		return fmt.Errorf("%s:%d: %w; check the line, --time-format and --tz", u.name(refused), refused.line, err)
	default:
		return err
	}
}

func (u *upload) send(ctx context.Context, part int, r *lines.Reader) error {
	next := int64(-1) // the line that would continue the run
	for {
		rec, err := r.Next()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if n := u.sent.Load() + 1; rec.Line != next {
			u.places.mark(n, place{part, rec.Line})
		}
		u.sent.Add(1)
		next = rec.Line + 1
		switch {
		case u.load != nil:
			_, err = u.load.Append(ctx, part, rec.Line, rec.Time, rec.Data)
		case rec.Time.IsZero():
			_, err = u.story.AppendAsync(ctx, rec.Data)
		default:
			_, err = u.story.AppendAtAsync(ctx, rec.Time, rec.Data)
		}
		if err != nil {
			return err
		}
	}
}

// watch returns the sender's result, or the first reason not to wait for it.
func (u *upload) watch(ctx context.Context, done <-chan error) error {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for idleTicks := 0; ; {
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
		durable, failure := u.story.Progress()
		if failure != nil {
			return failure
		}
		if idleTicks++; durable > u.durable || durable == u.sent.Load() {
			idleTicks = 0
		}
		if idleTicks == int(stallNotice/watchInterval) {
			u.bar.warn(fmt.Sprintf("nothing has been acknowledged for %v; trying until --retry-for has passed", stallNotice))
		}
		u.durable = durable
		u.places.forgetBefore(durable)
		u.bar.show(durable)
	}
}

func (u *upload) name(p place) string { return inputName(u.in.paths[p.part]) }

// account adds to a failure what is stored all the same. The upload is nil if
// it never began.
func (u *upload) account(err error) error {
	switch {
	case errors.As(err, new(usageError)):
		return err
	case u == nil || err != nil && u.sent.Load() == 0:
		return fmt.Errorf("%w\nnothing was stored", err)
	case err == nil:
		if isTerminal(os.Stderr) {
			say("stored %s", counted(u.durable, "event"))
		}
		return nil
	case errors.Is(err, client.ErrNotExist):
		return fmt.Errorf("%w\nthe story was destroyed during the load, with all its events", err)
	default:
		return fmt.Errorf("%w\n%s\n%s", err, u.prefix(), u.nextStep(err))
	}
}

func (u *upload) prefix() string {
	if u.durable == 0 {
		return "no event is known to be durable, though some may be stored"
	}
	last, rest := u.places.of(u.durable), "nothing after that was stored"
	if u.durable < u.sent.Load() {
		rest = "later lines may or may not be stored"
	}
	return fmt.Sprintf("durable: %s, up to and including %s:%d; %s", counted(u.durable, "event"), u.name(last), last.line, rest)
}

func (u *upload) nextStep(err error) string {
	if errors.Is(err, client.ErrExpired) {
		return "this story will never take a line so old, even with a longer retention; leave such lines out, or load them into another story"
	}
	if u.load != nil {
		return "run it again with the same --id to store the rest"
	}
	return "append only the rest, since a second run would store lines twice; --id NAME makes a load repeatable"
}
