package visor

import (
	"math"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/wire"
)

func (r *rig) count(prefix string) int {
	return len(must(r.catalog.Direct().List(prefix, "", math.MaxInt)))
}

// restartWith replaces the newest visor with one whose settings may differ.
func (r *rig) restartWith(change func(*settings.Visor)) {
	change(&r.settings)
	r.visorProcess.Crash()
	r.visor = r.startVisor("after-" + r.visorHost.Name())
}

func TestAnswersGoAlthoughNoVisorRunsForLong(t *testing.T) {
	for name, c := range map[string]struct {
		fleeting     bool
		runs, pauses time.Duration
	}{
		"restarts": {runs: 3 * time.Minute},
		"commands": {fleeting: true, runs: time.Second, pauses: time.Hour},
	} {
		play(t, 1, func(r *rig) {
			ok(r.create(story("c", "s")))
			for range 8 {
				r.visorProcess.Crash()
				r.env.Sleep(c.pauses)
				r.restartWith(func(s *settings.Visor) { s.Fleeting = c.fleeting })
				r.env.Sleep(c.runs)
			}
			if left := r.count(answerPrefix); left > 0 {
				t.Errorf("%s: %d answers are left", name, left)
			}
		})
	}
}

func TestAnAnswerOutlastsTheTurnInWhichItWasGiven(t *testing.T) {
	play(t, 1, func(r *rig) {
		r.env.Sleep(answerMemory - time.Second)
		create, turn := &wire.CreateRequest{Nonce: r.nonce(), Scope: story("c", "s")}, r.root().Tidying.Turn
		must(call(r, wire.Create, create))
		r.env.Sleep(answerMemory)
		r.is(errOf(call(r, wire.Create, create)), nil)
		if r.root().Tidying.Turn == turn {
			t.Error("the turn has not ended")
		}
	})
}

func TestFloorsGoWithTheirChronicle(t *testing.T) {
	play(t, 1, func(r *rig) {
		retention := &wire.Retention{AgeNs: int64(day)}
		for _, chronicle := range []string{"c", "kept"} {
			must(call(r, wire.Create, &wire.CreateRequest{Nonce: r.nonce(), Scope: story(chronicle, "s"), Retention: retention}))
			s := &wire.Inventory_Story{Chronicle: chronicle, Name: "s", Incarnation: must(r.lookup(chronicle, "s")).Story.Incarnation, Floor: 5, Retention: retention}
			must(call(r, wire.Expire, &wire.ExpireRequest{Stories: []*wire.Inventory_Story{s}}))
		}
		ok(r.destroy(&wire.Scope{Chronicle: "c"}, false))
		r.env.Sleep(2 * tidyInterval)
		floors := r.beat(keeper(1, 1)).Floors
		if len(floors) != 1 || floors[0].Incarnation != must(r.lookup("kept", "s")).Story.Incarnation {
			t.Errorf("got %v", floors)
		}
	})
}

func TestOldErasGoAndTheirStampsRaiseNoDoubt(t *testing.T) {
	play(t, 1, func(r *rig) {
		const eras = keptEras + 200
		for era := uint64(1); era <= eras; era++ {
			key := numberKey(eraPrefix, era)
			r.put(key, AppendChecksum(key, wire.Marshal(&wire.Stamp{Era: era, Serial: eras + 1 - era})))
		}
		r.env.Sleep(roundInterval + 2*tidyInterval)
		if left := r.count(eraPrefix); left != keptEras {
			t.Errorf("%d eras are left", left)
		}
		doubt := func(era, serial uint64) string {
			stamps := []*wire.Stamp{{Era: era, Serial: serial}}
			return must(call(r, wire.Heartbeat, &wire.HeartbeatRequest{Cluster: r.cluster, Member: keeper(1, 1), Stamps: stamps})).Doubt
		}
		if old, forgotten := doubt(eras, 1), doubt(eras+1, eras); old != "" || forgotten == "" {
			t.Errorf("an old stamp gave %q, and one of a forgotten era %q", old, forgotten)
		}
	})
}

func TestOldDropsGoOnceEveryMemberHasActedOnThem(t *testing.T) {
	play(t, 1, func(r *rig) {
		r.restartWith(func(s *settings.Visor) { s.CatalogQuota = settings.MiB })
		const drops = dropsPerMiB + 100
		for range drops {
			ok(r.create(story("c", "s")))
			ok(r.destroy(story("c", "s"), false))
		}
		last, process := r.root().Drops, r.openLog(0, 1).Process
		r.beat(keeper(1, 1))
		expectAfterARound := func(keeperRuns bool, swept uint64, want int) {
			for end := r.env.Now().Add(roundInterval + 2*tidyInterval); r.env.Now() < end; r.env.Sleep(silentAfter / 2) {
				must(call(r, wire.Heartbeat, &wire.HeartbeatRequest{Cluster: r.cluster, Member: grapher(process), DropsSeen: last, DropsSwept: swept}))
				if keeperRuns {
					must(call(r, wire.Alive, keeper(1, 1)))
				}
			}
			if left := r.count(dropPrefix); left != want {
				t.Errorf("%d drops are left, want %d", left, want)
			}
		}
		expectAfterARound(false, last-drops+10, drops)
		expectAfterARound(true, last-drops+10, drops-10)
		expectAfterARound(true, last, dropsPerMiB)
	})
}

// gauged is a catalog that is as full as a test says.
type gauged struct {
	env.Catalog
	crowded, full bool
}

func (g *gauged) Writable() error { return nil }
func (g *gauged) Crowded() bool   { return g.crowded }
func (g *gauged) Full() bool      { return g.full }

func TestACatalogThatFillsRefusesFirstWhatIsNewAndNeverADestroy(t *testing.T) {
	play(t, 1, func(r *rig) {
		s, g := r.writable("s"), &gauged{Catalog: r.newest.catalog}
		must(r.begin(s, "old", 1))
		r.newest.catalog, g.crowded = g, true
		for _, err := range []error{
			r.create(story("c", "new")), r.create(&wire.Scope{Chronicle: "new"}), errOf(call(r, wire.Acquire, r.request("new"))), errOf(r.begin(s, "new", 1)),
			errOf(call(r, wire.Issue, &wire.IssueRequest{Nonce: r.nonce(), Grant: &wire.Grant{Rights: 1}})),
		} {
			r.is(err, errs.InvalidArgument)
		}
		r.acquire("s")
		must(r.begin(s, "old", 2))
		if must(call(r, wire.Members, &wire.Empty{})).Problem == "" {
			t.Error("the status has no problem")
		}
		g.full = true
		r.is(errOf(call(r, wire.Acquire, r.request("s"))), errs.Busy)
		r.is(r.destroy(story("c", "s"), true), nil)
	})
}

func TestExpiredTokensMakeRoomButNotByAClockThatLeaps(t *testing.T) {
	play(t, 1, func(r *rig) {
		for _, lifetime := range []time.Duration{time.Minute, day, 0} {
			must(call(r, wire.Issue, &wire.IssueRequest{Nonce: r.nonce(), Grant: &wire.Grant{Rights: 1, LifetimeNs: int64(lifetime)}}))
		}
		r.visorHost.StepClock(2 * day)
		r.env.Sleep(3 * tidyInterval)
		if left := r.count(grantPrefix); left != 2 {
			t.Errorf("%d tokens are left", left)
		}
	})
}
