package visor

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// The names are prefixes of one another, or would be without their escapes.
func TestCreateAndDestroyFollowAModel(t *testing.T) {
	names := []string{"", "a", "a/", "a/a", "aa", "%"}
	for seed := range uint64(10) {
		play(t, seed, func(r *rig) {
			m, pick := &model{chronicles: map[string]map[string]uint64{}}, r.world.Rand().IntN
			for range 100 {
				scope := story(names[pick(len(names))], names[pick(len(names))])
				if pick(4) == 0 {
					scope.Story = nil
				}
				if pick(5) < 3 {
					r.is(r.create(scope), m.create(scope))
				} else {
					r.is(r.destroy(scope, false), m.destroy(scope))
				}
			}
			m.check(r)
		})
	}
}

type model struct {
	chronicles map[string]map[string]uint64
	last       uint64
}

func (m *model) create(s *wire.Scope) error {
	stories := m.chronicles[s.Chronicle]
	if stories != nil && (s.Story == nil || stories[*s.Story] != 0) {
		return errs.Exists
	}
	if stories == nil {
		m.chronicles[s.Chronicle] = map[string]uint64{}
	}
	if s.Story != nil {
		m.last++
		m.chronicles[s.Chronicle][*s.Story] = m.last
	}
	return nil
}

func (m *model) destroy(s *wire.Scope) error {
	switch stories := m.chronicles[s.Chronicle]; {
	case stories == nil || s.Story != nil && stories[*s.Story] == 0:
		return errs.NotExist
	case s.Story == nil:
		delete(m.chronicles, s.Chronicle)
	default:
		delete(stories, *s.Story)
	}
	return nil
}

// check also wants no drop to cover a live story.
func (m *model) check(r *rig) {
	chronicles, drops, live := must(r.list(nil)), r.beat(keeper(1, 1)).Drops, uint64(0)
	for _, chronicle := range chronicles {
		stories := must(r.list(&chronicle))
		if want, known := m.chronicles[chronicle]; !known || len(stories) != len(want) {
			r.t.Errorf("%q has %q, want %v", chronicle, stories, want)
		}
		for _, name := range stories {
			s := must(r.lookup(chronicle, name)).Story
			dropped := slices.ContainsFunc(drops, func(d *wire.Drop) bool { return d.Scope.Includes(s) && s.Incarnation <= d.UpToIncarnation })
			if live++; s.Incarnation != m.chronicles[chronicle][name] || dropped {
				r.t.Errorf("got %v, dropped: %v", s, dropped)
			}
		}
	}
	if len(chronicles) != len(m.chronicles) || r.root().Stories != live {
		r.t.Errorf("got %q and %v, want %v", chronicles, r.root(), m.chronicles)
	}
}

func TestADropCoversWhatWasDestroyed(t *testing.T) {
	play(t, 1, func(r *rig) {
		for _, name := range []string{"s", "t", "u"} {
			ok(r.create(story("c", name)))
		}
		ok(r.destroy(story("c", "t"), false))
		ok(r.destroy(&wire.Scope{Chronicle: "c"}, false))
		var got []string
		for _, d := range r.beat(keeper(1, 1)).Drops {
			got = append(got, fmt.Sprint(d.Number, " ", d.Scope.Label(), " ", d.UpToIncarnation))
		}
		if !slices.Equal(got, []string{`1 story "t" of chronicle "c" 2`, `2 chronicle "c" 3`}) {
			t.Errorf("got %q", got)
		}
		r.is(errOf(r.lookup("c", "s")), errs.NotExist)
		r.is(errOf(r.list(new("c"))), errs.NotExist)
	})
}

func TestBadRequestsAreRefused(t *testing.T) {
	play(t, 1, func(r *rig) {
		long := strings.Repeat("/", 86)
		r.beat(keeper(1, 1))
		for _, err := range []error{
			r.create(nil), r.create(story("c", long)), r.destroy(nil, true),
			errOf(call(r, wire.Acquire, r.request(long))), errOf(call(r, wire.Acquire, &wire.AcquireRequest{})),
			errOf(call(r, wire.Release, &wire.ReleaseRequest{})), errOf(call(r, wire.Heartbeat, &wire.HeartbeatRequest{})),
		} {
			r.is(err, errs.InvalidArgument)
		}
		if names := must(r.list(nil)); len(names) > 0 {
			t.Errorf("got the chronicles %q", names)
		}
	})
}

