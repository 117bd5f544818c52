package repair

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/core/settings"
)

func TestTheFullestStoresSurplusGoesFirstUnlessItsLabelsAreNeeded(t *testing.T) {
	for expression, want := range map[string]string{"2": "[2 4]", "A,*": "[4 1]"} {
		r := newRig(t, plain(), expression, "- A - -")
		for i, percent := range []float64{20, 40, 10, 30} {
			r.use(uint64(i+1), percent)
		}
		r.put("o", "1 2 3 4")
		var from []uint64
		for _, o := range r.run(time.Second) {
			from = append(from, o.Store)
		}
		equal(t, "deleted in class "+expression, fmt.Sprint(from), want)
	}
}

func TestDeletionsHaveTheirOwnCapAndTakeNoTransfersPlace(t *testing.T) {
	r := newRig(t, plain(), "2", stores(3))
	r.putMany("o", 30, "1 2 3!")
	equal(t, "deletions", len(r.wait(5*time.Second)), 10)
	r.putMany("endangered", 9, "1")
	equal(t, "transfers", len(r.wait(5*time.Second)), 4)
}

func TestTheDeleteCapClimbsEvery16PassesWhileTheBacklogGrowsAndThenFalls(t *testing.T) {
	r := newRig(t, with(func(s *settings.Planner) { s.LoopMinTime = 100 * time.Millisecond }), "1", stores(2))
	var caps []int
	for check := range 7 {
		if check < 4 {
			r.putMany(fmt.Sprint(check, "/"), 100, "1 2!")
		}
		for _, name := range r.Names(fmt.Sprint(check - 4)) {
			r.forget(r.lookup(fmt.Sprint(check-4, "/", name)))
		}
		r.wait(1500 * time.Millisecond)
		caps = append(caps, r.Stats().DeleteCap)
		r.wait(100 * time.Millisecond)
	}
	equal(t, "caps", fmt.Sprint(caps), "[10 15 22 30 30 20 13]")
}

func TestTheDeleteCapTakesOneStepAtMostAndStaysWithinItsLimits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var c deleteCap
		soft := rapid.IntRange(1, 20).Draw(t, "soft")
		hard := rapid.IntRange(soft, 80).Draw(t, "hard")
		c.bound(soft, hard)
		want, last := float64(soft), 0
		for range 30 {
			issued, refused := rapid.IntRange(0, 6).Draw(t, "issued"), rapid.IntRange(0, 12).Draw(t, "refused")
			for i := range issued + refused {
				equal(t, "admitted", c.admit(&store{deletes: int(want) - one(i < issued)}), i < issued)
			}
			if issued+refused < last {
				want /= 1.5
			} else if issued+refused > last && refused > issued {
				want *= 1.5
			}
			want, last = min(max(want, float64(soft)), float64(hard)), issued+refused
			c.check()
			equal(t, "cap", c.limit, want)
		}
	})
}

func TestWhatAStoreReportedBeforeItReconnectedJustifiesNoDeletion(t *testing.T) {
	r := newRig(t, plain(), "1", stores(2))
	r.use(1, 50)
	r.put("o", "1 2")
	r.Connect(r.now, r.infos[2]) // it comes back wiped
	r.Registered(r.now, 2)
	for _, o := range r.wait(time.Minute) {
		t.Fatalf("got %+v", o)
	}
}

func TestAPieceThatIsBeingDeletedCountsForNothing(t *testing.T) {
	r := newRig(t, plain(), "2", stores(3))
	r.put("o", "1 2 3")
	deletion := r.only()
	r.set(spotOf(deletion), Valid)
	r.disconnect(deletion.Store%3 + 1)
	r.quiet(time.Second)
	_, pieces := r.Locate(r.now, "o")
	equal(t, "pieces and endangered", [2]int{len(pieces), r.Stats().Endangered}, [2]int{1, 1})
	r.finish(deletion, Failed)
	equal(t, "endangered once it has stayed", r.Stats().Endangered, 0)
}

func TestAFailedDeletionIsTriedOnAnotherStore(t *testing.T) {
	r := newRig(t, plain(), "2", stores(3))
	r.use(2, 0.5)
	r.put("o", "1 2 3")
	first := r.only()
	r.finish(first, Failed)
	r.quiet(900 * time.Millisecond)
	if second := r.only(); first.Store != 2 || second.Store == 2 {
		t.Fatalf("%+v follows %+v", second, first)
	}
}

func TestAConversionDeletesTheOldFormatOnlyOnceTheNewIsWhole(t *testing.T) {
	r := newRig(t, plain(), "3", stores(12))
	r.put("o", "1 2 3")
	for _, c := range []struct {
		class           string
		made, redundant int
	}{{"@4+2", 6, 3}, {"@8+2", 1 + 10, 1 + 6}, {"2", 2, 10}} {
		r.setClass(c.class)
		var kinds []Kind
		for _, o := range r.run(10 * time.Second) {
			kinds = append(kinds, o.Kind)
		}
		want := append(slices.Repeat([]Kind{Transfer}, c.made), slices.Repeat([]Kind{Delete}, c.redundant)...)
		equal(t, "orders for "+c.class, fmt.Sprintf("%v", kinds), fmt.Sprintf("%v", want))
	}
}

func TestADoomedObjectGoesUnderTheCapEvenInAPause(t *testing.T) {
	r := newRig(t, settings.DefaultPlanner(), "2", stores(2))
	r.putMany("d/", 15, "1 2!")
	for _, name := range r.Names("d") {
		r.Doom("d/" + name)
	}
	equal(t, "deletions", len(r.wait(time.Second)), 2*10)
	equal(t, "listed", len(r.Names("d")), 0)
	equal(t, "known", r.Has("d/0") && r.Doomed("d/0"), true)
	r.run(time.Second)
	equal(t, "left", len(r.pieces)+len(r.Dirs())+r.Stats().Objects+r.Stats().Doomed, 0)
}

func TestAPieceThatLandsAfterItsObjectWasDoomedIsDeletedToo(t *testing.T) {
	r := newRig(t, plain(), "2", stores(2))
	r.put("o", "1")
	transfer := r.only()
	r.Doom("o")
	r.finish(r.only(), Succeeded)
	r.finish(transfer, Succeeded)
	r.finish(r.only(), Succeeded)
	equal(t, "left", r.Has("o") || len(r.pieces) > 0, false)
}

func TestAnObjectOfUnknownClassIsLeftAsItIs(t *testing.T) {
	r := newRig(t, plain(), "1", stores(3))
	r.SetClasses(New(plain(), nil, 1).classOf)
	r.put("o", "1 2 3!")
	r.quiet(time.Hour)
}
