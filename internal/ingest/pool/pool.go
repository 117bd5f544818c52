// Package pool keeps a client's stories acquired between uses, since to acquire
// one and to release it are each a write to the catalog.
//
// This package is implementation and may change.
package pool

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tidemark-log/tidemark/client"
)

// Options configure a Pool.
type Options struct {
	// Linger is how long a story stays acquired without a user, during which a
	// destroy has to be forced. The default is 10 s.
	Linger time.Duration
	// MaxIdle bounds such stories. The default is 5,000, half of what a client may hold.
	MaxIdle int
	// Trust is how long after a reading of the catalog Take does without another. It is
	// only for users that acknowledge nothing to anybody.
	Trust time.Duration
	// Patience bounds a release, which waits for the appends under way. The default is 10 s.
	Patience time.Duration
}

// checkTimeout is how long Take waits for a visor that it can do without. It is
// long enough for the client to turn from one that hangs to the next.
const checkTimeout = 2 * time.Second

// Pool lends out handles, each to one user at a time, so that what Sync and
// Progress report is that user's own. It is safe for concurrent use.
type Pool struct {
	client  *client.Client
	options Options

	mu     sync.Mutex
	idle   map[key][]*Hold // the last to be returned last
	oldest list.List       // the same, over all stories
}

type key struct{ chronicle, story string }

// Hold is a story on loan.
type Hold struct {
	*client.Story
	pool    *Pool
	key     key
	checked time.Time

	load     *client.Load
	loadName string

	// While it is idle.
	place  *list.Element
	expiry *time.Timer
}

// New returns a pool of c's stories. Closing c releases them.
func New(c *client.Client, o Options) *Pool {
	o.Linger, o.MaxIdle, o.Patience = cmp.Or(o.Linger, 10*time.Second), cmp.Or(o.MaxIdle, 5000), cmp.Or(o.Patience, 10*time.Second)
	return &Pool{client: c, options: o, idle: map[key][]*Hold{}}
}

// Take is Acquire, of a handle that must be given back with [Hold.Return]. Before
// it lends one again it reads the catalog, lest events go to a story that has been
// destroyed meanwhile. If no visor answers, it lends it all the same.
func (p *Pool) Take(ctx context.Context, chronicle, story string) (*Hold, error) {
	k := key{chronicle, story}
	for h := p.takeIdle(k); h != nil; h = p.takeIdle(k) {
		if time.Since(h.checked) < p.options.Trust {
			return h, nil
		}
		h.checked = time.Now()
		checking, cancel := context.WithTimeout(ctx, checkTimeout)
		err := h.Check(checking)
		cancel()
		if !errors.Is(err, client.ErrNotExist) && !errors.Is(err, client.ErrNotAuthorized) {
			return h, nil
		}
		h.release()
	}
	acquired, err := p.client.Acquire(ctx, chronicle, story)
	if err != nil {
		return nil, err
	}
	return &Hold{Story: acquired, pool: p, key: k, checked: time.Now()}, nil
}

func (p *Pool) takeIdle(k key) *Hold {
	p.mu.Lock()
	defer p.mu.Unlock()
	holds := p.idle[k]
	if len(holds) == 0 {
		return nil
	}
	return p.remove(holds[len(holds)-1])
}

// remove takes an idle hold out. The caller has the lock.
func (p *Pool) remove(h *Hold) *Hold {
	if p.idle[h.key] = slices.DeleteFunc(p.idle[h.key], func(other *Hold) bool { return other == h }); len(p.idle[h.key]) == 0 {
		delete(p.idle, h.key)
	}
	p.oldest.Remove(h.place)
	h.expiry.Stop()
	h.place = nil
	return h
}

// Load is the Story's, but asks the visor only if the name is not that of the last.
func (h *Hold) Load(ctx context.Context, name string) (_ *client.Load, err error) {
	if h.load == nil || h.loadName != name {
		h.load, err = h.Story.Load(ctx, name)
		h.loadName = name
	}
	return h.load, err
}

// Return ends the loan. The handle is kept if all its appends are durable, and
// otherwise released. One that its user has released must not be returned.
func (h *Hold) Return() {
	if durable, failure := h.Progress(); failure != nil || durable < h.Started() {
		h.release()
	} else if surplus := h.pool.keep(h); surplus != nil {
		surplus.release()
	}
}

// keep returns the hold that has to make room, if any.
func (p *Pool) keep(h *Hold) *Hold {
	p.mu.Lock()
	defer p.mu.Unlock()
	place := p.oldest.PushBack(h)
	p.idle[h.key], h.place = append(p.idle[h.key], h), place
	h.expiry = time.AfterFunc(p.options.Linger, func() {
		p.mu.Lock()
		if h.place != place { // it was taken as the timer fired
			p.mu.Unlock()
			return
		}
		p.remove(h)
		p.mu.Unlock()
		h.release()
	})
	if p.oldest.Len() > p.options.MaxIdle {
		return p.remove(p.oldest.Front().Value.(*Hold))
	}
	return nil
}

// Drop releases the idle stories that it is told to, so that they can be destroyed.
func (p *Pool) Drop(unwanted func(chronicle, story string) bool) {
	var dropped []*Hold
	p.mu.Lock()
	for k, holds := range p.idle {
		if unwanted(k.chronicle, k.story) {
			dropped = append(dropped, holds...)
		}
	}
	for _, h := range dropped {
		p.remove(h)
	}
	p.mu.Unlock()
	for _, h := range dropped {
		h.release()
	}
}

// Idle returns how many handles are kept without a user.
func (p *Pool) Idle() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.oldest.Len()
}

func (h *Hold) release() {
	ctx, cancel := context.WithTimeout(context.Background(), h.pool.options.Patience)
	defer cancel()
	_ = h.Release(ctx) // its users have had the failures, and a hold lapses by itself
}
