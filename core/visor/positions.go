package visor

import (
	"strconv"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/manifest"
	"github.com/tidemark-log/tidemark/core/wire"
)

// keepersPositions returns how far the keepers know the manifest's logs to have got. One
// that does not answer is passed over: syncKeepers has decided whether that may be.
func (v *Visor) keepersPositions() manifest.Positions {
	cluster, _ := v.members(nil)
	var calls []*wire.Call[wire.Status]
	for _, m := range cluster.GetMembers() {
		if m.Role == wire.Role_KEEPER && !m.Gone() {
			calls = append(calls, wire.GetStatus.Start(v.caller, env.Addr(m.Address), &wire.Empty{}, nil))
		}
	}
	positions, deadline := manifest.Positions{}, v.env.Now().Add(wire.CallTimeout/5)
	for _, call := range calls {
		status, _ := call.Wait(deadline)
		positions.Raise(status.GetPositions())
	}
	return positions
}

// catalogsPositions returns how far the catalog knows the manifest's logs to have got: from
// the epoch's founding, from keepers that have settled, and from graphers that stopped cleanly.
func catalogsPositions(t *txn) manifest.Positions {
	positions := manifest.Positions{}
	if epoch := t.root.Epoch; epoch.GetBaseRecords() > 0 {
		positions[manifest.BaseLog(epoch.Number)] = epoch.BaseRecords
	}
	for _, m := range all[wire.Member](t, rolePrefix(wire.Role_KEEPER)) {
		positions.Raise(m.Tenure.GetSettlement().GetPositions())
	}
	for _, item := range t.page(groupPrefix, "", listPage) {
		if group := decode[wire.GroupEntry](t, item); group.GetClosed() {
			positions.Raise(manifest.Positions{manifest.LogName(group.Epoch, groupOf(item.Key), group.Logs-1): group.ClosedRecords})
		}
	}
	return positions
}

// groupOf undoes groupKey.
func groupOf(key string) uint32 {
	group, _ := strconv.ParseUint(key[len(groupPrefix):], 16, 32) // groupKey has made it
	return uint32(group)
}
