package wire

import (
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
)

type pin struct {
	ends  int
	onEnd func()
}

func (p *pin) End() {
	if p.ends++; p.onEnd != nil {
		p.onEnd()
	}
}

type otherState struct{ pin }

func TestALeaseLastsWhileItIsRenewed(t *testing.T) {
	var renewed, unused, forgotten pin
	var tokens []*Token
	p := newPair(t, 1, func(_ env.Env, s *Server) {
		leases := NewLeases(s)
		for _, state := range []*pin{&renewed, &unused, &forgotten} {
			tokens = append(tokens, &Token{Token: leases.Grant(state)})
		}
	})
	p.run(func(e env.Env) {
		for range 2 {
			must(Forget.Call(p.caller, addr, tokens[2]))
		}
		if e.Sleep(LeaseTime - time.Second); unused.ends != 0 || forgotten.ends != 1 {
			t.Errorf("early on, the leases have ended %d and %d times", unused.ends, forgotten.ends)
		}
		for range 10 {
			must(Renew.Call(p.caller, addr, tokens[0]))
			e.Sleep(RenewInterval)
		}
		is(t, errOf(Renew.Call(p.caller, addr, tokens[1])), errs.Interrupted)
		if renewed.ends != 0 || unused.ends != 1 || forgotten.ends != 1 {
			t.Errorf("the leases have ended %d, %d and %d times", renewed.ends, unused.ends, forgotten.ends)
		}
	})
}

func TestATokenMeansNothingToTheNextProcess(t *testing.T) {
	var tokens []uint64
	grant := func(_ env.Env, s *Server) { tokens = append(tokens, NewLeases(s).Grant(&pin{})) }
	p := newPair(t, 1, grant)
	p.server.Crash()
	p.serve(p.server.Host(), grant)
	p.run(func(e env.Env) {
		e.Sleep(time.Second)
		is(t, errOf(Renew.Call(p.caller, addr, &Token{Token: tokens[0]})), errs.Interrupted)
		is(t, errOf(Renew.Call(p.caller, addr, &Token{Token: tokens[1]})), nil)
	})
}

func TestLeasesGoByKindAndMayEndOneAnother(t *testing.T) {
	newPair(t, 1, func(_ env.Env, s *Server) {
		leases, first, second := NewLeases(s), &pin{}, &pin{}
		leases.Grant(first)
		token, other := leases.Grant(second), leases.Grant(&otherState{})
		first.onEnd = func() { leases.End(token) }
		is(t, errOf(Use[*pin](leases, other)), ErrLeaseLost)
		leases.EndIf(func(state Leased) bool { return state == first || state == second })
		if first.ends != 1 || second.ends != 1 || leases.Len() != 1 {
			t.Errorf("got %d and %d ends, with %d leases left", first.ends, second.ends, leases.Len())
		}
	})
}
