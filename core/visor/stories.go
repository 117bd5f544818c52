package visor

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/wire"
)

func notExist(s *wire.Scope) error { return errs.New(errs.NotExist, "%s does not exist", s.Label()) }

func (v *Visor) create(request *wire.CreateRequest) (*wire.Empty, error) {
	scope := request.Scope
	if err := cmp.Or(scope.Check(), request.Retention.Check()); err != nil {
		return nil, err
	}
	var audience []wire.Role
	if request.Retention != nil {
		audience = keepersAndGraphers
	}
	return announce(v, request.Nonce, audience, func(t *txn) (*wire.Empty, error) {
		if err := usable(t); err != nil {
			return nil, err
		}
		key := chronicleKey(scope.Chronicle)
		if scope.Story != nil {
			key = scopeKey(storyPrefix, scope)
		}
		if t.fetch(key).Revision != 0 {
			return nil, errs.New(errs.Exists, "%s already exists", scope.Label())
		}
		if err := t.roomForMore(); err != nil {
			return nil, err
		}
		if request.Retention != nil {
			noteRetention(t)
		}
		if scope.Story == nil {
			t.root.Changes++
			t.put(key, &wire.ChronicleEntry{Retention: request.Retention}, 0)
			return &wire.Empty{}, nil
		}
		entry, err := newStory(t, scope.Chronicle)
		if err == nil {
			entry.Retention = request.Retention
			t.put(key, entry, 0)
		}
		return &wire.Empty{}, err
	})
}

// newStory counts a new story, makes its chronicle if need be, and returns the
// entry that the caller must store.
func newStory(t *txn, chronicle string) (*wire.StoryEntry, error) {
	if t.root.Stories >= wire.MaxStories {
		return nil, errs.New(errs.InvalidArgument, "the cluster has its limit of %d stories; destroy some first", wire.MaxStories)
	}
	if err := t.roomForMore(); err != nil {
		return nil, err
	}
	countStory(t, chronicle)
	t.beginIssuing()
	return &wire.StoryEntry{Incarnation: t.next(&t.root.Incarnations)}, nil
}

func countStory(t *txn, chronicle string) {
	parent := cmp.Or(get[wire.ChronicleEntry](t, chronicleKey(chronicle)), &wire.ChronicleEntry{})
	parent.Stories++
	t.put(chronicleKey(chronicle), parent, 0)
	t.root.Stories++
	t.root.Changes++
}

// destroy is one write to the catalog. Members learn of it from their
// heartbeats whatever happens; they are only prompted here, so that as a rule
// the files are gone when the client hears.
func (v *Visor) destroy(request *wire.DestroyRequest) (*wire.Empty, error) {
	if err := request.Scope.Check(); err != nil {
		return nil, err
	}
	cluster, err := v.members(nil)
	if err != nil {
		return nil, err
	}
	obstacle := askAll(v, cluster.Members, hasRole(wire.Role_GRAPHER), wire.CheckDestroy, request.Scope)
	return announce(v, request.Nonce, keepersAndGraphers, func(t *txn) (*wire.Empty, error) {
		if obstacle != nil {
			return nil, obstacle
		}
		return &wire.Empty{}, drop(t, request.Scope, request.Force)
	})
}

func drop(t *txn, scope *wire.Scope, force bool) error {
	chronicle, story, err := entriesOf(t, scope)
	if err != nil {
		return err
	}
	upTo, stories := t.root.Incarnations, chronicle.Stories
	if story != nil {
		upTo, stories = story.Incarnation, 1
	}
	if holds := decodeAll[wire.Story](t, t.page(scopeKey(holdPrefix, scope), "", 1)); len(holds) > 0 && !force {
		return errs.New(errs.Acquired, "a client has acquired %s; wait until it has finished, or force the destroy", holds[0].Label())
	}
	if scope.Story == nil {
		t.remove(env.Delete, chronicleKey(scope.Chronicle))
		dropClass(t, scope.Chronicle)
		if chronicle.Retention != nil || chronicle.Limits != nil { // which must not pass to the next chronicle of that name
			noteRetention(t)
		}
	} else {
		chronicle.Stories--
		t.put(chronicleKey(scope.Chronicle), chronicle, 0)
	}
	removeFloor(t, story)
	t.remove(env.DeletePrefix, scopeKey(storyPrefix, scope))
	t.remove(env.DeletePrefix, scopeKey(holdPrefix, scope))
	t.root.Stories -= stories
	recordDrop(t, scope, upTo)
	return nil
}

func recordDrop(t *txn, scope *wire.Scope, upTo uint64) {
	number := t.next(&t.root.Drops)
	t.root.Changes++
	t.put(numberKey(dropPrefix, number), &wire.Drop{Number: number, Scope: scope, UpToIncarnation: upTo}, 0)
}

