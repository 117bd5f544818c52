package repair

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/stores/class"
)

func strict(s *settings.Planner) { s.Strict = true }

// choices repairs many objects of one layout in turn, and counts the stores that
// their first transfers go to and come from.
func (r *rig) choices(layout string) (to, from map[uint64]int) {
	to, from = map[uint64]int{}, map[uint64]int{}
	for i := range 300 {
		path := fmt.Sprint("choice", i)
		r.put(path, layout)
		for _, o := range r.oneRound() {
			to[o.Store]++
			from[o.Sources[0].Store]++
			r.finish(o, Succeeded)
		}
		r.forget(r.lookup(path))
	}
	return to, from
}

func chosen(counts map[uint64]int) string { return fmt.Sprint(slices.Sorted(maps.Keys(counts))) }

func TestNoTransferStartsWithoutRoomAtBothEndsAndNoRoomIsLeftIdle(t *testing.T) {
	caps := rapid.SliceOfN(rapid.SampledFrom([]float64{0.5, 1, 1.25, 2, 3.5}), 5, 5)
	rapid.Check(t, func(t *rapid.T) {
		s := plain()
		s.WriteCaps, s.ReadCaps = settings.Caps(caps.Draw(t, "write")), settings.Caps(caps.Draw(t, "read"))
		r := newRig(t, s, "3", stores(8))
		coded := parseClass(t, "@4+2")
		r.SetClasses(func(dir string) class.Class { return map[string]class.Class{"c": r.class, "p": coded}[dir] })
		r.putMany("c/one", 6, "1")
		r.putMany("c/two", 6, "2 3")
		r.putMany("p/four", 6, parts(4, 4))
		r.putMany("p/five", 6, parts(4, 5))
		room := func(id uint64, at Position) (write, read bool) {
			writes, reads := r.connected(id).jitter, r.connected(id).jitter
			for _, o := range r.pending {
				writes += Weight(o.Part) * float64(one(o.Store == id))
				for _, from := range o.Sources {
					reads += Weight(from.Part) * float64(one(from.Store == id))
				}
			}
			return writes < s.WriteCaps[at-1], reads < s.ReadCaps[at-1]
		}
		r.onOrder = func(o Order) {
			ok, _ := room(o.Store, o.Position)
			for _, from := range o.Sources {
				_, read := room(from.Store, o.Position)
				ok = ok && read
			}
			equal(t, fmt.Sprintf("room for %+v", o), ok, true)
		}
		for range 20 {
			r.wait(rapid.SampledFrom([]time.Duration{roundTime, time.Second}).Draw(t, "wait"))
			for o := r.queues.lines[lastOfMany].head; o != nil; o = o.next {
				write, _ := room(8, Rescue)
				_, read := room(1, Rescue)
				equal(t, "a lone copy waits though there is room", o.dir.path == "c" && write && read, false)
			}
			if len(r.pending) > 0 {
				r.finish(pick(t, "order", r.pending), Succeeded)
			}
		}
	})
}

func TestTheReasonForATransferPicksItsCaps(t *testing.T) {
	for layout, want := range map[string]struct {
		position      Position
		writes, reads int
	}{"1": {Rescue, 2, 10}, "1 2": {Repair, 1, 2 * 5}} {
		r := newRig(t, plain(), "3", stores(20))
		r.putMany("o", 50, layout)
		orders := r.wait(10 * time.Second)
		equal(t, "position", orders[0].Position, want.position)
		equal(t, "reads", len(orders), want.reads)

		r = newRig(t, plain(), "3", stores(len(layout)/2+2))
		r.putMany("o", 50, layout)
		equal(t, "writes", len(r.wait(10*time.Second)), want.writes)
	}
}

func TestAllReasonsShareOneCountWhereAPartIsHalfACopy(t *testing.T) {
	r := newRig(t, plain(), "@4+2", stores(6))
	r.putMany("o", 5, parts(4, 5))
	equal(t, "parts under a cap of 1", len(r.wait(30*time.Second)), 2)
	equal(t, "count at the destination", r.Stats().Stores[5].Writes, 1)
	reads := 0.0
	for _, s := range r.Stats().Stores {
		reads += s.Reads
	}
	equal(t, "counts at the sources", reads, 2*4*0.5)
	r.putMany("urgent", 20, parts(4, 4))
	equal(t, "more parts under a cap of 2", len(r.wait(30*time.Second)), 2+4)
}

