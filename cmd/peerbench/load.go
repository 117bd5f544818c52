package main

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"
)

// load is the events of one measurement. It ends when all are sent, or at its time limit.
type load struct {
	pipelining
	size   int
	events uint64
	// One event in stride is timed, from its making to its acknowledgement.
	stride uint64
	lanes  []*lane
	timeUp atomic.Bool

	mu        sync.Mutex
	latencies []time.Duration
}

// pipelining is how a peer or the minimal log is streamed to: on each connection,
// up to Depth batches of Batch events are unanswered. Tidemark's client decides for itself.
type pipelining struct {
	Connections int `json:"connections,omitempty"`
	Depth       int `json:"depth,omitempty"`
	Batch       int `json:"batch,omitempty"`
}

// or fills in what p leaves at 0.
func (p pipelining) or(q pipelining) pipelining {
	return pipelining{cmp.Or(p.Connections, q.Connections), cmp.Or(p.Depth, q.Depth), cmp.Or(p.Batch, q.Batch)}
}

// lane is a writer's share of a load. One goroutine sends, and another may call acknowledged.
type lane struct {
	load                  *load
	id                    uint32
	sent, quota           uint64
	firstTimed, nextTimed uint64
	timed                 []timedEvent // under the load's lock
}

type timedEvent struct {
	number uint64
	made   time.Time
}

// split divides the load among n writers.
func (l *load) split(n int) []*lane {
	for id := range uint64(n) {
		quota := (l.events + uint64(n) - 1 - id) / uint64(n)
		l.lanes = append(l.lanes, &lane{load: l, id: uint32(id), quota: quota, firstTimed: id % l.stride, nextTimed: id % l.stride})
	}
	return l.lanes
}

// limit ends the load after d, unless that is 0.
func (l *load) limit(d time.Duration) (cancel func() bool) {
	return time.AfterFunc(d, func() { l.timeUp.Store(d > 0) }).Stop
}

func (l *load) sent() (n uint64) {
	for _, lane := range l.lanes {
		n += lane.sent
	}
	return n
}

func (l *load) checker() *checker {
	var written []uint64
	for _, lane := range l.lanes {
		written = append(written, lane.sent)
	}
	return newChecker(l.size, written...)
}

// take returns how many events to send next, up to most. It is 0 at the end, but
// not before the lane has sent something.
func (l *lane) take(most int) int {
	if l.sent > 0 && l.load.timeUp.Load() {
		return 0
	}
	return int(min(uint64(most), l.quota-l.sent))
}

// next appends the next event to dst.
func (l *lane) next(dst []byte) []byte {
	if l.sent == l.nextTimed {
		l.load.mu.Lock()
		l.timed = append(l.timed, timedEvent{l.sent, time.Now()})
		l.load.mu.Unlock()
		l.nextTimed += l.load.stride
	}
	l.sent++
	return appendEvent(dst, l.id, l.sent-1, l.load.size)
}

// isTimed is for clients in which it costs something to learn of an acknowledgement.
func (l *lane) isTimed(number uint64) bool { return number%l.load.stride == l.firstTimed }

// acknowledged says that the lane's first n events are.
func (l *lane) acknowledged(n uint64) {
	now := time.Now()
	l.load.mu.Lock()
	defer l.load.mu.Unlock()
	for ; len(l.timed) > 0 && l.timed[0].number < n; l.timed = l.timed[1:] {
		l.load.latencies = append(l.load.latencies, now.Sub(l.timed[0].made))
	}
}
