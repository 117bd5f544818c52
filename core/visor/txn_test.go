package visor

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

func (r *rig) items() []env.Item { return must(r.catalog.Direct().List("", "", 1000)) }

func TestVersion2KeepsItsKeys(t *testing.T) {
	play(t, 1, func(r *rig) {
		dropAStory(r, r.openLog(0, 1))
		r.beat(keeper(255, 1))
		r.acquire("a/b")
		must(call(r, wire.BeginLoad, &wire.LoadRequest{Story: r.sealed(2)}))
		var keys []string
		for _, item := range r.items() {
			keys = append(keys, item.Key)
		}
		if !slices.Equal(keys, []string{
			"answer/0000000000000001/0000000000000001", "answer/0000000000000001/0000000000000002", "answer/0000000000000001/0000000000000003",
			"chronicle/c", "drop/0000000000000001", "group/0000000000000001", "hold/c/a%2Fb/0000000000000001",
			"loads/head/0000000000000002", "loads/page/0000000000000002/ffffffffffffffff",
			"member/KEEPER/00000000000000ff", "root", "story/c/a%2Fb/",
		}) || r.root().Version != 2 {
			t.Errorf("got %q and %v", keys, r.root())
		}
	})
}

func TestACatalogThatCannotBeUnderstoodIsLeftAsItIs(t *testing.T) {
	for want, root := range map[errs.Code][]byte{
		errs.ProtocolMismatch: wire.Marshal(&wire.CatalogRoot{Version: catalogVersion + 1}),
		errs.Unavailable:      {0xff},
	} {
		play(t, 1, func(r *rig) {
			r.put(rootKey, root)
			before := r.items()
			r.is(r.create(story("c", "s")), want)
			r.is(errOf(call(r, wire.Members, &wire.Empty{})), want)
			if !reflect.DeepEqual(r.items(), before) {
				t.Errorf("the catalog has become %v", r.items())
			}
		})
	}
}

func TestAnOutageIsNotTakenForAnEmptyCatalog(t *testing.T) {
	play(t, 1, func(r *rig) {
		ok(r.create(story("c", "s")))
		r.catalog.SetFaults(sim.CatalogFaults{Down: true})
		for _, err := range []error{
			errOf(r.lookup("c", "s")), errOf(r.list(nil)), r.create(story("c", "s")), r.destroy(story("c", "s"), true),
			errOf(call(r, wire.Lease, &wire.LeaseMessage{Lease: 1})),
			errOf(call(r, wire.Heartbeat, &wire.HeartbeatRequest{Cluster: r.cluster, Member: keeper(1, 1)})),
		} {
			r.is(err, errs.Unavailable)
		}
		r.catalog.SetFaults(sim.CatalogFaults{})
		r.is(errOf(r.lookup("c", "s")), nil)
	})
}

func TestALateCopyOfARequestGetsTheFirstAnswerFromAnyVisor(t *testing.T) {
	play(t, 1, func(r *rig) {
		tooEarly := &wire.DestroyRequest{Nonce: r.nonce(), Scope: story("c", "s")}
		create := &wire.CreateRequest{Nonce: r.nonce(), Scope: story("c", "s")}
		destroy := &wire.DestroyRequest{Nonce: r.nonce(), Scope: story("c", "s")}
		sendAll := func() {
			r.is(errOf(call(r, wire.Destroy, tooEarly)), errs.NotExist)
			r.is(errOf(call(r, wire.Create, create)), nil)
			r.is(errOf(call(r, wire.Destroy, destroy)), nil)
		}
		sendAll()
		ok(r.create(story("c", "s")))
		r.visor = r.startVisor("b")
		r.env.Sleep(rpc.NonceLife)
		sendAll()
		r.is(errOf(r.lookup("c", "s")), nil)
		r.env.Sleep(2 * (answerMemory + tidyInterval))
		if left := must(r.catalog.Direct().List(answerPrefix, "", 10)); len(left) > 0 {
			t.Errorf("%d answers are kept for ever", len(left))
		}
	})
}

// Three clients race to create each story, through two visors and a catalog that loses calls.
func TestOfRacingCreatesExactlyOneSucceeds(t *testing.T) {
	names := []string{"s", "t", "u", "v", "w"}
	for seed := range uint64(20) {
		play(t, seed, func(r *rig) {
			visors, finished := []env.Addr{r.visor, r.startVisor("b")}, r.env.NewCond()
			r.catalog.SetFaults(sim.CatalogFaults{LostRequest: 0.05, LostReply: 0.05, LateCommit: 0.2, Timeout: 50 * time.Millisecond})
			var created []string
			running := 0
			for _, name := range slices.Repeat(names, 3) {
				request := &wire.CreateRequest{Nonce: r.nonce(), Scope: story("c", name)}
				running++
				r.env.Go("create", func() {
					_, err := rpc.Persist(r.env, "the visor", func() (*wire.Empty, error) {
						return wire.Create.Call(r.caller, visors[r.env.Random()%2], request)
					})
					if err == nil {
						created = append(created, name)
					} else {
						r.is(err, errs.Exists)
					}
					running--
					finished.Broadcast()
				})
			}
			for running > 0 {
				finished.Wait()
			}
			r.env.Sleep(time.Second) // for the commits that land late
			incarnations := map[uint64]bool{}
			for _, item := range must(r.catalog.Direct().List(storyPrefix, "", 1000)) {
				incarnations[must(wire.Unmarshal[wire.StoryEntry](item.Value)).Incarnation] = true
			}
			if slices.Sort(created); !slices.Equal(created, names) || len(incarnations) != 5 || r.root().Stories != 5 {
				t.Errorf("seed %d: created %q, with %v", seed, created, r.root())
			}
		})
	}
}
