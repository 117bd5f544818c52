// Package upload appends the records of an input to a story, and knows at any
// moment up to which line they are durable. The append command and the HTTP
// route are both shells round it.
//
// This package is implementation and may change.
package upload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

const (
	watchInterval = 100 * time.Millisecond
	// releaseGrace bounds the wait for appends under way once the upload has
	// failed. With their answers, the durable prefix is all that was stored.
	releaseGrace = 2 * time.Second
)

// Input hands use a reader of each of its parts in turn, until use fails.
type Input func(use func(part int, r *lines.Reader) error) error

// Upload is run once. One goroutine reads and sends. Another watches for
// failures, since a read of a quiet pipe may never return.
type Upload struct {
	// Story has no other user, and its earlier appends are all durable.
	Story *client.Story
	// Load, if set, gives keys by the lines' numbers. Skipped is how many of its lines come before the input's.
	Load    *client.Load
	Skipped int64
	// Files, if set beside Load, says that the parts are whole files, which may have grown or been rotated since an earlier run.
	Files *Files
	// Name returns what messages call a part.
	Name func(part int) string
	// Watch is told now and then how many events are durable, and for how long other events
	// have waited while the count has not changed. An error from it ends the upload.
	Watch func(durable uint64, stalled time.Duration) error
	// Warn, if set, is told of the first line that is too old for the story, while the upload goes on.
	Warn func(*Refusal)
	// Memory, if set, has the room for what is sent. What is left when Run returns is for its owner to give back.
	Memory Memory

	expired  *Refusal  // It names the first line that was too old.
	earlier  uint64    // It counts the Story's appends before the upload.
	horizon  time.Time // No earlier time is too far ahead.
	places   places
	payments payments
	sent     atomic.Uint64 // It counts an event from just before the event is handed over.
}

// Outcome is how far an upload came.
type Outcome struct {
	// The first Durable events are durable, but for the Expired among them, which were
	// too old for the story. The rest of the events Sent may or may not be stored.
	Sent, Durable, Expired uint64
	// Name and Line are where the last durable event ends, if any is durable.
	Name string
	Line int64
}

// Stored returns how many events are known to be durable.
func (o Outcome) Stored() uint64 { return o.Durable - o.Expired }

// Exact reports whether the durable events are all that the upload has stored, so that the rest can be sent without a repeat.
func (o Outcome) Exact() bool { return o.Durable == o.Sent }

func events(n uint64) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(n), "event", "")
}

// String names the durable prefix.
func (o Outcome) String() string {
	rest := "nothing after that was stored"
	switch {
	case o.Sent == 0:
		return "nothing was stored"
	case o.Expired == o.Sent:
		return fmt.Sprintf("refused as too old: %s; nothing was stored", events(o.Expired))
	case o.Durable == 0:
		return "no event is known to be durable, though some may be stored"
	case !o.Exact():
		rest = "later lines may or may not be stored"
	}
	prefix := fmt.Sprintf("durable: %s, up to and including %s:%d", events(o.Stored()), o.Name, o.Line)
	switch {
	case o.Expired == 0:
		return prefix + "; " + rest
	case o.Exact():
		return fmt.Sprintf("refused as too old: %s; durable: the other %s, up to and including %s:%d", events(o.Expired), events(o.Stored()), o.Name, o.Line)
	default:
		return fmt.Sprintf("refused as too old: %s; %s; %s", events(o.Expired), prefix, rest)
	}
}

// Refusal is the error for a line that the cluster will not take.
type Refusal struct {
	Name string
	Line int64
	Err  error
}

func (r *Refusal) Unwrap() error { return r.Err }

func (r *Refusal) Error() string {
	if errors.Is(r.Err, client.ErrExpired) { // This error names its own next step.
		return fmt.Sprintf("%s:%d: %v", r.Name, r.Line, r.Err)
	}
	return fmt.Sprintf("%s:%d: %v; check the line, --time-format and --tz", r.Name, r.Line, r.Err)
}

// Run returns nil when every event is durable. It goes on past lines that are too old for the
// story, and returns the Refusal of the first if all others are durable. After an error the Story
// has been released, and the input may still be in a read.
func (u *Upload) Run(ctx context.Context, input Input) (Outcome, error) {
	u.earlier = u.Story.Started()
	if err := u.Story.SkipExpired(ctx); err != nil {
		u.Release(ctx)
		return Outcome{}, err
	}
	sending, stop := context.WithCancel(ctx)
	defer stop()
	done := make(chan error, 1)
	finish := func(err error) {
		// The lines before a bad line are stored, however long that takes.
		select {
		case done <- cmp.Or(u.Story.Sync(sending), err):
		default:
		}
	}
	go func() { finish(u.send(sending, input, finish)) }()
	err := u.watch(ctx, done)
	stop()
	u.noteExpired()
	if err != nil || u.expired != nil {
		u.Release(ctx)
	}
	o := u.outcome()
	switch {
	case err == nil && u.expired != nil:
		return o, u.expired
	case err != nil && ctx.Err() != nil:
		return o, context.Cause(ctx)
	case errors.Is(err, client.ErrInvalidArgument) && !o.Exact() && !errors.As(err, new(*Refusal)):
		refused := u.places.of(o.Durable + 1)
		return o, &Refusal{u.Name(refused.part), refused.line, err}
	default:
		return o, err
	}
}

// Release gives the Story up without waiting for long, even if ctx has ended.
func (u *Upload) Release(ctx context.Context) {
	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseGrace)
	defer cancel()
	_ = u.Story.Release(releasing) // Run has any failure that matters, and a hold lapses by itself.
}

func (u *Upload) progress() (durable uint64, failure error) {
	durable, failure = u.Story.Progress()
	return max(durable, u.earlier) - u.earlier, failure // A closed client reports no events.
}

func (u *Upload) outcome() (o Outcome) {
	o.Durable, _ = u.progress()
	o.Expired = min(u.Story.Skipped().Events, o.Durable)
	o.Sent = u.sent.Load()
	if o.Durable > 0 {
		last := u.places.of(o.Durable)
		o.Name, o.Line = u.Name(last.part), last.line+last.more
	}
	return o
}

// noteExpired finds the line of the first expired event, before its place is forgotten. It reports whether that is news.
func (u *Upload) noteExpired() bool {
	skipped := u.Story.Skipped()
	if u.expired != nil || skipped.Events == 0 {
		return false
	}
	first := u.places.of(skipped.First - u.earlier)
	u.expired = &Refusal{u.Name(first.part), first.line, skipped.Cause}
	return true
}

// watch returns the sender's result, or the first reason not to wait for it.
func (u *Upload) watch(ctx context.Context, done <-chan error) error {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for before, stalled := uint64(0), time.Duration(0); ; {
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
		durable, failure := u.progress()
		if failure != nil {
			return failure
		}
		stalled += watchInterval
		if durable > before || durable == u.sent.Load() {
			stalled = 0
		}
		before = durable
		if u.noteExpired() && u.Warn != nil {
			u.Warn(u.expired)
		}
		u.places.forgetBefore(durable)
		u.refund(durable)
		if err := u.Watch(durable, stalled); err != nil {
			return err
		}
	}
}
