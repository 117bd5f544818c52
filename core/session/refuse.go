package session

import (
	"cmp"
	"errors"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
)

// ErrExpired is wrapped by the refusal of an event below its story's floor.
var ErrExpired = errors.New("the story's retention has expired its events")

// refusal is the failure of those of a batch's events that are outside a span.
type refusal struct {
	allowed event.Span
	doubt   bool // some keeper may have them all the same
}

// of returns the error for an event's time, or nil.
func (r refusal) of(t uint64) (err error) {
	text := func(t uint64) string { return time.Unix(0, int64(t)).UTC().Format(time.RFC3339) }
	switch {
	case t >= r.allowed.End:
		err = errs.New(errs.InvalidArgument, "the event's time is beyond %s, which is max_future_secs ahead of the keeper's clock", text(r.allowed.End))
	case t < r.allowed.Start:
		err = errs.New(errs.InvalidArgument, "the event's time is before %s, up to which %w", text(r.allowed.Start), ErrExpired)
	}
	if err != nil && r.doubt {
		return errs.Doubt(err)
	}
	return err
}

// refuse fails the events that a keeper found too far ahead or expired. The others go again.
func (w *Writer) refuse(f *flight, allowed event.Span) {
	w.stamp = min(w.stamp, allowed.End-1) // a clock that has leapt and come back must not leave the stamps out there
	verdict := refusal{allowed, f.doubt}
	f.refusals = append(f.refusals, verdict)
	// Client and index rise with each append, so they tell which came first.
	byAppend := func(a, b event.Record) int {
		return cmp.Or(cmp.Compare(a.Key().Client, b.Key().Client), cmp.Compare(a.Key().Index, b.Key().Index))
	}
	var first event.Record
	for r := range f.batch.Records().All() {
		if !allowed.Contains(r.Time()) && (first == nil || byAppend(r, first) < 0) {
			first = r
		}
	}
	var rest event.Builder
	var earlier uint64
	for r := range f.batch.Records().All() {
		if !allowed.Contains(r.Time()) {
			continue
		}
		if rest.AddSorted(r); first == nil || byAppend(r, first) < 0 {
			earlier++
		}
	}
	if first != nil && earlier < f.count {
		f.count, f.refused = earlier, verdict.of(first.Time())
	}
	f.batch = rest.Finish()
	if f.done = f.batch == nil; !f.done {
		w.session.env.Probe("client sends what is left of a refused batch")
	}
}
