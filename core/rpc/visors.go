package rpc

import (
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
)

// Visors is a caller's view of the visors, any of which can answer any request.
// It stays with one until that fails.
type Visors struct {
	caller  *Caller
	addrs   []env.Addr
	current int
}

// NewVisors returns a view that begins with the first of addrs. There must be one.
func NewVisors(c *Caller, addrs []env.Addr) *Visors { return &Visors{caller: c, addrs: addrs} }

// Current returns the visor that is asked first.
func (v *Visors) Current() env.Addr { return v.addrs[v.current] }

// Resolve returns how to dial an address that a visor has passed on.
func (v *Visors) Resolve(address string) env.Addr { return env.Addr(address).From(v.Current()) }

// Try calls the current visor, and moves on to the next if that fails. It also
// reports whether a request that failed may have taken effect, or may yet.
func (m Method[Q, R]) Try(v *Visors, request *Q, deadline env.Instant) (reply *R, doubt bool, err error) {
	reply, call, err := m.try(v, request, deadline)
	return reply, err != nil && errs.Transient(err) && call.MaybeSent(), err
}

func (m Method[Q, R]) try(v *Visors, request *Q, deadline env.Instant) (*R, *Call[R], error) {
	asked := v.current
	call := m.Start(v.caller, v.addrs[asked], request, nil)
	reply, err := call.Wait(deadline)
	// A visor that says Interrupted works, and another, which may be dead, would say the same.
	if errs.Transient(err) && errs.CodeOf(err) != errs.Interrupted && v.current == asked {
		v.current = (asked + 1) % len(v.addrs)
	}
	return reply, call, err
}

// askTimeout is how long a member waits for a visor if it has another to turn to.
const askTimeout = 1500 * time.Millisecond

// Ask is Try for a member, whose requests are light and can be repeated freely.
// It gives each visor a turn, until one answers or the deadline has passed.
func (m Method[Q, R]) Ask(v *Visors, request *Q, deadline env.Instant) (*R, error) {
	reply, _, err := m.ask(v, request, deadline)
	return reply, err
}

// AskForBody is AskSoon for a method whose reply has a body.
func (m Method[Q, R]) AskForBody(v *Visors, request *Q) (*R, []byte, error) {
	return m.ask(v, request, v.caller.env.Now().Add(CallTimeout))
}

func (m Method[Q, R]) ask(v *Visors, request *Q, deadline env.Instant) (*R, []byte, error) {
	for left := len(v.addrs); ; {
		until := deadline
		left--
		if left > 0 {
			until = min(until, v.caller.env.Now().Add(askTimeout))
		}
		reply, call, err := m.try(v, request, until)
		if err == nil || !errs.Transient(err) || left == 0 || v.caller.env.Now() >= deadline {
			return reply, call.Body(), err
		}
		v.caller.env.Probe("member turns to another visor")
	}
}

// AskSoon is Ask for up to CallTimeout.
func (m Method[Q, R]) AskSoon(v *Visors, request *Q) (*R, error) {
	return m.Ask(v, request, v.caller.env.Now().Add(CallTimeout))
}
