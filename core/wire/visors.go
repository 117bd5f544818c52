package wire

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
	asked := v.current
	call := m.Start(v.caller, v.addrs[asked], request, nil)
	if reply, err = call.Wait(deadline); err == nil || !errs.Transient(err) {
		return reply, false, err
	}
	if v.current == asked {
		v.current = (asked + 1) % len(v.addrs)
	}
	return nil, call.MaybeSent(), err
}

// askTimeout is how long a member waits for a visor if it has another to turn to.
const askTimeout = 1500 * time.Millisecond

// Ask is Try for a member, whose requests are light and can be repeated freely.
// It gives each visor a turn, until one answers or the deadline has passed.
func (m Method[Q, R]) Ask(v *Visors, request *Q, deadline env.Instant) (reply *R, err error) {
	for left := len(v.addrs); ; {
		until := deadline
		if left--; left > 0 {
			until = min(until, v.caller.env.Now().Add(askTimeout))
		}
		reply, _, err = m.Try(v, request, until)
		if err == nil || !errs.Transient(err) || left == 0 || v.caller.env.Now() >= deadline {
			return reply, err
		}
		v.caller.env.Probe("member turns to another visor")
	}
}

// AskSoon is Ask for up to CallTimeout.
func (m Method[Q, R]) AskSoon(v *Visors, request *Q) (*R, error) {
	return m.Ask(v, request, v.caller.env.Now().Add(CallTimeout))
}
