package rpc_test

import (
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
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
	var tokens []*wire.Token
	p := newPair(t, 1, func(_ env.Env, s *rpc.Server) {
		leases := wire.HandleLeases(s)
		for _, state := range []*pin{&renewed, &unused, &forgotten} {
			tokens = append(tokens, &wire.Token{Token: leases.Grant(state)})
		}
	})
	p.run(func(e env.Env) {
		for range 2 {
			must(wire.Forget.Call(p.caller, addr, tokens[2]))
		}
		if e.Sleep(rpc.LeaseTime - time.Second); unused.ends != 0 || forgotten.ends != 1 {
			t.Errorf("early on, the leases have ended %d and %d times", unused.ends, forgotten.ends)
		}
		for range 10 {
			must(wire.Renew.Call(p.caller, addr, tokens[0]))
			e.Sleep(rpc.RenewInterval)
		}
		is(t, errOf(wire.Renew.Call(p.caller, addr, tokens[1])), errs.Interrupted)
		if renewed.ends != 0 || unused.ends != 1 || forgotten.ends != 1 {
			t.Errorf("the leases have ended %d, %d and %d times", renewed.ends, unused.ends, forgotten.ends)
		}
	})
}

func TestATokenMeansNothingToTheNextProcess(t *testing.T) {
	var tokens []uint64
	grant := func(_ env.Env, s *rpc.Server) { tokens = append(tokens, wire.HandleLeases(s).Grant(&pin{})) }
	p := newPair(t, 1, grant)
	p.server.Crash()
	p.serve(p.server.Host(), grant)
	p.run(func(e env.Env) {
		e.Sleep(time.Second)
		is(t, errOf(wire.Renew.Call(p.caller, addr, &wire.Token{Token: tokens[0]})), errs.Interrupted)
		is(t, errOf(wire.Renew.Call(p.caller, addr, &wire.Token{Token: tokens[1]})), nil)
	})
}

func TestLeasesGoByKindAndMayEndOneAnother(t *testing.T) {
	newPair(t, 1, func(_ env.Env, s *rpc.Server) {
		leases, first, second := wire.HandleLeases(s), &pin{}, &pin{}
		leases.Grant(first)
		token, other := leases.Grant(second), leases.Grant(&otherState{})
		first.onEnd = func() { leases.End(token) }
		is(t, errOf(rpc.Use[*pin](leases, other)), rpc.ErrLeaseLost)
		leases.EndIf(func(state rpc.Leased) bool { return state == first || state == second })
		if first.ends != 1 || second.ends != 1 || leases.Len() != 1 {
			t.Errorf("got %d and %d ends, with %d leases left", first.ends, second.ends, leases.Len())
		}
	})
}
