package rpc

import (
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/ordered"
)

// Leased is state that a server keeps for a caller.
type Leased interface {
	// End gives the state up. It is called once, and must not block.
	End()
}

// Leases holds a server's Leased state by token, and ends what goes unused for
// LeaseTime, so that a caller that dies leaves nothing behind.
type Leases struct {
	env  env.Env
	held map[uint64]*lease
}

type lease struct {
	state   Leased
	expires env.Instant
}

// NewLeases returns an empty table for a server.
func NewLeases(s *Server) *Leases {
	l := &Leases{env: s.env, held: map[uint64]*lease{}}
	s.env.Go("leases", func() {
		for {
			s.env.Sleep(RenewInterval)
			before := l.Len()
			l.endIf(func(held *lease) bool { return held.expires < s.env.Now() })
			if l.Len() < before {
				s.env.Probe("a lease lapses")
			}
		}
	})
	return l
}

// Len returns the number of leases.
func (l *Leases) Len() int { return len(l.held) }

// Grant returns a new token for state. It is random, so that neither another
// client nor the holder of an earlier process's token can hit on it.
func (l *Leases) Grant(state Leased) (token uint64) {
	for token == 0 || l.held[token] != nil {
		token = l.env.Random()
	}
	l.held[token] = &lease{state, l.env.Now().Add(LeaseTime)}
	return token
}

// Use renews a lease and returns its state.
func Use[T Leased](l *Leases, token uint64) (state T, err error) {
	if held := l.held[token]; held != nil {
		if state, ok := held.state.(T); ok {
			held.expires = l.env.Now().Add(LeaseTime)
			return state, nil
		}
	}
	return state, ErrLeaseLost
}

// ErrLeaseLost is the answer to a token that has ended.
var ErrLeaseLost = errs.New(errs.Interrupted, "the lease has lapsed, or its server has restarted")

// ErrOldPage is the answer to a delayed request for a page before the newest.
var ErrOldPage = errs.New(errs.InvalidArgument, "the page has been passed")

// End ends a lease, if it is still there.
func (l *Leases) End(token uint64) {
	if held := l.held[token]; held != nil {
		delete(l.held, token)
		held.state.End()
	}
}

// EndIf ends the leases whose state matches.
func (l *Leases) EndIf(match func(Leased) bool) {
	l.endIf(func(held *lease) bool { return match(held.state) })
}

func (l *Leases) endIf(match func(*lease) bool) {
	for _, token := range ordered.Keys(l.held) {
		if held := l.held[token]; held != nil && match(held) {
			l.End(token)
		}
	}
}
