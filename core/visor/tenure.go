package visor

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// A keeper's record stays in the catalog for ever, so its leaving is one write
// however many stories it has a seat in. Package roster draws the conclusions.

func keeperKey(id uint64) string { return numberKey(rolePrefix(wire.Role_KEEPER), id) }

// keeperRecord returns a keeper with a tenure to change, or nil.
func keeperRecord(t *txn, id uint64) *wire.Member {
	m := get[wire.Member](t, keeperKey(id))
	if m != nil && m.Tenure == nil {
		m.Tenure = &wire.Tenure{}
	}
	return m
}

// settle returns a tenure with a settlement, unless it has a later one. A
// forgotten keeper that turns up and drains has lost nothing after all.
func settle(tenure *wire.Tenure, s *wire.Settlement) *wire.Tenure {
	if s == nil || tenure.GetStage() == wire.Tenure_DRAINED || !s.Final && s.Losses <= tenure.GetSettlement().GetLosses() {
		return tenure
	}
	tenure = cmp.Or(proto.CloneOf(tenure), &wire.Tenure{})
	tenure.Settlement = merged(s, tenure.Settlement)
	if s.Final {
		tenure.Stage = wire.Tenure_DRAINED
	}
	return tenure
}

// merged returns a settlement that also covers what an earlier one does, which may be nil.
// The keeper itself may have lost those positions since.
func merged(s, earlier *wire.Settlement) *wire.Settlement {
	s = cmp.Or(proto.CloneOf(s), &wire.Settlement{})
	positions := manifest.Positions{}
	positions.Raise(s.Positions)
	positions.Raise(earlier.GetPositions())
	s.Positions, s.TimeEnd = positions, max(s.TimeEnd, earlier.GetTimeEnd())
	return s
}

// forget gives a keeper up. One that stopped cleanly has lost nothing, if the catalog is sure of that.
func forget(t *txn, m *wire.Member, copies uint32) {
	tenure := m.Tenure
	t.root.Changes++ // it leaves the inventory
	if excuse(t, m.Id) {
		tenure.SeatsUnknown = true
		lowerCopies(tenure, copies)
	}
	if rest := tenure.Rest; rest != nil && !tenure.SeatsUnknown {
		tenure.Stage, tenure.Settlement = wire.Tenure_DRAINED, merged(rest, tenure.Settlement)
	} else {
		t.root.Losses++
		tenure.Stage, tenure.Loss = wire.Tenure_FORGOTTEN, t.root.Losses
	}
	tenure.Rest = nil
}

// acceptLoss has the catalog name the manifest positions that the keeper no longer can.
func acceptLoss(t *txn, tenure *wire.Tenure) {
	reached := &wire.Settlement{Positions: reachOf(t).Positions()}
	tenure.LossAccepted, tenure.Settlement = true, merged(tenure.Settlement, reached)
}

// forgotten returns the ids of the keepers that have been, in that order.
func forgotten(t *txn) []uint64 {
	ids := make([]uint64, t.root.Losses)
	for _, m := range all[wire.Member](t, rolePrefix(wire.Role_KEEPER)) {
		if loss := m.GetTenure().GetLoss(); loss > 0 && loss <= t.root.Losses { // a later one is for the next heartbeat
			ids[loss-1] = m.Id
		}
	}
	return ids
}

// retire takes a step in a keeper's leaving. Each can be repeated.
func (v *Visor) retire(request *wire.RetireRequest) (*wire.Empty, error) {
	cluster, err := v.members(nil)
	if err != nil {
		return nil, err
	}
	heard := map[uint64]bool{}
	for _, m := range cluster.Members {
		heard[m.Id] = heard[m.Id] || m.Role == wire.Role_KEEPER && !m.Silent
	}
	if request.Step == wire.RetireRequest_FORGET && !heard[request.Keeper] {
		heard[request.Keeper] = v.answers(cluster.Members, request.Keeper)
	}
	copies := v.settings.KeeperCopies
	_, err = change(v, func(t *txn) (*wire.Empty, error) {
		m := keeperRecord(t, request.Keeper)
		if m == nil {
			return nil, errs.New(errs.NotExist, "keeper %x does not exist", request.Keeper)
		}
		switch stage := m.Stage(); {
		case request.Step == wire.RetireRequest_DRAIN && stage == wire.Tenure_SERVING:
			if left := servingBesides(t, m.Id, heard); left < copies {
				return nil, errs.New(errs.InvalidArgument,
					"%s would leave %d to take appends, and keeper_copies is %d; start another keeper first", m.Label(), left, copies)
			}
			m.Tenure.Stage = wire.Tenure_DRAINING
		case request.Step == wire.RetireRequest_FORGET && !m.Gone():
			if heard[m.Id] {
				return nil, errs.New(errs.InvalidArgument, "%s was heard from just now; drain it, or stop it and wait %v", m.Label(), silentAfter)
			}
			forget(t, m, uint32(copies))
		case request.Step == wire.RetireRequest_ACCEPT_LOSS && stage == wire.Tenure_FORGOTTEN:
			acceptLoss(t, m.Tenure)
		case request.Step == wire.RetireRequest_ACCEPT_LOSS && !m.Gone():
			return nil, errs.New(errs.InvalidArgument, "%s has not been forgotten; forget it first", m.Label())
		case request.Step != wire.RetireRequest_DRAIN && stage == wire.Tenure_DRAINED:
			return nil, errs.New(errs.InvalidArgument, "%s has been drained, and lost nothing", m.Label())
		default:
			return nil, nil
		}
		t.put(keeperKey(m.Id), m, 0)
		return nil, nil
	})
	if err == nil {
		v.prompt(cluster.Members, hasRole(wire.Role_KEEPER))
	}
	return &wire.Empty{}, err
}

// answers calls a keeper. One that was not told of this visor sends it no sign of life.
func (v *Visor) answers(members []*wire.Member, keeper uint64) bool {
	i := slices.IndexFunc(members, func(m *wire.Member) bool { return m.Role == wire.Role_KEEPER && m.Id == keeper })
	if i < 0 {
		return false
	}
	status, _ := wire.GetStatus.Start(v.caller, env.Addr(members[i].Address), &wire.Empty{}, nil).Wait(v.env.Now().Add(rpc.CallTimeout / 5))
	return status.GetKeeper() == keeper
}

func servingBesides(t *txn, keeper uint64, heard map[uint64]bool) (keepers int) {
	for _, m := range all[wire.Member](t, rolePrefix(wire.Role_KEEPER)) {
		if m.Id != keeper && m.Stage() == wire.Tenure_SERVING && heard[m.Id] {
			keepers++
		}
	}
	return keepers
}
