package visor

import (
	"crypto/sha256"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

const day = 24 * time.Hour

// writable returns a story of chronicle "c" as a writer has it.
func (r *rig) writable(name string) *wire.Story {
	r.beat(keeper(1, 1))
	return r.acquire(name).Story
}

// begin returns the time of a load's first run, and rides out faults.
func (r *rig) begin(s *wire.Story, name string, now int64) (int64, error) {
	for {
		reply, err := call(r, wire.BeginLoad, &wire.LoadRequest{Story: s, Name: name, Now: now})
		if !errs.Transient(err) {
			return reply.GetStarted(), err
		}
	}
}

// beginMany begins the loads with the numbers from first up to end, many at a time, each at
// its number plus late. It returns how many have another time than their number.
func (r *rig) beginMany(s *wire.Story, first, end, late int64) (others int) {
	running, done := 64, r.env.NewCond()
	for range running {
		r.env.Go("load", func() {
			for first < end {
				n := first
				first++
				if must(r.begin(s, strconv.FormatInt(n, 10), n+late)) != n {
					others++
				}
			}
			running--
			done.Broadcast()
		})
	}
	for running > 0 {
		done.Wait()
	}
	return others
}

// countLoads returns how many the pages have, and checks the other counts against that.
func (r *rig) countLoads() (loads uint64) {
	r.t.Helper()
	t, inHeads := &txn{catalog: r.catalog.Direct()}, uint64(0)
	for _, page := range all[wire.LoadPage](t, loadPagePrefix) {
		loads += uint64(len(page.Hashes))
	}
	for _, head := range all[wire.LoadHead](t, loadHeadPrefix) {
		inHeads += head.Loads
	}
	if inRoot := r.root().Loads; inHeads != loads || inRoot != loads {
		r.t.Errorf("the pages have %d loads, the heads count %d, and the root %d", loads, inHeads, inRoot)
	}
	return loads
}

func TestALoadKeepsTheTimeOfItsFirstRun(t *testing.T) {
	play(t, 1, func(r *rig) {
		s, other := r.writable("s"), r.writable("other")
		got := []int64{must(r.begin(s, "a", 10)), must(r.begin(s, "b", 20)), must(r.begin(other, "a", 30))}
		r.env.Sleep(2 * roundInterval)
		got = append(got, must(r.begin(s, "a", 40)))
		if !slices.Equal(got, []int64{10, 20, 30, 10}) {
			t.Errorf("got %v", got)
		}
		r.is(errOf(r.begin(&wire.Story{Incarnation: s.Incarnation}, "a", 50)), errs.NotAuthorized)
	})
}

func TestLoadsAreSmallAndOutlastFaults(t *testing.T) {
	play(t, 1, func(r *rig) {
		const loads = 8000 // enough for a search by the first digit
		s := r.writable("s")
		r.catalog.SetFaults(sim.CatalogFaults{LostRequest: 0.002, LostReply: 0.002, LateCommit: 0.1})
		r.beginMany(s, 0, loads, 0)
		r.visor = r.startVisor("b")
		r.catalog.SetFaults(sim.CatalogFaults{})
		r.beat(keeper(1, 1)) // a visor that has started waits for a witness
		if others := r.beginMany(s, 0, loads, 1); others > 0 || r.countLoads() != loads {
			t.Errorf("%d loads have lost their times, and %d are kept", others, r.countLoads())
		}
		bytes := 0
		for _, item := range must(r.catalog.Direct().List("load", "", loads)) {
			bytes += len(item.Key) + len(item.Value)
		}
		if bytes > 21*loads {
			t.Errorf("a load takes %d bytes", bytes/loads)
		}
	})
}

func TestLoadsAreRememberedForSevenDaysAndGoWithTheirStory(t *testing.T) {
	play(t, 1, func(r *rig) {
		const early, late = 9000, 200 // the first fill more pages than one change takes
		s := r.writable("s")
		r.beginMany(s, 0, early, 0)
		r.env.Sleep(7*day - time.Minute)
		r.beginMany(s, early, early+late, 0)
		if loads := r.countLoads(); loads != early+late {
			t.Errorf("within the week %d loads are kept", loads)
		}
		r.env.Sleep(day + 2*roundInterval)
		if loads, pages := r.countLoads(), r.count(loadPagePrefix); loads != late || pages > late/(pageLoads/4)+2 {
			t.Errorf("after the week %d loads are kept, in %d pages", loads, pages)
		}
		if others := r.beginMany(s, early, early+late, 1); others > 0 {
			t.Errorf("%d of the later loads have lost their times", others)
		}
		ok(r.destroy(&wire.Scope{Chronicle: "c"}, true))
		r.env.Sleep(2 * tidyInterval)
		if r.countLoads() > 0 || r.count("load") > 0 {
			t.Error("the loads have outlived their story")
		}
	})
}

func TestAClockThatLeapsForgetsNoLoad(t *testing.T) {
	play(t, 1, func(r *rig) {
		s := r.writable("s")
		must(r.begin(s, "a", 10))
		r.visorHost.StepClock(30 * day)
		r.env.Sleep(3 * roundInterval)
		if started := must(r.begin(s, "a", 20)); started != 10 {
			t.Errorf("got %d", started)
		}
	})
}

func TestAFloodOfLoadsIsRefusedAndLeavesRoomForOtherStories(t *testing.T) {
	play(t, 1, func(r *rig) {
		r.restartWith(func(s *settings.Visor) { s.CatalogQuota = settings.MiB })
		noisy, quiet := r.writable("noisy"), r.writable("quiet")
		const share = loadsPerMiB*loadShare/(loadShare+1) + 1
		r.beginMany(noisy, 0, share, 0)
		r.is(errOf(r.begin(noisy, "one more", 1)), errs.InvalidArgument)
		if others := r.beginMany(noisy, 0, 100, 1) + r.beginMany(quiet, 0, 100, 0); others > 0 {
			t.Errorf("%d loads have the wrong time", others)
		}
	})
}

func TestLoadsOfVersion1KeepTheirTimes(t *testing.T) {
	play(t, 1, func(r *rig) {
		const loads = env.MaxWrites
		s := r.writable("s")
		for n := range int64(loads) {
			r.put(oldLoadKey(s.Incarnation, sha256.Sum256(strconv.AppendInt(nil, n, 10))), wire.Marshal(&wire.LoadReply{Started: n}))
		}
		others := r.beginMany(s, 0, loads, 1)
		r.env.Sleep(roundInterval + 2*tidyInterval)
		others += r.beginMany(s, 0, loads, 1)
		if others > 0 || r.count(oldLoadPrefix) > 0 || r.countLoads() != loads {
			t.Errorf("%d loads have lost their times, and %d have not been moved", others, r.count(oldLoadPrefix))
		}
	})
}
