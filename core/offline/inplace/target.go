package inplace

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive/scan"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/session"
)

// target is the story in the cluster that one is imported into.
type target struct {
	session *session.Session
	story   Story
	replay  *session.Replay
	writer  *session.Writer // nil until an event is found to be missing
	pending []session.Ack

	added, refused int64
	refusals       []*refusal
}

// maxPending bounds the appends that have not been waited for.
const maxPending = 1 << 17

// read returns the events that the story has from the import's first on. If the replay is
// partial, some are appended again, which does no harm.
func (t *target) read(first uint64) (event.Block, error) {
	if t.replay == nil {
		q := t.story.query()
		q.Span.Start = first
		t.replay = t.session.Replay(q)
	}
	return t.replay.Next()
}

// take appends the events, and returns when each is durable or refused.
func (t *target) take(missing *scan.Difference) error {
	defer func() {
		if t.replay != nil {
			t.replay.Close()
		}
	}()
	for {
		next, err := missing.Next()
		if next != nil {
			err = t.append(next)
		}
		if err != nil {
			return err
		}
		if next == nil {
			break
		}
	}
	if err := t.await(len(t.pending)); err != nil || t.writer == nil {
		return err
	}
	return t.writer.Release()
}

func (t *target) append(r event.Record) (err error) {
	// A keeper hears of a new floor a little later, and would take the event only to hide it.
	if floors := t.replay.Floors(); len(floors) > 0 && r.Time() < floors[0] {
		return t.note(r.Time(), errs.New(errs.InvalidArgument, "the story's retention has expired all before %s", timeText(floors[0])))
	}
	if t.writer == nil {
		t.writer, err = t.session.Acquire(t.story.Chronicle, t.story.Name)
		if err != nil {
			return err
		}
	}
	ack, err := t.writer.AppendKeyed(r.Key(), r.Payload())
	if err != nil {
		return t.note(r.Time(), err)
	}
	t.pending = append(t.pending, ack)
	if len(t.pending) < maxPending {
		return nil
	}
	return t.await(maxPending / 2)
}

// await waits for the oldest n appends.
func (t *target) await(n int) error {
	for _, ack := range t.pending[:n] {
		if err := t.note(ack.Key.Time, t.writer.Wait(ack)); err != nil {
			return err
		}
	}
	t.pending = slices.Delete(t.pending, 0, n)
	return nil
}

// refusal is the events that were refused for one reason.
type refusal struct {
	reason      string
	events      int64
	first, last uint64
}

// maxRefusals bounds the reasons that are kept apart. Some have a time or a size in them.
const maxRefusals = 8

// note counts an event's outcome, and returns an error that is not the event's own.
func (t *target) note(at uint64, outcome error) error {
	switch {
	case outcome == nil:
		t.added++
		return nil
	case !errors.Is(outcome, errs.InvalidArgument):
		return outcome
	}
	reason := outcome.Error()
	i := slices.IndexFunc(t.refusals, func(r *refusal) bool { return r.reason == reason })
	if i < 0 && len(t.refusals) >= maxRefusals {
		i, reason = maxRefusals, "there are further reasons"
	} else if i < 0 {
		i = len(t.refusals)
	}
	if i == len(t.refusals) {
		t.refusals = append(t.refusals, &refusal{reason: reason, first: at})
	}
	r := t.refusals[i]
	t.refused, r.events, r.first, r.last = t.refused+1, r.events+1, min(r.first, at), max(r.last, at)
	return nil
}

func (r *refusal) Error() string {
	if r.events == 1 {
		return fmt.Sprintf("the event of %s was refused: %s", timeText(r.first), r.reason)
	}
	return fmt.Sprintf("%d events from %s to %s were refused: %s", r.events, timeText(r.first), timeText(r.last), r.reason)
}

func timeText(t uint64) string {
	const second = uint64(time.Second)
	return time.Unix(int64(t/second), int64(t%second)).UTC().Format(time.RFC3339Nano)
}
