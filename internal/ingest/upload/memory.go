package upload

import (
	"context"
	"sync"
)

const (
	// unpaidBytes is how much an upload sends before it takes room for it, so a short upload takes none.
	unpaidBytes = 16 << 10
	// eventBytes is what an event takes in a batch beside its payload.
	eventBytes = 24
	// batchCopies allows for the spare capacity of a batch that is being gathered.
	batchCopies = 2
	// windowBytes bounds the room of one upload, so that an upload which is pushed back leaves some for the others.
	windowBytes = 16 << 20
)

// Memory lets many uploads share the room for events that are not yet durable. Give may be called during Take.
type Memory interface {
	// Take waits until there is room. Its error ends the upload.
	Take(ctx context.Context, bytes int) error
	// Give returns room that was taken.
	Give(bytes int)
}

// payments is the room that an upload has taken.
type payments struct {
	unpaid int // Only the sender uses it.

	mu    sync.Mutex
	made  []payment
	total int // It is the sum of the payments.
}

// payment is room that is free again once so many events are durable.
type payment struct {
	events uint64
	bytes  int
}

// pay comes before the next event is sent.
func (u *Upload) pay(ctx context.Context, payload []byte) error {
	p := &u.payments
	p.unpaid += eventBytes + len(payload)
	if u.Memory == nil || p.unpaid < unpaidBytes {
		return nil
	}
	durable, _ := u.progress() // The watcher reports a failure.
	if u.refund(durable) >= windowBytes {
		if err := u.Story.Sync(ctx); err != nil {
			return err
		}
		u.refund(u.sent.Load())
	}
	bytes := batchCopies * p.unpaid
	if err := u.Memory.Take(ctx, bytes); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unpaid, p.total, p.made = 0, p.total+bytes, append(p.made, payment{u.sent.Load() + 1, bytes})
	return nil
}

// refund gives back the room of the durable events, and returns what the upload still has.
func (u *Upload) refund(durable uint64) int {
	p, bytes := &u.payments, 0
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.made) > 0 && p.made[0].events <= durable {
		bytes, p.made = bytes+p.made[0].bytes, p.made[1:]
	}
	if bytes > 0 {
		u.Memory.Give(bytes)
	}
	p.total -= bytes
	return p.total
}