func TestAFractionOfACapAdmitsOneMoreInThatShareOfTheSeconds(t *testing.T) {
	for _, c := range []struct {
		class, layout string
		stores        int
		limit         float64
		want          int
	}{{"3", "1 2", 3, 1.25, 250}, {"@4+2", parts(4, 5), 6, 1, 500}} {
		r := newRig(t, with(func(s *settings.Planner) { s.WriteCaps[Repair-1], s.LoopMinTime = c.limit, time.Hour }), c.class, stores(c.stores))
		r.size = 0
		seconds := 0
		for i := range 1000 {
			r.putMany(fmt.Sprint(i, "/"), 2, c.layout)
			seconds += len(r.wait(500*time.Millisecond)) - 1
			r.run(500*time.Millisecond - roundTime)
			r.oneRound()
			clear(r.pieces)
		}
		between(t, "seconds of 1000 with a second transfer", seconds, c.want-50, c.want+50)
	}
}

func TestAStoreThatIsFullOrHasThePieceIsNoDestination(t *testing.T) {
	r := newRig(t, plain(), "3", stores(5))
	r.use(3, 99)
	r.use(4, 98.9)
	to, _ := r.choices("1 2!")
	equal(t, "destinations", chosen(to), "[4 5]")
}

func TestOnlyUrgentRepairGoesToARestrictedStoreAndOnlyIfItMust(t *testing.T) {
	for name, restrict := range map[string]func(*rig){
		"overloaded":  func(r *rig) { r.Update(r.now, 3, Load{Overloaded: true}) },
		"grace":       func(r *rig) { r.Update(r.now, 3, Load{Jobs: 151}); r.Update(r.now, 3, Load{}) },
		"maintenance": func(r *rig) { r.SetMaintenance(3, Forever) },
	} {
		r := newRig(t, plain(), "3", stores(3))
		restrict(r)
		r.put("ordinary", "1 2")
		r.quiet(10 * time.Second)
		r.putMany("urgent", 3, "1")
		var to []uint64
		for _, o := range r.oneRound() {
			to = append(to, o.Store)
		}
		equal(t, name, fmt.Sprint(to), "[2 2 3]")
	}
}

func TestAStoreWithFarMoreJobsThanTheOthersGetsAGracePeriod(t *testing.T) {
	for _, c := range []struct {
		jobs, others int
		want         bool
	}{{150, 0, false}, {151, 50, true}, {180, 60, false}} {
		r := newRig(t, plain(), "3", stores(3))
		r.Update(r.now, 1, Load{Jobs: c.others})
		r.Update(r.now, 2, Load{Jobs: c.others})
		r.Update(r.now, 3, Load{Jobs: c.jobs})
		r.wait(899 * time.Second)
		equal(t, fmt.Sprint("grace with ", c), r.Stats().Stores[2].Grace, c.want)
		r.wait(time.Second)
		equal(t, "grace after 900 s", r.Stats().Stores[2].Grace, false)
	}
}

func TestEqualStoresAreChosenUniformlyWhateverTheirSize(t *testing.T) {
	r := newRig(t, with(strict), "3A", "A A A A A -")
	r.change(3, func(s *Store) { s.Disks[0].Total *= 10 })
	to, from := r.choices("1 2")
	equal(t, "destinations", chosen(to), "[3 4 5]")
	between(t, "to the large store", to[3], 70, 130)
	between(t, "from the first", from[1], 120, 180)
}

func TestTheLeastBusyOfEqualStoresIsTakenUnlessRepairIsStrict(t *testing.T) {
	for _, isStrict := range []bool{false, true} {
		r := newRig(t, with(func(s *settings.Planner) { uncapped(s); s.Strict = isStrict }), "3", stores(4))
		r.connected(1).reads, r.connected(3).writes = 0.5, 0.5
		to, from := r.choices("1 2")
		equal(t, "a busy destination is used", to[3] > 0, isStrict)
		equal(t, "a busy source is used", from[1] > 0, isStrict)
	}
}

