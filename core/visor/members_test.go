package visor

import (
	"testing"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

func TestAMemberOfAnotherCatalogIsRefused(t *testing.T) {
	play(t, 1, func(r *rig) {
		r.is(errOf(call(r, wire.Heartbeat, &wire.HeartbeatRequest{Cluster: r.cluster + 1, Member: keeper(1, 1)})), errs.WrongCluster)
		r.visor = r.startVisor("b")
		if reply := must(call(r, wire.Members, &wire.Empty{})); reply.Cluster != r.cluster || len(reply.Members) > 0 {
			t.Errorf("the next visor says %v", reply)
		}
	})
}

func TestAMemberFallsSilentWithoutHeartbeats(t *testing.T) {
	play(t, 1, func(r *rig) {
		r.beat(keeper(1, 1))
		r.beat(keeper(2, 1))
		revision := must(r.catalog.Direct().Get(rootKey)).Revision
		for range 4 {
			r.env.Sleep(silentAfter / 3)
			r.beat(keeper(2, 1))
		}
		if members := must(call(r, wire.Members, &wire.Empty{})).Members; !members[0].Silent || members[1].Silent {
			t.Errorf("got %v", members)
		}
		if must(r.catalog.Direct().Get(rootKey)).Revision != revision {
			t.Error("heartbeats without news wrote to the catalog")
		}
	})
}

func TestACopyOfAKeeperWaitsUntilTheFirstIsSilent(t *testing.T) {
	play(t, 1, func(r *rig) {
		r.beat(keeper(1, 1))
		twin := keeper(1, 1)
		twin.Address = "elsewhere/keeper"
		r.is(errOf(call(r, wire.Heartbeat, &wire.HeartbeatRequest{Cluster: r.cluster, Member: twin})), errs.Busy)
		r.env.Sleep(silentAfter)
		r.beat(twin)
	})
}

func TestAReplacedGrapherDoesNotGetItsPlaceBack(t *testing.T) {
	play(t, 1, func(r *rig) {
		for _, process := range []uint64{5, 6, 5} {
			r.beat(grapher(process))
		}
		if ours, others := r.beat(keeper(1, 1)).Grapher, r.beat(keeper(2, 2)).Grapher; ours.GetProcess() != 6 || others.GetProcess() != 6 {
			t.Errorf("got %v for its group and %v for another", ours, others)
		}
	})
}

func (r *rig) openLog(process uint64, now int64) *wire.Log {
	return must(call(r, wire.OpenLog, &wire.OpenLogRequest{Group: 1, Process: process, Now: now}))
}

func TestAGraphersStartTimeNeverRepeats(t *testing.T) {
	play(t, 1, func(r *rig) {
		for _, c := range [][2]int64{{-5, 1}, {1000, 1000}, {1000, 1001}, {7, 1002}, {2000, 2000}} {
			if log := r.openLog(0, c[0]); log.Process != uint64(c[1]) || log.Cluster != r.cluster {
				t.Errorf("at %d: got %v", c[0], log)
			}
		}
	})
}

func TestALogIsContinuedOnlyAfterACleanStop(t *testing.T) {
	for name, c := range map[string]struct {
		before, after func(*rig, *wire.Log)
		want          string
	}{
		"a clean stop":         {want: "1"},
		"a takeover":           {before: func(r *rig, _ *wire.Log) { r.openLog(0, 1) }, want: "1-2"},
		"a failed append":      {before: func(r *rig, log *wire.Log) { r.openLog(log.Process, 0) }, want: "1-2"},
		"another catalog":      {before: func(_ *rig, log *wire.Log) { log.Cluster++ }, want: "1-1"},
		"a crash of the next":  {after: func(r *rig, _ *wire.Log) { r.openLog(0, 1) }, want: "1-1"},
		"a late request":       {after: func(r *rig, log *wire.Log) { r.openLog(log.Process, 0) }, want: "1-2"},
		"a drop before a stop": {before: dropAStory, want: "1-1"},
		"a drop after a stop":  {after: dropAStory, want: "1"},
		"a repeated close": {want: "1-1", after: func(r *rig, log *wire.Log) {
			r.openLog(0, 1)
			must(call(r, wire.CloseLog, log))
		}},
	} {
		play(t, 1, func(r *rig) {
			log := r.openLog(0, 1)
			log.Records, log.Bytes = 3, 500
			if c.before != nil {
				c.before(r, log)
			}
			must(call(r, wire.CloseLog, log))
			if c.after != nil {
				c.after(r, log)
			}
			next := r.openLog(0, 1)
			if continued := next.Records == 3 && next.Bytes == 500; next.Name != c.want || continued != (c.want == "1") {
				t.Errorf("after %s: got %v, want the log %s", name, next, c.want)
			}
		})
	}
}

func dropAStory(r *rig, _ *wire.Log) {
	ok(r.create(story("c", "s")))
	ok(r.destroy(story("c", "s"), false))
}

func TestTheNextGrapherLearnsHowFarDropsAreSwept(t *testing.T) {
	play(t, 1, func(r *rig) {
		for _, swept := range []uint64{2, 1} {
			must(call(r, wire.Heartbeat, &wire.HeartbeatRequest{Cluster: r.cluster, Member: grapher(1), DropsSwept: swept}))
		}
		if log := r.openLog(0, 1); log.DropsSwept != 2 {
			t.Errorf("got %v", log)
		}
	})
}
