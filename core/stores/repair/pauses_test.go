package repair

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/settings"
)

func TestOnlyWaitingClientsAreServedInAPauseAndTheRestAfterIt(t *testing.T) {
	delay := func(r *rig, initial time.Duration) {
		s := r.settings
		s.InitialDelay = initial
		r.Reload(s)
	}
	for _, c := range []struct {
		want       Pause
		begin, end func(*rig)
	}{
		{Delayed, func(r *rig) { delay(r, time.Hour) }, func(r *rig) { delay(r, 0) }},
		{Settling, func(r *rig) { r.connect(9) }, func(r *rig) { r.Registered(r.now, 9) }},
		{Maintenance, func(r *rig) { r.SetMaintenance(9, Forever); r.disconnect(9) }, func(r *rig) { r.SetMaintenance(9, 0) }},
		{Maintenance, func(r *rig) { r.Stopping(r.now, 9); r.disconnect(9) }, func(r *rig) { r.change(9, func(*Store) {}) }},
		{Maintenance, func(r *rig) { r.Stopping(r.now, 9); r.disconnect(9) }, func(r *rig) { r.Know(10) }},
	} {
		r := newRig(t, with(func(s *settings.Planner) { uncapped(s); s.Strict, s.LoopMinTime = true, time.Second }), "3", stores(9))
		c.begin(r)
		r.put("endangered", "1")
		r.put("surplus", "1 2 3 4")
		r.put("read", "1:4.1 2:4.2 3:4.3 4:4.4")
		r.Locate(r.now, "read")
		equal(t, "served", r.only().Path, "read")
		r.quiet(100 * time.Second)
		equal(t, "pause", r.Stats().Pause, c.want)
		c.end(r)
		equal(t, fmt.Sprint("orders after ", c.want), len(r.oneRound()), 2)
	}
}

func TestANewPlannerWaitsAndAReloadCanMakeItWaitLonger(t *testing.T) {
	s := settings.DefaultPlanner()
	r := newRig(t, s, "3", stores(3))
	r.put("o", "1")
	r.quiet(time.Minute - roundTime)
	r.finish(r.oneRound()[0], Succeeded)
	s.InitialDelay = time.Hour
	r.Reload(s)
	r.quiet(59*time.Minute - roundTime)
	r.only()
}

func TestACleanStopIsWaitedOutForHalfAnHour(t *testing.T) {
	r := newRig(t, plain(), "2", stores(3))
	r.put("o", "1 2")
	r.Stopping(r.now, 2)
	r.disconnect(2)
	r.quiet(30*time.Minute - time.Second)
	r.only()
}

func TestALostStoresPiecesStopCountingAtOnceAndRepairWaitsUntilAllAreSeenTo(t *testing.T) {
	r := newRig(t, with(func(s *settings.Planner) { s.LoopMaxRate = 400 }), "3", stores(4))
	r.putMany("o", 100, "1 2 3")
	r.wait(time.Second)
	r.disconnect(3)
	_, pieces := r.Locate(r.now, "o99")
	equal(t, "pieces", len(pieces), 2)
	r.quiet(4 * roundTime)
	equal(t, "pause", r.Stats().Pause, Settling)
	equal(t, "orders", len(r.oneRound()), 1)
	equal(t, "undergoal", r.Stats().Undergoal, 100)
}

func TestWhatADeathEndangeredIsRescuedThoughAnotherStoreFlaps(t *testing.T) {
	for _, isStrict := range []bool{false, true} {
		r := newRig(t, with(func(s *settings.Planner) { s.Strict = isStrict }), "3", stores(7))
		r.put("by death", "1 2 4")
		r.put("by the flapper too", "1 3 4")
		r.put("by maintenance too", "1 7 4")
		r.put("undergoal", "1 4 5")
		r.SetMaintenance(7, Forever)
		for _, id := range []uint64{1, 2, 7} {
			r.disconnect(id)
		}
		r.Connect(r.now, r.infos[3])
		if !isStrict {
			equal(t, "rescued", r.only().Path, "by death")
		}
		r.quiet(100 * time.Second)
	}
}

func TestACorruptCopyIsReplacedDuringAnotherStoresMaintenance(t *testing.T) {
	r := newRig(t, plain(), "2", stores(4))
	r.Stopping(r.now, 4)
	r.disconnect(4)
	r.put("o", "1 2!")
	equal(t, "destination", r.only().Store, 3)
}

func TestANewPlannerRescuesNothingThatAStoreYetToRegisterMayHave(t *testing.T) {
	r := newRig(t, plain(), "3", stores(3))
	r.Connect(r.now, Store{ID: 4})
	r.put("o", "1")
	r.quiet(time.Minute)
	r.Registered(r.now, 4)
	r.Connect(r.now, Store{ID: 4})
	r.only()
}

func TestALateTickDoesABoundedAmountOfWork(t *testing.T) {
	r := newRig(t, with(func(s *settings.Planner) { s.LoopMaxRate = roundsPerSecond }), "2", stores(3))
	r.putMany("f", 3*batchRounds*batchRounds, "1 2")
	r.wait(time.Second)
	r.disconnect(1)
	r.tickAt(r.now.Add(time.Second))
	equal(t, "objects crossed off at once", r.Stats().Endangered, batchRounds*batchRounds)
	r.wait(time.Second)
	equal(t, "objects crossed off in the end", r.Stats().Endangered, 3*batchRounds*batchRounds)
}