func (v *Visor) list(request *wire.ListRequest) (*wire.ListReply, error) {
	return view(v, func(t *txn) (*wire.ListReply, error) {
		if err := undoubted(t); err != nil {
			return nil, err
		}
		prefix := chroniclePrefix
		if request.Chronicle != nil {
			scope := &wire.Scope{Chronicle: *request.Chronicle}
			if t.fetch(chronicleKey(scope.Chronicle)).Revision == 0 {
				return nil, notExist(scope)
			}
			if len(request.Only) > 0 {
				return listOnly(t, request)
			}
			prefix = scopeKey(storyPrefix, scope)
		}
		// A cursor is a name too, so it must be one that the caller may see.
		reply := &wire.ListReply{}
		for item := range t.itemsAfter(prefix, request.Cursor) {
			each, _ := name.Unescape(strings.TrimSuffix(item.Key[len(prefix):], "/"))
			if request.Chronicle != nil || request.Within.Covers(each) {
				reply.Names = append(reply.Names, each)
			}
			if request.Chronicle != nil && request.Labels {
				reply.Labels = append(reply.Labels, labelsOf(decode[wire.StoryEntry](t, item)))
			}
			if len(reply.Names) == t.sizes().listPage {
				reply.Cursor = item.Key
				break
			}
		}
		return reply, nil
	})
}

func (v *Visor) lookup(request *wire.LookupRequest) (*wire.LookupReply, error) {
	if err := cmp.Or(wire.CheckMerge(request.Stories), v.awaitFirstCall()); err != nil {
		return nil, err
	}
	unheard := unvouched{v.roll.keepers, v.patient(), uint32(v.settings.KeeperCopies)}
	sure := v.damage == nil && v.rollOver()
	reply, err := view(v, func(t *txn) (*wire.LookupReply, error) {
		reply, err := lookUp(t, request)
		if err == nil && t.root.Inquiry.GetOpen() {
			addImpliedSeats(reply, unvouched{slices.Concat(unheard.keepers, t.root.Inquiry.Awaited), true, unheard.copies})
		} else if err == nil {
			addImpliedSeats(reply, unheard)
		}
		return reply, err
	})
	absent := func(e *wire.LookupReply_Entry) bool { return e.Story == nil }
	if !sure && (errors.Is(err, errs.NotExist) || slices.ContainsFunc(reply.GetEntries(), absent)) { // the catalog may have forgotten it
		if err := v.awaitRoll(); err != nil {
			return nil, err
		}
		return v.lookup(request)
	}
	v.markSilent(reply.GetKeepers())
	return reply, err
}

func lookUp(t *txn, request *wire.LookupRequest) (*wire.LookupReply, error) {
	doubt := undoubted(t)
	if err := checkNoFounding(t); err != nil {
		return nil, err
	}
	if doubt != nil && !request.DespiteDoubt {
		return nil, doubt
	}
	reply := &wire.LookupReply{
		Cluster: t.root.Cluster, Epoch: t.root.Epoch, Inquiry: t.root.Inquiry.GetId(), Positions: t.root.Inquiry.GetPositions(), Doubt: t.doubt(),
		Drops: t.root.Drops, Expiries: t.root.Floors,
	}
	for _, story := range request.Stories {
		scope := &wire.Scope{Chronicle: request.Chronicle, Story: &story}
		entry := get[wire.StoryEntry](t, scopeKey(storyPrefix, scope))
		if entry == nil && request.Lenient {
			reply.Entries = append(reply.Entries, &wire.LookupReply_Entry{})
			continue
		}
		if entry == nil {
			return nil, cmp.Or(doubt, notExist(scope))
		}
		reply.Entries = append(reply.Entries, &wire.LookupReply_Entry{
			Story: sealed(t, scope, entry, nil), Seats: entry.Seats, Group: entry.Group, Floor: entry.Floor,
		})
	}
	// Read last, this has every keeper that an entry names.
	reply.Keepers = all[wire.Member](t, rolePrefix(wire.Role_KEEPER))
	listDeparted(t, reply, request.DepartedAfter)
	reply.Destroyed = destroyedSince(t, request.Chronicle, request.DropsAfter)
	for _, entry := range reply.Entries {
		if slices.ContainsFunc(entry.Seats, func(s *wire.Seat) bool { return reply.Keeper(s.Keeper) == nil }) {
			return nil, errs.New(errs.Unavailable, "the catalog has gone back in the middle of a lookup")
		}
	}
	return reply, nil
}

// destroyedSince returns what has been destroyed of a chronicle after a drop, if that is asked.
// It does not go by the root's count of drops, which may be older than the entries that have been read.
func destroyedSince(t *txn, chronicle string, after *uint64) (scopes []*wire.Scope) {
	if after == nil {
		return nil
	}
	whole := []*wire.Scope{{Chronicle: chronicle}}
	if *after < t.root.DropsTrimmed {
		return whole
	}
	for item := range t.itemsAfter(dropPrefix, numberKey(dropPrefix, *after)) {
		if scope := decode[wire.Drop](t, item).GetScope(); scope != nil && scope.Chronicle == chronicle {
			scopes = append(scopes, scope)
		}
	}
	if len(scopes) > wire.MaxStoriesAtOnce {
		return whole
	}
	return scopes
}

// sealed returns a story as keepers take it. Only a writer's has a stamp.
func sealed(t *txn, scope *wire.Scope, entry *wire.StoryEntry, stamp *wire.Stamp) *wire.Story {
	story := &wire.Story{
		Chronicle: scope.Chronicle, Name: *scope.Story, Incarnation: entry.Incarnation,
		Era: stamp.GetEra(), Serial: stamp.GetSerial(), Inquiry: t.root.Inquiry.GetId(),
	}
	story.Seal = story.SealWith(t.root.SealKey)
	return story
}