func TestTheSourceIsValidAndOnARegularDiskIfOneHasRoom(t *testing.T) {
	r := newRig(t, plain(), "3", stores(6))
	r.SetMarked(20, true)
	_, from := r.choices("1 2 3!")
	equal(t, "sources", chosen(from), "[1]")
	r.connected(1).reads = 5
	_, from = r.choices("1 2 3!")
	equal(t, "sources with the regular one at its cap", chosen(from), "[2]")
}

func TestAPartIsCopiedIfItExistsOrElseMadeFromACopyOrFromParts(t *testing.T) {
	for layout, want := range map[string]string{
		parts(4, 4) + "5:4.4 8:4.5": "1 of 4.5", parts(4, 5) + "7": "1 of copy", parts(4, 5): "4 of 4.",
	} {
		r := newRig(t, plain(), "@4+2", stores(9))
		r.SetMarked(80, true)
		r.put("o", layout)
		o := r.only()
		equal(t, "part", o.Part, class.PartOf(4, 5))
		equal(t, "sources", fmt.Sprint(len(o.Sources), " of ", o.Sources[0].Part)[:len(want)], want)
	}
}

func TestDistanceCountsTheStepsBetweenLocations(t *testing.T) {
	from := &store{host: "h", location: "s|r|1"}
	for location, want := range map[string]int{"s|r|1": 1, "s|r|10": 2, "s|r": 2, "s|q|1": 3, "t": 4, "": 4} {
		equal(t, location, distance(from, &store{host: "other", location: location}), want)
	}
	equal(t, "one address", distance(from, &store{host: "h"}), 0)
}

func TestTopologyPicksTheNearestSourceAndThenARackWithACopy(t *testing.T) {
	for topology, want := range []string{"[3 4] [1 2]", "[3 4] [2]", "[3] [2]"} {
		r := newRig(t, with(func(s *settings.Planner) { s.Topology = topology }), "3", "")
		for i, location := range []string{"far|x", "near|a", "near|a", "near|b"} {
			r.change(uint64(i+1), func(s *Store) { s.Location = location })
		}
		to, from := r.choices("1 2")
		equal(t, fmt.Sprint("stores with topology ", topology), chosen(to)+" "+chosen(from), want)
	}
}

func TestTheModeSaysWhatBecomesOfACopyWhoseStoresAreBusyOrFull(t *testing.T) {
	for mode, want := range map[string][2]string{"strict": {"[]", "[]"}, "standard": {"[]", "[4]"}, "loose": {"[4]", "[4]"}} {
		r := newRig(t, plain(), "3A "+mode, "A A A -")
		r.connected(3).writes = 1
		to, _ := r.choices("1 2")
		equal(t, mode+", busy", chosen(to), want[0])
		r.use(3, 100)
		to, _ = r.choices("1 2")
		equal(t, mode+", full", chosen(to), want[1])
	}
}

func TestLabelsGiveWayWhenTheStoreThatHasThemKeepsFailing(t *testing.T) {
	r := newRig(t, plain(), "2A", "A A -")
	r.put("o", "1")
	for range 30 {
		for _, o := range r.wait(time.Second) {
			r.finish(o, map[uint64]Outcome{2: Failed, 3: Succeeded}[o.Store])
		}
	}
	equal(t, "layout", r.layout("o"), "1 3")
}

func TestAnOverdueTransferIsCancelledWhenTheScanNextMeetsIt(t *testing.T) {
	r := newRig(t, with(func(s *settings.Planner) { s.LoopMinTime = 100 * time.Second }), "2", stores(2))
	r.put("o", "1")
	first := r.only()
	r.quiet(196 * time.Second) // the scan came by at 100 s, too early
	orders := r.wait(3 * time.Second)
	equal(t, "cancel", fmt.Sprint(orders[0].Kind, orders[0].Cancels), fmt.Sprint(Cancel, first.ID))
	equal(t, "counts", r.Stats().Stores[0].Reads+r.Stats().Stores[1].Writes, 0)
	equal(t, "the incoming copy is deleted as invalid", orders[1].Kind == Delete && orders[1].Invalid, true)
	r.Done(r.now, orders[1].ID, Succeeded)
	equal(t, "then it is ordered again", r.only().Kind, Transfer)
}

