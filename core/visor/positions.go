package visor

import (
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// keepersPositions returns how far the keepers know the manifest's logs to have got. One
// that does not answer is passed over: syncKeepers has decided whether that may be.
func (v *Visor) keepersPositions() manifest.Positions {
	cluster, _ := v.members(nil)
	var calls []*rpc.Call[wire.Status]
	for _, m := range cluster.GetMembers() {
		if m.Role == wire.Role_KEEPER && !m.Gone() {
			calls = append(calls, wire.GetStatus.Start(v.caller, env.Addr(m.Address), &wire.Empty{}, nil))
		}
	}
	positions, deadline := manifest.Positions{}, v.env.Now().Add(rpc.CallTimeout/5)
	for _, call := range calls {
		status, _ := call.Wait(deadline)
		positions.Raise(status.GetPositions())
	}
	return positions
}

// catalogsPositions returns how far the catalog knows the manifest's logs to have got: from
// the epoch's founding, from keepers that have handed over, stopped or testified, and from graphers.
func catalogsPositions(t *txn) manifest.Positions {
	positions := manifest.Positions{}
	if epoch := t.root.Epoch; epoch.GetBaseRecords() > 0 {
		positions[manifest.BaseLog(epoch.Number)] = epoch.BaseRecords
	}
	for _, m := range all[wire.Member](t, rolePrefix(wire.Role_KEEPER)) {
		positions.Raise(m.Membership.GetHandover().GetPositions())
		positions.Raise(m.Membership.GetRest().GetPositions())
	}
	positions.Raise(t.root.Inquiry.GetPositions())
	positions.Raise(knownReach(t).Positions())
	return positions
}
