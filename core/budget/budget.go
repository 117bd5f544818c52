// Package budget decides who may hold memory for events on their way to a reader or from a
// sender. Whoever would hold more than FreeBytes takes the room first, and waits in line for it.
//
// This package is implementation and may change.
package budget

import (
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// FreeBytes is the size of a page or reply that needs no room. A follower
// of short lines therefore never waits behind the readers of large events.
const FreeBytes = 8 << 10

// Never is a deadline that does not come.
const Never env.Instant = 1<<63 - 1

// Budget is some bytes that the tasks of one Env share.
//
// A Claim gets whatever it asks for while the budget is not overdrawn. The claim that overdraws it
// may go on growing, and all others wait. So claims that hold some room and want more never wait
// for each other, the largest request always fits, and the total is at most the limit and one claim.
type Budget struct {
	env      env.Env
	limit    int
	patience time.Duration

	used      int
	overdrawn *Claim   // nil while used is within the limit
	line      []*Claim // those that wait, in order
	idle      []*Claim // those whose holders wait for a peer, in the order in which they began
	leaving   int      // the bytes of the claims that have been evicted
}

// New returns a budget of limit bytes. A claim that is idle for as long as patience may be evicted if others need its room.
func New(e env.Env, limit int, patience time.Duration) *Budget {
	return &Budget{env: e, limit: limit, patience: patience}
}

// Used returns the bytes that all claims hold.
func (b *Budget) Used() int { return b.used }

// Waiting returns how many claims wait for room.
func (b *Budget) Waiting() int { return len(b.line) }

// Claim is what one reader or sender holds of a Budget. One task at a time may call Take.
type Claim struct {
	budget    *Budget
	evict     func()
	turn      env.Cond
	bytes     int
	idle      bool
	idleSince env.Instant
	evicted   bool // and has yet to give its room back
	closed    bool
}

// NewClaim returns an empty claim. Evict must not block, and must see to it that the claim soon gives all its room back.
func (b *Budget) NewClaim(evict func()) *Claim {
	return &Claim{budget: b, evict: evict, turn: b.env.NewCond()}
}

// Bytes returns what the claim holds.
func (c *Claim) Bytes() int { return c.bytes }

// Take adds to the claim. It blocks until there is room, and returns false if the deadline or Close comes first.
func (c *Claim) Take(bytes int, deadline env.Instant) bool {
	b := c.budget
	if c != b.overdrawn && (b.overdrawn != nil || len(b.line) > 0) && !c.awaitTurn(deadline) || c.closed {
		return false
	}
	c.add(bytes)
	if b.used > b.limit {
		b.overdrawn = c
	}
	return true
}

// TakeSpare adds as many of some bytes as nobody is likely to miss, and returns how many. It does not block. It leaves a
// quarter of the budget to those who need their bytes, and a third of what else is free to the next who could use some.
func (c *Claim) TakeSpare(bytes int) int {
	b := c.budget
	if c.closed || len(b.line) > 0 {
		return 0
	}
	free := b.limit/4*3 - (b.used - c.Bytes())
	bytes = max(min(bytes, free/3*2-c.Bytes()), 0)
	c.add(bytes)
	return bytes
}

func (c *Claim) awaitTurn(deadline env.Instant) bool {
	b := c.budget
	b.line = append(b.line, c)
	defer func() { // also when the caller is unwound
		b.line = without(b.line, c)
		b.wakeFirst()
	}()
	for !c.closed {
		first, until := b.line[0] == c, deadline
		if first && b.overdrawn != nil {
			b.evictIdle()
			const looksPerPatience = 8
			until = min(deadline, b.env.Now().Add(b.patience/looksPerPatience))
		}
		switch {
		case first && b.overdrawn == nil:
			return true
		case b.env.Now() >= deadline:
			return false
		case until == Never:
			c.turn.Wait()
		default:
			c.turn.WaitUntil(until)
		}
	}
	return false
}

// evictIdle evicts as few claims as will end the overdraft. Idle claims may keep half of the
// budget, so that a few slow readers do not pay for a busy neighbour. The one that has overdrawn it may not.
func (b *Budget) evictIdle() {
	var stale []*Claim
	now, staleBytes := b.env.Now(), 0
	for _, c := range b.idle {
		if now.Sub(c.idleSince) >= b.patience {
			stale, staleBytes = append(stale, c), staleBytes+c.bytes
		}
	}
	for _, c := range stale {
		if b.used-b.leaving > b.limit && (staleBytes > b.limit/2 || c == b.overdrawn) {
			c.SetIdle(false)
			c.evicted, b.leaving, staleBytes = true, b.leaving+c.bytes, staleBytes-c.bytes
			c.evict()
		}
	}
}

// Give returns some of the claim's room, or all if it has less.
func (c *Claim) Give(bytes int) {
	b := c.budget
	c.add(-min(bytes, c.bytes))
	if c.bytes == 0 {
		c.SetIdle(false)
		c.evicted = false
	}
	if b.overdrawn != nil && b.used <= b.limit {
		b.overdrawn = nil
		b.wakeFirst()
	}
}

// Close gives back all of the claim's room, and fails any Take, now or later.
func (c *Claim) Close() {
	c.closed = true
	c.Give(c.bytes)
	c.turn.Broadcast()
}

// SetIdle says whether the holder is waiting for its peer, which may never come back.
func (c *Claim) SetIdle(idle bool) {
	if c.idle {
		c.idle, c.budget.idle = false, without(c.budget.idle, c)
	}
	if idle {
		c.SetIdleFor(0)
	}
}

// SetIdleFor makes the claim idle, as if it had been so for some time already.
func (c *Claim) SetIdleFor(already time.Duration) {
	b := c.budget
	c.idleSince = b.env.Now().Add(-already)
	if !c.idle && c.bytes > 0 && !c.evicted {
		c.idle, b.idle = true, append(b.idle, c)
	}
}

func (c *Claim) add(bytes int) {
	c.bytes += bytes
	c.budget.used += bytes
	if c.evicted {
		c.budget.leaving += bytes
	}
}

func (b *Budget) wakeFirst() {
	if len(b.line) > 0 {
		b.line[0].turn.Broadcast()
	}
}

func without(claims []*Claim, c *Claim) []*Claim {
	i := slices.Index(claims, c)
	return slices.Delete(claims, i, i+1)
}
