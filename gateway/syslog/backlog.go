package syslog

import (
	"context"
	"time"
)

// A story that is over its rate must not delay the rounds, and with them every other sender.
// So it leaves them, and its events gather in a backlog that is stored at the story's own pace.
const (
	// The senders to a story wait once its backlog has backlogBytes, and all senders once all backlogs have allBacklogBytes.
	backlogBytes, allBacklogBytes = 2 << 20, 32 << 20
	// rateCheckInterval is about how long such a story delays a round.
	rateCheckInterval = 50 * time.Millisecond
)

// A backlog is one story's events. Its bytes include the events that are being stored.
type backlog struct {
	events []event
	bytes  int
}

func sizeOf(events []event) (bytes int) {
	for _, e := range events {
		bytes += e.size()
	}
	return bytes
}

// backlogFull reports whether a story's senders must wait. The caller has the lock.
func (q *queue) backlogFull(story string) bool {
	b := q.backlogs[story]
	return b != nil && b.bytes >= backlogBytes || q.backlogged >= allBacklogBytes
}

// openBacklog begins a backlog, for a story of which so many bytes are being stored.
func (q *queue) openBacklog(story string, bytes int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.backlogs[story] = &backlog{bytes: bytes}
	q.backlogged += bytes
}

// postpone adds events to their story's backlog, and returns false if it has none.
func (q *queue) postpone(story string, events []event) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := q.backlogs[story]
	if b != nil {
		bytes := sizeOf(events)
		b.events, b.bytes, q.backlogged = append(b.events, events...), b.bytes+bytes, q.backlogged+bytes
	}
	return b != nil
}

// takeBacklog returns a backlog's events, once the earlier events are stored. An empty backlog ends.
func (q *queue) takeBacklog(story string) []event {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := q.backlogs[story]
	events, bytes := b.events, sizeOf(b.events)
	q.backlogged -= b.bytes - bytes
	b.events, b.bytes = nil, bytes
	if len(events) == 0 {
		delete(q.backlogs, story)
	}
	q.changed.Broadcast()
	return events
}

// attempt is how storing some events of one story went.
type attempt struct {
	again   []event
	failure error
}

// storeOrPostpone is the part of a round for one story. It returns early if the story turns out to be over its rate.
func (s *Server) storeOrPostpone(ctx context.Context, story string, events []event) attempt {
	if s.queue.postpone(story, events) {
		return attempt{}
	}
	bytes, done := sizeOf(events), make(chan attempt, 1)
	go func() { done <- s.store(ctx, story, events) }()
	for check := time.Tick(rateCheckInterval); ; {
		select {
		case a := <-done:
			return a
		case <-check:
		}
		if refusal := s.Client.RateLimited(s.Chronicle, story); refusal != nil {
			s.warnings.rate.Do(func() { s.Log.Warn("syslog messages wait for a rate limit", "cause", refusal) })
			s.queue.openBacklog(story, bytes)
			s.backlogs.Go(func() { s.storeBacklog(ctx, story, <-done) })
			return attempt{}
		}
	}
}

// storeBacklog goes on from an attempt until the story has caught up, or ctx has ended.
func (s *Server) storeBacklog(ctx context.Context, story string, last attempt) {
	for ctx.Err() == nil {
		events := last.again
		if last.failure != nil {
			s.pauseAfter(last.failure)
		}
		if len(events) == 0 {
			events = s.queue.takeBacklog(story)
		}
		if len(events) == 0 {
			return
		}
		last = s.store(ctx, events[0].story, events) // The last attempt may have diverted them.
	}
}
