package visor

import (
	"cmp"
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
	reply, err := changeOnce(v, request.Nonce, func(t *txn) (*wire.Empty, error) {
		if err := founded(t); err != nil {
			return nil, err
		}
		key := chronicleKey(scope.Chronicle)
		if scope.Story != nil {
			key = scopeKey(storyPrefix, scope)
		}
		if t.fetch(key).Revision != 0 {
			return nil, errs.New(errs.Exists, "%s already exists", scope.Label())
		}
		if request.Retention != nil {
			t.root.Retentions++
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
	if err == nil && request.Retention != nil {
		v.announceRetention(wire.Role_KEEPER)
	}
	return reply, err
}

// newStory counts a new story, makes its chronicle if need be, and returns the
// entry that the caller must store.
func newStory(t *txn, chronicle string) (*wire.StoryEntry, error) {
	if t.root.Stories >= wire.MaxStories {
		return nil, errs.New(errs.InvalidArgument, "the cluster has its limit of %d stories; destroy some first", wire.MaxStories)
	}
	parent := cmp.Or(get[wire.ChronicleEntry](t, chronicleKey(chronicle)), &wire.ChronicleEntry{})
	parent.Stories++
	t.put(chronicleKey(chronicle), parent, 0)
	t.root.Stories++
	t.root.Changes++
	t.root.Incarnations++
	return &wire.StoryEntry{Incarnation: t.root.Incarnations}, nil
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
	reply, err := changeOnce(v, request.Nonce, func(t *txn) (*wire.Empty, error) {
		if obstacle != nil {
			return nil, obstacle
		}
		return &wire.Empty{}, drop(t, request.Scope, request.Force)
	})
	if err == nil {
		v.prompt(cluster.Members, hasRole(wire.Role_KEEPER, wire.Role_GRAPHER))
	}
	return reply, err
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
		if chronicle.Retention != nil { // which must not pass to the next chronicle of that name
			t.root.Retentions++
		}
	} else {
		chronicle.Stories--
		t.put(chronicleKey(scope.Chronicle), chronicle, 0)
	}
	removeFloor(t, story)
	t.remove(env.DeletePrefix, scopeKey(storyPrefix, scope))
	t.remove(env.DeletePrefix, scopeKey(holdPrefix, scope))
	t.root.Stories -= stories
	t.root.Drops++
	t.root.Changes++
	t.put(numberKey(dropPrefix, t.root.Drops), &wire.Drop{Number: t.root.Drops, Scope: scope, UpToIncarnation: upTo}, 0)
	return nil
}

func (v *Visor) list(request *wire.ListRequest) (*wire.ListReply, error) {
	return view(v, func(t *txn) (*wire.ListReply, error) {
		prefix := chroniclePrefix
		if request.Chronicle != nil {
			scope := &wire.Scope{Chronicle: *request.Chronicle}
			if t.fetch(chronicleKey(scope.Chronicle)).Revision == 0 {
				return nil, notExist(scope)
			}
			prefix = scopeKey(storyPrefix, scope)
		}
		reply := &wire.ListReply{}
		items := t.page(prefix, request.Cursor, listPage)
		for _, item := range items {
			each, _ := name.Unescape(strings.TrimSuffix(item.Key[len(prefix):], "/"))
			reply.Names = append(reply.Names, each)
		}
		if len(items) == listPage {
			reply.Cursor = items[listPage-1].Key
		}
		return reply, nil
	})
}

func (v *Visor) lookup(request *wire.LookupRequest) (*wire.LookupReply, error) {
	if err := wire.CheckMerge(request.Stories); err != nil {
		return nil, err
	}
	reply, err := view(v, func(t *txn) (*wire.LookupReply, error) {
		if err := founded(t); err != nil {
			return nil, err
		}
		reply := &wire.LookupReply{Epoch: t.root.Epoch}
		for _, story := range request.Stories {
			scope := &wire.Scope{Chronicle: request.Chronicle, Story: &story}
			entry := get[wire.StoryEntry](t, scopeKey(storyPrefix, scope))
			if entry == nil {
				return nil, notExist(scope)
			}
			reply.Entries = append(reply.Entries, &wire.LookupReply_Entry{
				Story: sealed(t, scope, entry), Seats: entry.Seats, Group: entry.Group, Floor: entry.Floor,
			})
		}
		// Read last, this has every keeper that an entry names.
		reply.Keepers = all[wire.Member](t, rolePrefix(wire.Role_KEEPER))
		return reply, nil
	})
	v.markSilent(reply.GetKeepers())
	return reply, err
}

func sealed(t *txn, scope *wire.Scope, entry *wire.StoryEntry) *wire.Story {
	story := &wire.Story{Chronicle: scope.Chronicle, Name: *scope.Story, Incarnation: entry.Incarnation}
	story.Seal = story.SealWith(t.root.SealKey)
	return story
}
