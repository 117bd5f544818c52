package syslog

import (
	"sync"
	"time"

	"github.com/tidemark-log/tidemark/internal/ingest/sink"
)

const (
	// Streams wait once this much is queued. Datagrams cannot, and so have more room.
	streamQueueBytes   = 8 << 20
	datagramQueueBytes = 16 << 20
	// eventOverhead is about what an event takes in memory beside its data.
	eventOverhead = 256
)

// An event is a fragment that has been received and is not yet durable.
type event struct {
	story   string
	data    []byte
	sent    time.Time // The sender's time is zero if it is missing or was refused.
	arrival time.Time // The time of arrival is zero if it was refused too.

	transaction *transaction // It is nil unless the sender waits for an answer.
	keyed       bool         // The key and the sender's time identify the event.
	key         sink.Key
}

func (e event) size() int { return len(e.data) + len(e.story) + eventOverhead }

// A queue gathers events while the earlier events are being stored.
type queue struct {
	mu      sync.Mutex
	changed sync.Cond
	events  []event
	bytes   int
	closed  bool

	backlogs   map[string]*backlog // The key is the story.
	backlogged int                 // The backlogs have this many bytes together.
}

func newQueue() *queue {
	q := &queue{backlogs: map[string]*backlog{}}
	q.changed.L = &q.mu
	return q
}

// put waits for room, and returns false if the queue is closed.
func (q *queue) put(e event) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for (q.bytes >= streamQueueBytes || q.backlogFull(e.story)) && !q.closed {
		q.changed.Wait()
	}
	return q.add(e)
}

// offer returns false if there is no room.
func (q *queue) offer(e event) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.bytes < datagramQueueBytes && !q.backlogFull(e.story) && q.add(e)
}

func (q *queue) add(e event) bool {
	if q.closed {
		return false
	}
	q.events, q.bytes = append(q.events, e), q.bytes+e.size()
	if len(q.events) == 1 || q.bytes >= streamQueueBytes {
		q.changed.Broadcast()
	}
	return true
}

// take waits for events and returns them all, or nil once it is closed and empty.
// It lets them gather until they are due, unless that would keep a stream waiting.
func (q *queue) take(due time.Time) []event {
	defer time.AfterFunc(time.Until(due), func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.changed.Broadcast()
	}).Stop()
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.closed && q.bytes < streamQueueBytes && (len(q.events) == 0 || time.Now().Before(due)) {
		q.changed.Wait()
	}
	events := q.events
	q.events, q.bytes = nil, 0
	q.changed.Broadcast()
	return events
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.changed.Broadcast()
}
