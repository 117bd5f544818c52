package syslog

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/sink"
)

const (
	// storiesAtOnce bounds the stories that are being appended to.
	storiesAtOnce = 256
	// A keeper has room for only so many batches, and each story of a round makes a batch. So
	// the next round gathers for a time that grows with their number.
	gatherPerStory = time.Millisecond
	maxGather      = time.Second
)

// write stores rounds of events until the queue has ended, or ctx.
func (s *Server) write(ctx context.Context) {
	for due := time.Now(); ; {
		events := s.queue.take(due)
		if events == nil {
			return
		}
		for _, e := range events {
			if e.sent.IsZero() {
				s.metrics.unreadable.Inc()
			}
		}
		for len(events) > 0 && ctx.Err() == nil {
			byStory, err := s.sort(ctx, events)
			if err == nil {
				due = time.Now().Add(min(time.Duration(len(byStory))*gatherPerStory, maxGather))
				events, err = s.storeAll(ctx, byStory)
			}
			if err != nil && ctx.Err() == nil {
				s.pauseAfter(err)
			}
		}
	}
}

func (s *Server) pauseAfter(failure error) {
	s.warnings.store.Do(func() { s.Log.Warn("syslog messages could not be stored, and are tried again", "cause", failure) })
	time.Sleep(failurePause)
}

// storeAll returns the events that need another try, and an error if the try should wait.
func (s *Server) storeAll(ctx context.Context, byStory map[string][]event) (again []event, _ error) {
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(storiesAtOnce)
	for story, events := range byStory {
		group.Go(func() error {
			a := s.storeOrPostpone(ctx, story, events)
			mu.Lock()
			defer mu.Unlock()
			again = append(again, a.again...)
			return a.failure
		})
	}
	err := group.Wait()
	return again, err
}

// store makes one attempt at the events of a story.
func (s *Server) store(ctx context.Context, story string, events []event) (a attempt) {
	batch := sink.Batch{Chronicle: s.Chronicle, Story: story, Count: len(events), Events: func(yield func(sink.Event) bool) {
		for _, e := range events {
			if !yield(sink.Event{Time: cmp.Or(e.sent, e.arrival), Data: e.data, Keyed: e.keyed && !e.sent.IsZero(), Key: e.key}) {
				return
			}
		}
	}}
	batch.Acknowledged = slices.ContainsFunc(events, func(e event) bool { return e.transaction != nil })
	failed := make([]bool, len(events))
	err := s.sink.Append(ctx, batch, func(i int, err error) bool {
		if !s.retime(&events[i], err) {
			a.failure = err
		}
		a.again, failed[i] = append(a.again, events[i]), true
		return true
	})
	if errors.Is(err, client.ErrInvalidArgument) && story != Overflow { // The name is too long, or the cluster is full.
		s.roster.forget(story)
		for i := range events {
			s.divert(&events[i], err)
		}
		return attempt{again: events}
	} else if err != nil {
		return attempt{events, err}
	}
	s.metrics.stored.Add(float64(len(events) - len(a.again)))
	s.unsaved.Add(int64(len(a.again) - len(events)))
	for i, e := range events {
		if e.transaction != nil && !failed[i] {
			e.transaction.eventDurable()
		}
	}
	return a
}

// retime reports whether the failure was a refusal of the event's time and it has
// another to try. Only the keepers know the story's floor and their own clocks.
func (s *Server) retime(e *event, failure error) bool {
	switch {
	case !errors.Is(failure, client.ErrInvalidArgument) || e.arrival.IsZero():
		return false
	case e.sent.IsZero():
		e.arrival = time.Time{}
	case errors.Is(failure, client.ErrExpired):
		s.metrics.expired.Inc()
	default:
		s.metrics.ahead.Inc()
	}
	e.sent = time.Time{}
	return true
}
