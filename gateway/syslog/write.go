package syslog

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark-log/tidemark/client"
)

const (
	// storiesAtOnce bounds those that are being appended to.
	storiesAtOnce = 256
	// A keeper holds only so many batches, and each story of a round makes one. So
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

// storeAll returns the events that need another try, and an error if that should wait.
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

func (s *Server) storeAndCount(ctx context.Context, story string, events []event) attempt {
	again, err := s.store(ctx, story, events)
	s.metrics.stored.Add(float64(len(events) - len(again)))
	s.unsaved.Add(int64(len(again) - len(events)))
	return attempt{again, err}
}

// store is storeAll for one story.
func (s *Server) store(ctx context.Context, story string, events []event) (again []event, failure error) {
	hold, err := s.stories.Take(ctx, s.Chronicle, story)
	if errors.Is(err, client.ErrInvalidArgument) && story != Overflow { // the name is too long, or the cluster is full
		s.roster.forget(story)
		for i := range events {
			s.divert(&events[i], err)
		}
		return events, nil
	} else if err != nil {
		return events, err
	}
	defer hold.Return()
	acks := make([]client.Ack, 0, len(events))
	for _, e := range events {
		ack, err := start(ctx, hold.Story, e)
		if failure = err; err != nil {
			break
		}
		acks = append(acks, ack)
	}
	for i, ack := range acks {
		if err := ack.Wait(ctx); err != nil {
			if !s.retime(&events[i], err) {
				failure = err
			}
			again = append(again, events[i])
		}
	}
	return append(again, events[len(acks):]...), failure
}

func start(ctx context.Context, story *client.Story, e event) (client.Ack, error) {
	if at := cmp.Or(e.sent, e.arrival); !at.IsZero() {
		return story.AppendAtAsync(ctx, at, e.data)
	}
	return story.AppendAsync(ctx, e.data)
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
