package rpc

import (
	"errors"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/ordered"
)

// Caller makes a role's calls. It keeps one connection to each address, and
// dials again when that has failed. It never repeats a call.
type Caller struct {
	env   env.Env
	links map[env.Addr]*link
	calls uint64
	heads enveloper
}

// NewCaller returns a Caller with no connections.
func NewCaller(e env.Env) *Caller { return &Caller{env: e, links: map[env.Addr]*link{}} }

// link is one connection, from before it is dialled until it fails.
type link struct {
	caller  *Caller
	addr    env.Addr
	conn    env.Conn // nil while dialling
	outbox  outbox
	waiting map[uint64]*exchange
	heard   uint64 // counts the frames received
}

// exchange is the part of a call that does not depend on its method.
type exchange struct {
	link    *link
	number  uint64
	heard   uint64   // the link's count when the call began
	ended   env.Cond // nil until somebody waits
	then    func()
	replied bool
	reply   []byte
	body    []byte
	err     error
}

// Call is a call under way.
type Call[R any] struct {
	exchange
	method string
	codec  Codec
}

// Start sends a request without blocking. Requests to one address leave in the
// order in which they were started.
func (m Method[Q, R]) Start(c *Caller, to env.Addr, request *Q, body []byte) *Call[R] {
	l := c.linkTo(to)
	c.calls++
	call := &Call[R]{exchange{link: l, number: c.calls, heard: l.heard}, m.Name, m.Codec}
	l.waiting[call.number] = &call.exchange
	l.outbox.put(env.Frame{Head: c.heads.wrap(call.number, m.Number, m.Codec, request), Body: body})
	return call
}

// Call sends a request and waits up to CallTimeout for the reply.
func (m Method[Q, R]) Call(c *Caller, to env.Addr, request *Q) (*R, error) {
	return m.Start(c, to, request, nil).Wait(c.env.Now().Add(CallTimeout))
}

// Tell sends a request whose reply does not matter.
func (m Method[Q, R]) Tell(c *Caller, to env.Addr, request *Q) {
	m.Start(c, to, request, nil).Abandon()
}

// Wait blocks until the reply has come or the deadline has passed.
func (c *Call[R]) Wait(deadline env.Instant) (*R, error) {
	defer c.Abandon()
	if !c.Ended() && !c.await(deadline) {
		c.err = errs.New(errs.TimedOut, "%s did not answer %s in time", c.link.addr, c.method)
		if c.link.heard == c.heard {
			// A host that has lost power does not reset its connections.
			c.link.fail(errs.New(errs.NoConnection, "%s has fallen silent", c.link.addr))
		}
	}
	if c.err != nil {
		return nil, c.err
	}
	return decodeReply[R](c.codec, c.reply)
}

func (x *exchange) await(deadline env.Instant) bool {
	x.ended = x.link.caller.env.NewCond()
	return env.Await(x.ended, deadline, x.Ended)
}

// Ended reports whether the call has its reply or has failed, so that Wait would not block.
func (x *exchange) Ended() bool { return x.replied || x.err != nil }

// Failed reports whether the call is known to have failed.
func (x *exchange) Failed() bool { return x.err != nil }

// Then has the task that ends the call go on with fn, which must not block. That spares a change of task.
func (x *exchange) Then(fn func()) { x.then = fn }

func (x *exchange) announce() {
	if x.ended != nil {
		x.ended.Broadcast()
	}
	if x.then != nil {
		x.then()
	}
}

// Body returns the body of the reply that Wait returned.
func (c *Call[R]) Body() []byte { return c.body }

// MaybeSent reports whether the peer may have got the request, or may yet.
func (c *Call[R]) MaybeSent() bool { return c.link.conn != nil || !c.link.outbox.closed }

// Abandon gives up on the reply.
func (c *Call[R]) Abandon() { delete(c.link.waiting, c.number) }

func (c *Caller) linkTo(addr env.Addr) *link {
	l := c.links[addr]
	if l == nil {
		l = &link{caller: c, addr: addr, outbox: outbox{changed: c.env.NewCond()}, waiting: map[uint64]*exchange{}}
		c.links[addr] = l
		c.env.Go("call-send", l.send)
	}
	return l
}

func (l *link) send() {
	conn, err := l.caller.env.Dial(l.addr, CallTimeout)
	switch {
	case err != nil:
		l.fail(dialError(l.addr, err))
	case l.outbox.closed:
		conn.Close()
	default:
		l.conn = conn
		l.caller.env.Go("call-receive", l.receive)
		if err := l.outbox.drain(conn, func(int) {}); err != nil {
			l.lost(err)
		}
	}
}

func dialError(addr env.Addr, err error) error {
	code := errs.NoConnection
	if errors.Is(err, env.ErrDenied) {
		code = errs.NotAuthorized
	} else if errors.Is(err, env.ErrProtocol) {
		code = errs.ProtocolMismatch
	}
	return errs.New(code, "cannot connect to %s: %w", addr, err)
}

func (l *link) receive() {
	for {
		frame, err := l.conn.Recv()
		if err != nil {
			l.lost(err)
			return
		}
		var reply Envelope
		if err := reply.Open(frame.Head); err != nil {
			l.lost(err)
			return
		}
		l.heard++
		if x := l.waiting[reply.Call]; x != nil {
			delete(l.waiting, reply.Call)
			x.replied, x.reply, x.body, x.err = true, reply.Message, frame.Body, reply.Err()
			x.announce()
		}
	}
}

func (l *link) lost(err error) {
	l.fail(errs.New(errs.NoConnection, "lost the connection to %s: %w", l.addr, err))
}

func (l *link) fail(err error) {
	if l.outbox.closed {
		return
	}
	l.outbox.close()
	delete(l.caller.links, l.addr)
	if l.conn != nil {
		l.conn.Close()
	}
	for x := range ordered.Values(l.waiting) {
		if x.err == nil {
			x.err = err
		}
		x.announce()
	}
	clear(l.waiting)
}
