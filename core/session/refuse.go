package session

import (
	"cmp"
	"errors"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
)

// ErrExpired is wrapped by the refusal of an event that is older than its story's retention, or below its floor.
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
		err = errs.New(errs.InvalidArgument, "the event's time is before %s, up to which %w; put such events into another story, whose retention is longer",
			text(r.allowed.Start), ErrExpired)
	}
	if err != nil && r.doubt {
		return errs.Doubt(err)
	}
	return err
}

// Skipped counts the expired events that a writer has passed over.
type Skipped struct {
	Events uint64
	// First is the number of the first among the writer's appends, from 1, and Cause is its refusal.
	First uint64
	Cause error
}

// SkipExpired begins a new count. From then on Sync and Progress take an event that is refused
// as expired for done, so that the events after it count as durable. Wait still reports it.
func (w *Writer) SkipExpired() { w.skipped = &Skipped{} }

// Skipped returns the count so far, of the appends that Progress covers.
func (w *Writer) Skipped() Skipped { return *cmp.Or(w.skipped, &Skipped{}) }

func (s *Skipped) add(f *flight) {
	if f.skipped.Events == 0 {
		return
	}
	if s.Events == 0 {
		s.First, s.Cause = f.before+f.skipped.First, f.skipped.Cause
	}
	s.Events += min(f.skipped.Events, f.count)
}

// refuse fails the events that a keeper found too far ahead or expired. The others go again.
func (w *Writer) refuse(f *flight, allowed event.Span) {
	w.stamp = min(w.stamp, allowed.End-1) // a clock that has leapt and come back must not leave the stamps out there
	verdict := refusal{allowed, f.doubt}
	f.refusals = append(f.refusals, verdict)
	parts := divide(f.batch, allowed)
	switch onlyExpired := allowed.End == event.Always.End && f.refused == nil; {
	case parts.first == nil:
	case onlyExpired && w.skipped != nil:
		if f.skipped.Events == 0 || parts.earlier+1 < f.skipped.First {
			f.skipped.First, f.skipped.Cause = parts.earlier+1, verdict.of(parts.first.Time())
		}
		f.skipped.Events += parts.refused
	case parts.earlier < f.count:
		f.count, f.refused = parts.earlier, verdict.of(parts.first.Time())
	}
	f.batch = parts.rest
	f.done = f.batch == nil
	if !f.done {
		w.session.env.Probe("client sends what is left of a refused batch")
	}
}

// division is a batch without the events that are outside a span.
type division struct {
	rest    event.Batch // nil if nothing is left
	refused uint64
	first   event.Record // the refused event that was appended first
	earlier uint64       // the events that were appended before it
}

func divide(batch event.Batch, allowed event.Span) (d division) {
	// Client and index rise with each append, so they tell which came first.
	isFirst := func(r event.Record) bool {
		return d.first == nil || cmp.Or(cmp.Compare(r.Key().Client, d.first.Key().Client), cmp.Compare(r.Key().Index, d.first.Key().Index)) < 0
	}
	for r := range batch.Records().All() {
		if allowed.Contains(r.Time()) {
			continue
		}
		d.refused++
		if isFirst(r) {
			d.first = r
		}
	}
	var rest event.Builder
	for r := range batch.Records().All() {
		if !allowed.Contains(r.Time()) {
			continue
		}
		rest.AddSorted(r)
		if isFirst(r) {
			d.earlier++
		}
	}
	d.rest = rest.Finish()
	return d
}