func TestAStoresWordOverridesTheMarkOfACancelledTransfer(t *testing.T) {
	r := newRig(t, with(func(s *settings.Planner) { s.LoopMinTime = time.Second }), "2", stores(2))
	r.put("o", "1")
	first := r.only()
	r.tickAt(r.now.Add(jobDeadline))
	equal(t, "timed out", r.Stats().Transfers.TimedOut, 1)
	r.finish(first, Succeeded)
	r.quiet(time.Minute)
	equal(t, "off class", r.Stats().OffClass, 0)
}

func TestAFailedTransferBacksOffAndTriesOtherStores(t *testing.T) {
	r := newRig(t, plain(), "3", stores(4))
	r.put("o", "1 2")
	first := r.only()
	r.finish(first, Failed)
	r.quiet(900 * time.Millisecond)
	second := r.only()
	if second.Store == first.Store || second.Sources[0] == first.Sources[0] {
		t.Fatalf("%+v follows %+v", second, first)
	}
	attempts := 0
	for range 600 {
		for len(r.pending) > 0 {
			r.finish(r.pending[0], TimedOut)
			attempts++
		}
		r.wait(time.Second)
	}
	between(t, "attempts in ten minutes", attempts, 15, 25)
}

func TestATransferKeepsItsCountsUntilItsDestinationLeaves(t *testing.T) {
	r := newRig(t, plain(), "2", stores(2))
	r.put("o", "1")
	r.only()
	r.disconnect(1)
	r.connect(1)
	equal(t, "counts", [2]float64{r.Stats().Stores[0].Reads, r.Stats().Stores[1].Writes}, [2]float64{1, 1})
	r.connect(2)
	equal(t, "counts", [2]float64{r.Stats().Stores[0].Reads, r.Stats().Stores[1].Writes}, [2]float64{})
}

func TestAnObjectMeetsItsClassWithNoStoreToSpare(t *testing.T) {
	for _, c := range []struct{ class, stores, from, want string }{
		{"3", stores(3), "1 2 3!", "1 2 3"},
		{"3", stores(3), "1! 2! 3!", "1! 2! 3!"},
		{"@4+2", stores(6), parts(4, 5) + "6:4.5!", parts(4, 6)},
		{"@4+2", stores(6), parts(4, 5) + "5:4.5 6:4.0", parts(4, 6)},
		{"@4+2", stores(7), "1 2 3", "1 2 3"},
		{"A+B,A", "A B -", "1 3", "1 2"},
		{"@4+1,A,*", "A A A A - -", "1:4.0 2:4.1 3:4.2 4:4.4 5:4.3", parts(4, 4) + "6:4.4"},
	} {
		r := newRig(t, plain(), c.class, c.stores)
		r.put("o", c.from)
		r.run(10 * time.Second)
		equal(t, c.from+" in class "+c.class, r.layout("o"), strings.TrimSpace(c.want))
	}
}

func TestPartsRevertToCopiesAndComeBackOnlyWithStoresToSpare(t *testing.T) {
	r := newRig(t, plain(), "@4+2", stores(8))
	r.put("o", parts(4, 6))
	formats := func() string {
		r.run(20 * time.Second)
		_, pieces := r.Locate(r.now, "o")
		return fmt.Sprint(len(pieces), " of width ", pieces[0].Part.Width(), ", unencoded ", r.Stats().Unencoded)
	}
	r.disconnect(1)
	r.disconnect(2)
	equal(t, "on 6 stores", formats(), "6 of width 4, unencoded 0")
	r.disconnect(3)
	equal(t, "on 5", formats(), "3 of width 0, unencoded 1")
	r.change(9, func(*Store) {})
	r.change(10, func(*Store) {})
	equal(t, "on 7", formats(), "3 of width 0, unencoded 1")
	r.change(11, func(*Store) {})
	equal(t, "on 8", formats(), "6 of width 4, unencoded 0")
}

func TestAMarkedDiskIsDrainedEvenToAnotherDiskOfItsStore(t *testing.T) {
	r := newRig(t, plain(), "2", stores(2))
	r.change(2, func(s *Store) { s.Disks = append(s.Disks, Disk{ID: 21, Total: diskSize}) })
	r.putMany("o", 5, "1 2")
	r.SetMarked(20, true)
	r.run(10 * time.Second)
	disks := r.Stats().Stores[1].Disks
	equal(t, "pieces on each disk", [2]int{disks[0].Pieces, disks[1].Pieces}, [2]int{0, 5})
}
