package visor

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

// floorPrefix has each story's newest Floor under its number, so that a keeper can
// ask for those that it has not seen.
const floorPrefix = "floor/"

// retain changes a retention. What has expired stays so.
func (v *Visor) retain(request *wire.RetainRequest) (*wire.Empty, error) {
	scope := request.Scope
	if err := cmp.Or(scope.Check(), request.Retention.Check()); err != nil {
		return nil, err
	}
	return announce(v, request.Nonce, keepersAndGraphers, func(t *txn) (*wire.Empty, error) {
		chronicle, story, err := entriesOf(t, scope)
		switch {
		case err != nil:
			return nil, err
		case story == nil:
			chronicle.Retention = request.Retention
			t.put(chronicleKey(scope.Chronicle), chronicle, 0)
		case request.Retention.Limits() && t.root.Epoch.Spares(story.Incarnation):
			return nil, errs.New(errs.InvalidArgument,
				"%s was adopted from ChronoLog, so its events never expire; run 'tidemark archive adopt --manage' to allow that", scope.Label())
		default:
			story.Retention = request.Retention
			t.put(scopeKey(storyPrefix, scope), story, 0)
		}
		t.root.Changes++
		noteRetention(t)
		return &wire.Empty{}, nil
	})
}

// recallRetained notes that retentions were changed up to a moment which the catalog has forgotten.
// Keepers know only that moment, and the archive's inventory also what the retentions then were.
// While the latest that any witness names is not known, nothing expires, since the change may have been to keep more.
func recallRetained(t *txn, moment *wire.Stamp, known bool) {
	root := t.root
	later := moment.GetSerial() > root.Retained.GetSerial() || known && moment.GetSerial() == root.Retained.GetSerial()
	if t.forgot(moment) && (later || !t.forgot(root.Retained)) {
		root.Retained, root.RetentionLost, t.changed = moment, !known, true
		root.Changes++
		// Later changes must have higher serials, although they are of another history.
		t.enterEra()
		root.Stamp = &wire.Stamp{Era: root.Stamp.Era, Serial: max(root.Stamp.Serial, moment.Serial)}
	}
}

// noteRetention counts a change of what some story keeps, for the keepers to hear of.
func noteRetention(t *txn) {
	t.root.Retentions++
	t.root.Retained = t.nextStamp()
}

// trustRetentions is the operator's word that the retentions are right, although a change was lost.
func (v *Visor) trustRetentions(*wire.Empty) (*wire.Empty, error) {
	return announce(v, v.env.Random(), keepersAndGraphers, func(t *txn) (*wire.Empty, error) {
		if err := usable(t); err != nil {
			return nil, err
		}
		t.root.RetentionLost = false
		t.root.Changes++
		noteRetention(t)
		return &wire.Empty{}, nil
	})
}

// entriesOf returns a scope's chronicle, and its story if it names one.
func entriesOf(t *txn, scope *wire.Scope) (chronicle *wire.ChronicleEntry, story *wire.StoryEntry, err error) {
	if err := usable(t); err != nil {
		return nil, nil, err
	}
	chronicle = get[wire.ChronicleEntry](t, chronicleKey(scope.Chronicle))
	if scope.Story != nil {
		story = get[wire.StoryEntry](t, scopeKey(storyPrefix, scope))
	}
	if chronicle == nil || scope.Story != nil && story == nil {
		return nil, nil, notExist(scope)
	}
	return chronicle, story, nil
}

// retentionOf returns the retention that applies to a story, or with nil to its chronicle.
func retentionOf(t *txn, chronicle *wire.ChronicleEntry, story *wire.StoryEntry) *wire.Retention {
	if story != nil && t.root.Epoch.Spares(story.Incarnation) {
		return nil
	}
	return cmp.Or(story.GetRetention(), chronicle.Retention)
}

func (v *Visor) getRetention(request *wire.RetentionRequest) (*wire.RetentionReply, error) {
	if err := request.Scope.Check(); err != nil {
		return nil, err
	}
	return view(v, func(t *txn) (*wire.RetentionReply, error) {
		chronicle, story, err := entriesOf(t, request.Scope)
		if err != nil {
			return nil, err
		}
		inherited := story != nil && story.Retention == nil && !t.root.Epoch.Spares(story.Incarnation)
		return &wire.RetentionReply{Retention: retentionOf(t, chronicle, story), Inherited: inherited, Floor: story.GetFloor()}, nil
	})
}

// expire raises floors. That one write is the expiry: the files follow.
func (v *Visor) expire(request *wire.ExpireRequest) (*wire.Empty, error) {
	if len(request.Stories) > wire.MaxExpiries {
		return nil, errs.New(errs.InvalidArgument, "one request raises at most %d floors", wire.MaxExpiries)
	}
	return change(v, func(t *txn) (*wire.Empty, error) {
		for _, s := range request.Stories {
			scope := &wire.Scope{Chronicle: s.Chronicle, Story: &s.Name}
			chronicle, story, err := entriesOf(t, scope)
			if err != nil || t.root.RetentionLost || story.Incarnation != s.Incarnation || s.Floor <= story.Floor {
				continue
			}
			if retention := retentionOf(t, chronicle, story); retention.Limits() && proto.Equal(retention, s.Retention) {
				setFloor(t, story, s.Floor)
				t.put(scopeKey(storyPrefix, scope), story, 0)
			}
		}
		return &wire.Empty{}, nil
	})
}

// setFloor changes an entry that the caller must store.
func setFloor(t *txn, story *wire.StoryEntry, floor uint64) {
	removeFloor(t, story)
	t.root.Floors++
	t.root.Changes++
	story.Floor, story.FloorNumber = floor, t.root.Floors
	t.put(numberKey(floorPrefix, story.FloorNumber), &wire.Floor{Number: story.FloorNumber, Incarnation: story.Incarnation, Time: floor}, 0)
}

func removeFloor(t *txn, story *wire.StoryEntry) {
	if story.GetFloorNumber() != 0 {
		t.remove(env.Delete, numberKey(floorPrefix, story.FloorNumber))
	}
}

// addFloors adds to a reply the floors that the keeper has not seen.
func addFloors(t *txn, seen uint64, reply *wire.HeartbeatReply) {
	reply.FloorsThrough = t.root.Floors
	if seen >= t.root.Floors {
		return
	}
	reply.Floors = decodeAll[wire.Floor](t, t.page(floorPrefix, numberKey(floorPrefix, seen), t.sizes().listPage))
	reply.MoreFloors = len(reply.Floors) == t.sizes().listPage
	if reply.MoreFloors {
		reply.FloorsThrough = reply.Floors[len(reply.Floors)-1].Number
	}
}
