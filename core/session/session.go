// Package session is the client's logic: batching, retries, failover, leases,
// and the resuming of replays and followers. Package client is a thin shell
// round it, and the simulator runs it as it is.
//
// A caller may be unwound out of any wait, when its context ends, so nothing
// here is left half done across one without a defer.
//
// This package is implementation and may change.
package session

import (
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Options configure a Session.
type Options struct {
	// Visors are tried in turn. There must be one.
	Visors []env.Addr
	// RetryFor is how long a call goes on trying while it makes no progress.
	RetryFor time.Duration
	// BatchBytes is the size at which a batch is sent although others are in
	// flight. 0 means the default.
	BatchBytes int
}

// Session is one program's tie to a cluster.
type Session struct {
	env     env.Env
	options Options
	caller  *rpc.Caller
	visors  *rpc.Visors

	player, failedPlayer env.Addr // the last that was chosen, and the last to fail

	writers     map[uint64]*Writer // by the client id of their hold
	lease       lease
	placement   uint64 // the visor's, as last heard
	hosts       uint32 // how many the visor could spread copies over, as last heard
	acquires    turnstile
	unfinished  int // the bytes of all writers' events that are not finished
	roomToSend  env.Cond
	pace        pace
	watched     []*Writer // those that have lately sent a batch
	seekingRoom int       // the writers that ask for other keepers because theirs are full

	rateLimited      map[storyName]error // the refusal of each story of which a batch waits for its rate
	rateLimitedUntil env.Instant
}

// New returns a session that has not yet sent anything.
func New(e env.Env, o Options) *Session {
	if o.BatchBytes == 0 {
		o.BatchBytes = 256 << 10
	}
	caller := rpc.NewCaller(e)
	return &Session{
		env: e, options: o, caller: caller, visors: rpc.NewVisors(caller, o.Visors), writers: map[uint64]*Writer{}, roomToSend: e.NewCond(),
		rateLimited: map[storyName]error{},
	}
}

// Ping asks each visor once, until one answers. Of the failures it prefers that of a
// visor which could be reached.
func (s *Session) Ping() (failure error) {
	for range s.options.Visors {
		_, _, err := askOnce(s, wire.Members, &wire.Empty{})
		if err == nil {
			return nil
		}
		if failure == nil || errs.CodeOf(failure) == errs.NoConnection {
			failure = err
		}
	}
	return failure
}

// askOnce calls one visor, and also reports whether a request that failed may
// have taken effect, or may yet.
func askOnce[Q, R any](s *Session, m rpc.Method[Q, R], request *Q) (reply *R, doubt bool, err error) {
	return m.Try(s.visors, request, s.env.Now().Add(rpc.CallTimeout))
}

// ask calls the visor with a request that can be repeated freely.
func ask[Q, R any](s *Session, m rpc.Method[Q, R], request *Q) (*R, error) {
	for p := s.patience(); ; {
		reply, _, err := askOnce(s, m, request)
		if err == nil || !p.pause(err) {
			return reply, err
		}
	}
}

// change calls the visor with a request that has a nonce.
func change[Q, R any](s *Session, m rpc.Method[Q, R], request *Q, beforeTry func() error) (reply *R, err error) {
	p, everDoubt := s.patience(), false
	for p.limit = min(p.limit, rpc.NonceLife); ; {
		doubt := false
		err = beforeTry()
		if err == nil {
			reply, doubt, err = askOnce(s, m, request)
		}
		everDoubt = everDoubt || doubt
		switch {
		case err != nil && p.pause(err):
		case err != nil && everDoubt && errs.Transient(err):
			s.env.Probe("client cannot tell whether a change took effect")
			return nil, errs.Doubt(err)
		default:
			return reply, err
		}
	}
}

func always() error { return nil }

// patience paces the tries of one call, and says when to give up.
type patience struct {
	env     env.Env
	limit   time.Duration
	since   env.Instant // the start, or the last progress
	backoff rpc.Backoff
}

func (s *Session) patience() *patience {
	return &patience{env: s.env, limit: s.options.RetryFor, since: s.env.Now()}
}

func (p *patience) progress() { p.since, p.backoff = p.env.Now(), rpc.Backoff{} }

func (p *patience) exhausted() bool { return p.env.Now().Sub(p.since) >= p.limit }

// pause waits before another try, or returns false if there should be none.
func (p *patience) pause(err error) bool {
	if !errs.Transient(err) || p.exhausted() {
		return false
	}
	p.env.Sleep(p.backoff.Next(p.env))
	return true
}

// token is a lease on a keeper or player, renewed until it is given up.
type token struct {
	session *Session
	addr    env.Addr
	value   uint64
	given   bool
	changed env.Cond
}

func (s *Session) keep(addr env.Addr, value uint64) *token {
	t := &token{session: s, addr: addr, value: value, changed: s.env.NewCond()}
	s.env.Go("renew", func() {
		for !env.Await(t.changed, s.env.Now().Add(rpc.RenewInterval), func() bool { return t.given }) {
			wire.Renew.Tell(s.caller, addr, &wire.Token{Token: value})
		}
	})
	return t
}

// giveUp ends the lease. It does not block, and t may be nil.
func (t *token) giveUp() {
	if t != nil && !t.given {
		t.given = true
		t.changed.Broadcast()
		wire.Forget.Tell(t.session.caller, t.addr, &wire.Token{Token: t.value})
	}
}