func TestTheLimitOfStoriesHoldsUntilOneIsDestroyed(t *testing.T) {
	play(t, 1, func(r *rig) {
		root := r.root()
		root.Stories = wire.MaxStories - 1
		r.store(rootKey, root)
		r.beat(keeper(1, 1))
		ok(r.create(story("c", "last")))
		r.is(r.create(story("c", "more")), errs.InvalidArgument)
		r.is(errOf(call(r, wire.Acquire, r.request("more"))), errs.InvalidArgument)
		ok(r.destroy(story("c", "last"), false))
		r.is(r.create(story("c", "more")), nil)
	})
}

func TestLongListsComeInPages(t *testing.T) {
	play(t, 1, func(r *rig) {
		count := usualSizes.listPage + 1
		ok(r.create(&wire.Scope{Chronicle: "c"}))
		var want []string
		for n := range uint64(count) {
			scope := story("c", fmt.Sprintf("%05d", n))
			want = append(want, *scope.Story)
			r.store(scopeKey(storyPrefix, scope), &wire.StoryEntry{})
			r.store(holdKey(scope, 1), &wire.Story{Incarnation: n})
			r.store(numberKey(dropPrefix, n+1), &wire.Drop{Number: n + 1})
		}
		root := r.root()
		root.Drops = uint64(count)
		r.store(rootKey, root)
		first := r.beat(keeper(1, 1))
		next := must(call(r, wire.Heartbeat, &wire.HeartbeatRequest{Cluster: r.cluster, Member: keeper(1, 1), DropsSeen: uint64(usualSizes.listPage)}))
		if held := r.held(); len(held) != count || len(first.Drops) != usualSizes.listPage || !first.MoreDrops || next.MoreDrops || next.Drops[0].Number != uint64(count) {
			t.Errorf("got %d holds, %d drops, and then %v", len(held), len(first.Drops), next)
		}
		if got := must(r.list(new("c"))); !slices.Equal(got, want) {
			t.Errorf("got %d names", len(got))
		}
	})
}

func TestAGraphersRefusalStopsADestroyButItsSilenceDoesNot(t *testing.T) {
	play(t, 1, func(r *rig) {
		server, linked, prompted := must(rpc.Listen(r.env, "grapher")), true, false
		wire.CheckDestroy.Handle(server, func(*wire.Scope) (*wire.Empty, error) {
			if linked {
				return nil, errs.InvalidArgument
			}
			r.env.Sleep(time.Hour)
			return &wire.Empty{}, nil
		})
		wire.Sync.Handle(server, func(*wire.Empty) (*wire.Empty, error) {
			prompted = r.root().Drops == 1
			return &wire.Empty{}, nil
		})
		r.beat(grapher(1))
		ok(r.create(story("c", "s")))
		r.is(r.destroy(story("c", "s"), true), errs.InvalidArgument)
		linked = false
		if r.is(r.destroy(story("c", "s"), false), nil); !prompted {
			t.Error("the grapher was not prompted after the drop")
		}
	})
}

func TestADestroyFailsIfTheCatalogLosesItBeforeAnyMemberHasAsked(t *testing.T) {
	play(t, 1, func(r *rig) {
		server := must(rpc.Listen(r.env, "grapher"))
		r.beat(grapher(1))
		ok(r.create(story("c", "s")))
		before := r.catalog.Snapshot()
		wire.CheckDestroy.Handle(server, func(*wire.Scope) (*wire.Empty, error) { return &wire.Empty{}, nil })
		wire.Sync.Handle(server, func(*wire.Empty) (*wire.Empty, error) {
			r.catalog.Restore(before)
			return &wire.Empty{}, nil
		})
		r.is(r.destroy(story("c", "s"), true), errs.Busy)
	})
}

func TestAVisorSaysWhetherTheCatalogHasForgottenAnInventory(t *testing.T) {
	play(t, 1, func(r *rig) {
		ok(r.create(story("c", "kept")))
		kept, before := r.root().Stamp, r.catalog.Snapshot()
		ok(r.create(story("c", "lost")))
		lost := r.root().Stamp
		r.visorProcess.Crash()
		r.catalog.Restore(before)
		r.visor = r.startVisor("b")
		ok(r.create(story("c", "usurper")))
		forgotten := func(stamp *wire.Stamp) bool {
			return must(call(r, wire.Recall, stamp)).Forgotten
		}
		if forgotten(kept) || !forgotten(lost) {
			t.Errorf("forgotten: the kept change %t, the lost one %t", forgotten(kept), forgotten(lost))
		}
	})
}
