package host

import (
	"slices"
	"sync"
	"time"
)

// idleTimeout is how long a stream is kept for another pull.
const idleTimeout = time.Minute

// pool keeps streams between pulls. It has no more to a peer than were lately
// in use at once. The zero value is ready.
type pool struct {
	mu   sync.Mutex
	idle []*idleStream // The oldest comes first.
}

type idleStream struct {
	*stream
	hostPort string
	expiry   *time.Timer
}

func (p *pool) put(hostPort string, s *stream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	kept := &idleStream{stream: s, hostPort: hostPort}
	kept.expiry = time.AfterFunc(idleTimeout, func() { p.expire(kept) })
	p.idle = append(p.idle, kept)
}

// take returns the stream to hostPort that was used last, or nil.
func (p *pool) take(hostPort string) *stream {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, kept := range slices.Backward(p.idle) {
		if kept.hostPort == hostPort {
			kept.expiry.Stop()
			p.idle = slices.Delete(p.idle, i, i+1)
			return kept.stream
		}
	}
	return nil
}

func (p *pool) expire(kept *idleStream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.idle, kept); i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
		kept.close()
	}
}
