//go:build rdma && cgo && linux

package rdma

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// idleLife is how long an unused link is kept. Nothing else would end one to a host that has lost power.
const idleLife = time.Minute

var errIdle = errors.New("the connection was idle")

// link is a connection to a peer. It serves one pull at a time, so that a pull
// which fails or runs out of time can destroy it without harm to any other.
type link struct {
	events      events
	id          connID
	completions completions

	inUse     sync.Mutex
	idle      *time.Timer // runs while it is not in use
	life      context.Context
	end       context.CancelCauseFunc
	destroyed chan struct{}
}

// takeLink returns a link that the caller must release or abandon.
func (t *Transport) takeLink(ctx context.Context, p peer) (*link, error) {
	if l := t.takeIdleLink(p); l != nil {
		return l, nil
	}
	l := &link{destroyed: make(chan struct{})}
	if err := l.dial(ctx, t.domain, t.address(), p); err != nil {
		l.destroy()
		return nil, fmt.Errorf("cannot connect: %w", err)
	}
	l.life, l.end = context.WithCancelCause(t.life)
	l.inUse.Lock()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.links[p] = append(t.links[p], l)
	t.users.Go(func() { t.watch(p, l) })
	return l, nil
}

func (t *Transport) takeIdleLink(p peer) *link {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.links[p] {
		if l.life.Err() != nil || !l.inUse.TryLock() {
			continue
		}
		if l.idle.Stop() {
			return l
		}
		l.inUse.Unlock()
	}
	return nil
}

func (l *link) release() {
	l.idle = time.AfterFunc(idleLife, func() { l.end(errIdle) })
	l.inUse.Unlock()
}

// abandon returns when the link's READs can no longer write to memory.
func (l *link) abandon(cause error) {
	l.end(cause)
	l.release()
	<-l.destroyed
}

// watch listens to the CM for as long as the link lives, and then destroys it.
// A READ from a process that has died does not fail by itself for a long time.
func (t *Transport) watch(p peer, l *link) {
	e, err := l.events.next(l.life)
	if err == nil {
		err = fmt.Errorf("the connection has ended with %v", e)
	}
	l.end(err)

	t.mu.Lock()
	t.links[p] = slices.DeleteFunc(t.links[p], func(other *link) bool { return other == l })
	if len(t.links[p]) == 0 {
		delete(t.links, p)
	}
	t.mu.Unlock()

	l.inUse.Lock()
	defer l.inUse.Unlock()
	l.idle.Stop()
	l.destroy()
}

func (l *link) dial(ctx context.Context, d domain, from netip.Addr, to peer) (err error) {
	l.events, err = newEvents()
	if err != nil {
		return err
	}
	l.id, err = l.events.newID()
	if err != nil {
		return err
	}
	if err := l.step(ctx, l.id.resolveAddress(from, to.address), addressResolved); err != nil {
		return err
	}
	if err := l.step(ctx, l.id.resolveRoute(), routeResolved); err != nil {
		return err
	}
	l.completions, err = d.newCompletions()
	if err != nil {
		return err
	}
	if err := l.id.createQueuePair(d, l.completions); err != nil {
		return err
	}
	return l.step(ctx, l.id.connect(to.secret), established)
}

// step waits for the outcome of a request to the CM, unless that failed at once.
func (l *link) step(ctx context.Context, err error, want int) error {
	if err != nil {
		return err
	}
	e, err := l.events.next(ctx)
	if err == nil && e.kind != want {
		return fmt.Errorf("%v: the peer has stopped, or is not on this fabric", e)
	}
	return err
}

// destroy releases as much as dial has made.
func (l *link) destroy() {
	if l.id != (connID{}) {
		l.id.close()
	}
	if l.completions != (completions{}) {
		l.completions.close()
	}
	if l.events != (events{}) {
		l.events.close()
	}
	close(l.destroyed)
}
