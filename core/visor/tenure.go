package visor

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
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

// seat gives keepers their seats in a story, and reports whether its entry has changed.
func seat(t *txn, entry *wire.StoryEntry, keepers []*wire.Member) (changed bool) {
	copies := uint32(len(keepers))
	for _, keeper := range keepers {
		i := slices.IndexFunc(entry.Seats, func(s *wire.Seat) bool { return s.Keeper == keeper.Id })
		switch {
		case i < 0:
			entry.Seats = append(entry.Seats, &wire.Seat{Keeper: keeper.Id, Copies: copies, After: keeper.Committed})
		case entry.Seats[i].Copies > copies:
			entry.Seats[i].Copies = copies
		default:
			continue
		}
		changed = true
		if m := keeperRecord(t, keeper.Id); m != nil && (m.Tenure.Copies == 0 || m.Tenure.Copies > copies) {
			m.Tenure.Copies = copies
			t.put(keeperKey(m.Id), m, 0)
		}
	}
	entry.Group = cmp.Or(entry.Group, keepers[0].Group)
	return changed
}

// settle returns a tenure with a settlement, unless it has a later one. A
// forgotten keeper that turns up and drains has lost nothing after all.
func settle(tenure *wire.Tenure, s *wire.Settlement) *wire.Tenure {
	if s == nil || tenure.GetStage() == wire.Tenure_DRAINED || !s.Final && s.Losses <= tenure.GetSettlement().GetLosses() {
		return tenure
	}
	tenure = cmp.Or(proto.CloneOf(tenure), &wire.Tenure{})
	if tenure.Settlement = s; s.Final {
		tenure.Stage = wire.Tenure_DRAINED
	}
	return tenure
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
			t.root.Losses++
			t.root.Changes++ // it leaves the inventory
			m.Tenure.Stage, m.Tenure.Loss = wire.Tenure_FORGOTTEN, t.root.Losses
		case request.Step == wire.RetireRequest_ACCEPT_LOSS && stage == wire.Tenure_FORGOTTEN:
			m.Tenure.LossAccepted = true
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
	status, _ := wire.GetStatus.Start(v.caller, env.Addr(members[i].Address), &wire.Empty{}, nil).Wait(v.env.Now().Add(wire.CallTimeout / 5))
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
