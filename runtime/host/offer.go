package host

import (
	"net"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tidemark-log/tidemark/core/env"
)

// offers is the short frames that a stream has taken and not yet written. Whoever
// next lets go of the Process's lock writes them, so no other goroutine has to wake.
type offers struct {
	mu       sync.Mutex
	buf      []byte
	backedUp bool // The frames are left to a write that blocks.
}

// offer is for plain TCP, since TLS has no write that does not block.
func (s *stream) offer(f env.Frame, p *Process) bool {
	if s.raw == nil || s.conn != s.socket {
		return false
	}
	o := &s.offers
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.backedUp || len(o.buf)+len(f.Head)+len(f.Body) > bufferBytes {
		return false
	}
	if len(o.buf) == 0 {
		p.pending = append(p.pending, afterUnlock{push: s})
	}
	o.buf = append(append(appendLengths(o.buf, f), f.Head...), f.Body...)
	return true
}

// push writes as much of the offers as the socket takes at once, and leaves the rest to a goroutine.
func (s *stream) push() {
	o := &s.offers
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.backedUp || len(o.buf) == 0 {
		return
	}
	written := 0
	_ = s.raw.Control(func(fd uintptr) { written, _ = unix.Write(int(fd), o.buf) }) // The next write meets any failure again.
	o.buf = o.buf[:copy(o.buf, o.buf[max(written, 0):])]
	if len(o.buf) == 0 {
		return
	}
	o.backedUp = true
	go func() {
		if s.send(nil) != nil {
			s.interrupt() // The stream's reader notices this.
		}
	}()
}

// writeOffers blocks until all offers are written. The caller has s.writing.
func (s *stream) writeOffers() error {
	o := &s.offers
	o.mu.Lock()
	rest := o.buf
	o.backedUp = len(rest) > 0
	o.mu.Unlock()
	if len(rest) == 0 {
		return nil
	}
	if err := s.writeStep(&net.Buffers{rest}); err != nil {
		s.interrupt() // A frame may be half written.
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.buf, o.backedUp = rest[:0], false
	return nil
}
