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

// A keeper's record stays in the catalog when it leaves, so that is one write however many stories
// it has a seat in. Package roster draws the conclusions, and departed.go tidies up later.

func keeperKey(id uint64) string { return numberKey(rolePrefix(wire.Role_KEEPER), id) }

// keeperRecord returns a keeper with a membership to change, or nil.
func keeperRecord(t *txn, id uint64) *wire.Member {
	m := get[wire.Member](t, keeperKey(id))
	if m != nil && m.Membership == nil {
		m.Membership = &wire.Membership{}
	}
	return m
}

// withHandover returns a membership with a handover, unless it has a later one. A
// forgotten keeper that turns up and drains has lost nothing after all.
func withHandover(membership *wire.Membership, s *wire.Handover) *wire.Membership {
	if s == nil || membership.GetStage() == wire.Membership_DRAINED || !s.Final && s.Losses <= membership.GetHandover().GetLosses() {
		return membership
	}
	membership = cmp.Or(proto.CloneOf(membership), &wire.Membership{})
	membership.Handover = merged(s, membership.Handover)
	if s.Final {
		membership.Stage = wire.Membership_DRAINED
	}
	return membership
}

// merged returns a handover that also covers what an earlier one does, which may be nil.
// The keeper itself may have lost those positions since.
func merged(s, earlier *wire.Handover) *wire.Handover {
	s = cmp.Or(proto.CloneOf(s), &wire.Handover{})
	positions := manifest.Positions{}
	positions.Raise(s.Positions)
	positions.Raise(earlier.GetPositions())
	s.Positions, s.TimeEnd = positions, max(s.TimeEnd, earlier.GetTimeEnd())
	return s
}

// forget gives a keeper up. One that stopped cleanly has lost nothing, if the catalog is sure of that.
func forget(t *txn, m *wire.Member, copies uint32) {
	membership := m.Membership
	t.root.Changes++ // it leaves the inventory
	if excuse(t, m.Id) {
		membership.SeatsUnknown = true
		lowerCopies(membership, copies)
	}
	if rest := membership.Rest; rest != nil && !membership.SeatsUnknown {
		membership.Stage, membership.Handover = wire.Membership_DRAINED, merged(rest, membership.Handover)
	} else {
		t.root.Losses++
		membership.Stage, membership.Loss = wire.Membership_FORGOTTEN, t.root.Losses
	}
	membership.Rest = nil
}

// acceptLoss has the catalog name the manifest positions that the keeper no longer can.
func acceptLoss(t *txn, membership *wire.Membership) {
	reached := &wire.Handover{Positions: reachOf(t).Positions()}
	membership.LossAccepted, membership.Handover = true, merged(membership.Handover, reached)
}

// forgotten returns the ids of the keepers that have been forgotten, in the order of their loss.
func forgotten(t *txn) []uint64 {
	ids := make([]uint64, t.root.Losses)
	for _, m := range all[wire.Member](t, rolePrefix(wire.Role_KEEPER)) {
		if loss := m.GetMembership().GetLoss(); loss > 0 && loss <= t.root.Losses { // a later one is for the next heartbeat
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
	err = v.update(func(t *txn) error {
		m := keeperRecord(t, request.Keeper)
		if m == nil {
			return errs.New(errs.NotExist, "keeper %x does not exist", request.Keeper)
		}
		switch stage := m.Stage(); {
		case request.Step == wire.RetireRequest_DRAIN && stage == wire.Membership_SERVING:
			if left := servingBesides(t, m.Id, heard); left < copies {
				return errs.New(errs.InvalidArgument,
					"%s would leave %d to take appends, and keeper_copies is %d; start another keeper first", m.Label(), left, copies)
			}
			m.Membership.Stage = wire.Membership_DRAINING
		case request.Step == wire.RetireRequest_FORGET && !m.Gone():
			if heard[m.Id] {
				return errs.New(errs.InvalidArgument, "%s was heard from just now; drain it, or stop it and wait %v", m.Label(), silentAfter)
			}
			forget(t, m, uint32(copies))
		case request.Step == wire.RetireRequest_ACCEPT_LOSS && stage == wire.Membership_FORGOTTEN:
			acceptLoss(t, m.Membership)
		case request.Step == wire.RetireRequest_ACCEPT_LOSS && !m.Gone():
			return errs.New(errs.InvalidArgument, "%s has not been forgotten; forget it first", m.Label())
		case request.Step != wire.RetireRequest_DRAIN && stage == wire.Membership_DRAINED:
			return errs.New(errs.InvalidArgument, "%s has been drained, and lost nothing", m.Label())
		default:
			return nil
		}
		t.put(keeperKey(m.Id), m, 0)
		return nil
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
		if m.Id != keeper && m.Stage() == wire.Membership_SERVING && heard[m.Id] {
			keepers++
		}
	}
	return keepers
}
