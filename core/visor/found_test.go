package visor

import (
	"testing"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

func (r *rig) beginning() *wire.FoundingRequest {
	return &wire.FoundingRequest{Step: wire.FoundingRequest_BEGIN, Nonce: r.nonce(), Inventory: &wire.Inventory{Epoch: &wire.Epoch{Number: 4}, Process: 70}}
}

func TestAVisorThatHasJustStartedListensForGraphersBeforeItFounds(t *testing.T) {
	play(t, 1, func(r *rig) {
		r.env.Go("grapher", func() {
			r.env.Sleep(silentAfter / 2)
			r.beat(grapher(7))
		})
		r.is(errOf(call(r, wire.StepFounding, r.beginning())), errs.InvalidArgument)
		r.env.Sleep(silentAfter)
		if epoch := must(call(r, wire.StepFounding, r.beginning())).Inventory.Epoch; epoch.Number != 5 || epoch.AfterProcess != 71 || !epoch.Founding {
			t.Errorf("got %v", epoch)
		}
		r.is(errOf(call(r, wire.Heartbeat, &wire.HeartbeatRequest{Cluster: r.cluster, Member: grapher(7)})), errs.WrongCluster)
	})
}

func TestLateCopiesOfAFoundingsRequestsChangeNothing(t *testing.T) {
	play(t, 1, func(r *rig) {
		begin := r.beginning()
		given := must(call(r, wire.StepFounding, begin)).Inventory
		given.Stories = []*wire.Inventory_Story{{Chronicle: "c", Name: "s", Incarnation: 9}}
		requests := []*wire.FoundingRequest{begin, {Step: wire.FoundingRequest_ADD, Inventory: given}, {Step: wire.FoundingRequest_FINISH, Inventory: given}}
		for _, request := range requests {
			must(call(r, wire.StepFounding, request))
		}
		ok(r.destroy(story("c", "s"), false))
		for _, request := range requests {
			must(call(r, wire.StepFounding, request))
		}
		r.is(errOf(r.lookup("c", "s")), errs.NotExist)
		r.is(errOf(call(r, wire.StepFounding, &wire.FoundingRequest{Step: wire.FoundingRequest_ADD})), errs.InvalidArgument)
	})
}
