//go:build rdma && cgo && linux

package rdma

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
)

// maxPulls bounds the pulls under way, each of which needs a connection and depth blocks. More wait.
const maxPulls = 32

var errRevoked = errors.New("the buffer has been revoked")

// Pull fills dst, which is as long as the exposed buffer, without the peer's
// processor taking part. If it fails, dst holds nothing of use.
func (t *Transport) Pull(ctx context.Context, encoded, dst []byte) error {
	err := t.pull(ctx, encoded, dst)
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.totals.FailedPulls++
		return err
	}
	t.totals.Pulls++
	t.totals.PulledBytes += uint64(len(dst))
	return nil
}

func (t *Transport) pull(ctx context.Context, encoded, dst []byte) error {
	h, err := decodeHandle(encoded)
	if err != nil {
		return err
	}
	if len(dst) != h.size {
		return fmt.Errorf("the exposed buffer has %d bytes, not %d", h.size, len(dst))
	}
	if err := t.enter(); err != nil {
		return err
	}
	defer t.users.Done()
	ctx, cancel := either(ctx, t.life)
	defer cancel()
	if err := t.fetch(ctx, h, dst); err != nil {
		return fmt.Errorf("cannot read from %s by RDMA: %w", h.peer.address.Addr(), err)
	}
	return nil
}

func (t *Transport) fetch(ctx context.Context, h handle, dst []byte) error {
	landing, err := t.landing.take(ctx, depth)
	if err != nil {
		return err
	}
	defer t.landing.put(landing)
	l, err := t.takeLink(ctx, h.peer)
	if err != nil {
		return err
	}
	var stamp [stampBytes]byte
	if err := l.read(ctx, readsOf(h, dst, stamp[:]), landing); err != nil {
		l.abandon(err) // before the blocks go back, since READs may still be on their way into them
		return err
	}
	l.release()
	if binary.BigEndian.Uint64(stamp[:]) != h.stamp {
		clear(dst) // which may be part of a later buffer
		return errRevoked
	}
	return nil
}

// read is one RDMA READ, and where its bytes go in the end.
type read struct {
	from place
	into []byte
}

// readsOf returns the reads of the payload, and last that of the stamp.
func readsOf(h handle, dst, stamp []byte) (reads []read) {
	for i, p := range h.blocks {
		if into := payloadOf(dst, i); len(into) > 0 { // to some devices, a length of 0 means 2 GiB
			reads = append(reads, read{place{p.address + payloadOffset, p.key}, into})
		}
	}
	return append(reads, read{h.blocks[0], stamp})
}

// read takes the landing blocks in turn, so that one fills while another is
// copied out. The last READ begins only when the others are done.
func (l *link) read(ctx context.Context, reads []read, landing []*block) error {
	ctx, cancel := either(ctx, l.life)
	defer cancel()
	posted := 0
	for done, r := range reads {
		for ; posted < min(done+depth, len(reads)); posted++ {
			next, last := reads[posted], posted == len(reads)-1
			if err := l.id.postRead(landing[posted%depth].registration, next.from, len(next.into), last); err != nil {
				return err
			}
		}
		if err := l.completions.await(ctx); err != nil {
			return err
		}
		copy(r.into, landing[done%depth].memory)
	}
	return nil
}

// either returns a context that ends with the first of two, and for its cause.
func either(a, b context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(a)
	stop := context.AfterFunc(b, func() { cancel(context.Cause(b)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
