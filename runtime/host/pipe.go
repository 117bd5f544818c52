package host

import (
	"io"
	"sync"

	"github.com/tidemark-log/tidemark/core/env"
)

// A sender waits while either bound is reached, much as at a socket's buffer.
const (
	maxQueuedFrames = 256
	maxQueuedBytes  = 4 << 20
)

// pipe is one end of a connection within a Network. It copies no bytes.
type pipe struct{ in, out *queue }

func newPipe() (a, b *pipe) {
	there, back := newQueue(), newQueue()
	return &pipe{in: back, out: there}, &pipe{in: there, out: back}
}

func (p *pipe) send(frames []env.Frame) error { return p.out.put(frames) }
func (p *pipe) recv() (env.Frame, error)      { return p.in.take() }
func (*pipe) bearer() uint64                  { return 0 }

func (p *pipe) offer(f env.Frame, _ *Process) bool {
	q := p.out
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || q.full() {
		return false
	}
	q.add(f)
	return true
}

func (p *pipe) close() {
	p.in.close()
	p.out.close()
}

// queue is one direction of a pipe.
type queue struct {
	mu           sync.Mutex
	changed      sync.Cond // The queue is never both full and empty, so one side waits at most.
	ring         [maxQueuedFrames]env.Frame
	first, count int
	bytes        int
	closed       bool
}

func newQueue() *queue {
	q := &queue{}
	q.changed.L = &q.mu
	return q
}

func (q *queue) put(frames []env.Frame) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, f := range frames {
		for !q.closed && q.full() {
			q.changed.Wait()
		}
		if q.closed {
			return io.ErrClosedPipe
		}
		q.add(f)
	}
	return nil
}

func (q *queue) full() bool { return q.count == maxQueuedFrames || q.bytes >= maxQueuedBytes }

func (q *queue) add(f env.Frame) {
	q.ring[(q.first+q.count)%maxQueuedFrames] = f
	q.count++
	q.bytes += len(f.Head) + len(f.Body)
	q.changed.Broadcast()
}

// take returns the oldest frame. Frames that were sent before a close still arrive.
func (q *queue) take() (env.Frame, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.count == 0 {
		if q.closed {
			return env.Frame{}, io.EOF
		}
		q.changed.Wait()
	}
	f := q.ring[q.first]
	q.ring[q.first] = env.Frame{}
	q.first = (q.first + 1) % maxQueuedFrames
	q.count--
	q.bytes -= len(f.Head) + len(f.Body)
	q.changed.Broadcast()
	return f, nil
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.changed.Broadcast()
}
