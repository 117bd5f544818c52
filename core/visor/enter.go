package visor

import (
	"cmp"
	"fmt"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

// walPrefix has each keeper's WALMark.
const walPrefix = "wal/"

// enter records a keeper's start and what it has lost, or its clean stop. A late copy changes
// nothing, since both go by the count of its starts.
func (v *Visor) enter(request *wire.EnterRequest) (*wire.Stamp, error) {
	copies := uint32(v.settings.KeeperCopies)
	err := v.update(func(t *txn) error {
		m := keeperRecord(t, request.Keeper)
		if m == nil || request.Cluster != t.root.Cluster {
			return errs.New(errs.Unavailable, "the catalog has yet to hear of keeper %x", request.Keeper)
		}
		before, starts := proto.CloneOf(m), request.Wal.GetStarts()
		for _, hole := range request.Holes {
			addHole(t, holeIn(t, m, hole, copies))
		}
		latest := starts >= raiseWALMark(t, m.Id, request.Wal).GetStarts()
		switch {
		case request.Rest != nil && latest && !m.Gone():
			m.Membership.Rest = request.Rest
		case request.Rest == nil && m.Membership.Rest.GetStarts() < starts:
			m.Membership.Rest = nil
		}
		if !proto.Equal(m, before) {
			t.put(keeperKey(m.Id), m, 0)
		}
		return nil
	})
	return v.author.seen, err
}

// raiseWALMark returns the mark that the catalog had, which may be nil.
func raiseWALMark(t *txn, keeper uint64, mark *wire.WALMark) *wire.WALMark {
	key := numberKey(walPrefix, keeper)
	known := get[wire.WALMark](t, key)
	if known.Includes(mark) {
		return known
	}
	raised := proto.CloneOf(mark)
	if known.GetStarts() > mark.Starts {
		raised = proto.CloneOf(known)
	}
	raised.LastSeq, raised.ArchivedThrough = max(known.GetLastSeq(), mark.LastSeq), max(known.GetArchivedThrough(), mark.ArchivedThrough)
	t.put(key, raised, 0)
	return known
}

func witnessedWALs(t *txn) (wals []*wire.WitnessedWAL) {
	for item := range t.items(walPrefix) {
		keeper, _ := strconv.ParseUint(item.Key[len(walPrefix):], 16, 64) // numberKey has made it
		wals = append(wals, &wire.WitnessedWAL{Keeper: keeper, Mark: decode[wire.WALMark](t, item)})
	}
	return wals
}

// recallWAL finds a WAL that has gone back together with the catalog, so that only the archive knows better.
// Every keeper has entered again as it testified, so the catalog has the mark of its present start.
func recallWAL(t *txn, earlier *wire.WitnessedWAL, copies uint32) error {
	if len(t.root.Inquiry.Awaited) > 0 {
		return errs.New(errs.Interrupted, "the inquiry waits for another keeper")
	}
	m, was, is := keeperRecord(t, earlier.Keeper), earlier.Mark, get[wire.WALMark](t, numberKey(walPrefix, earlier.Keeper))
	if m == nil || m.Gone() || was.GetStartId() == is.GetStartId() || was.GetLastSeq() <= max(is.GetStartedAt(), was.GetArchivedThrough()) {
		return nil
	}
	cause := fmt.Sprintf("keeper %x has lost events: its WAL has gone back with the catalog to batch %d, and had got to batch %d", m.Id, is.GetStartedAt(), was.LastSeq)
	addHole(t, holeIn(t, m, &wire.Hole{Id: was.StartId, Cause: cause}, copies))
	return nil
}

// holeIn returns the record of what a keeper has lost. The keeper's handover goes for that too.
func holeIn(t *txn, keeper *wire.Member, hole *wire.Hole, copies uint32) *wire.Member {
	membership := &wire.Membership{
		Copies: keeper.Membership.Copies, Handover: keeper.Membership.Handover, SeatsUnknown: t.root.Inquiry.GetOpen(),
		Hole: &wire.Hole{Cause: hole.Cause, Keeper: keeper.Id, UpToIncarnation: t.root.Incarnations},
	}
	if membership.SeatsUnknown {
		lowerCopies(membership, copies)
	}
	return &wire.Member{Id: hole.Id, Group: keeper.Group, Address: keeper.Address, Membership: membership}
}

// addHole stores a hole as a forgotten keeper, and reports whether it was new.
func addHole(t *txn, m *wire.Member) bool {
	if t.fetch(keeperKey(m.Id)).Revision != 0 {
		return false
	}
	t.root.Losses++
	m.Role, m.Membership.Stage, m.Membership.Loss = wire.Role_KEEPER, wire.Membership_FORGOTTEN, t.root.Losses
	t.put(keeperKey(m.Id), m, 0)
	return true
}

// reachOf returns how far the archive is known to have got in the present epoch.
func reachOf(t *txn) *wire.Reach {
	epoch := t.root.Epoch.GetNumber()
	if t.root.Reach.GetEpoch() != epoch {
		t.root.Reach = nil
	}
	t.root.Reach = cmp.Or(t.root.Reach, &wire.Reach{Epoch: epoch})
	return t.root.Reach
}
