package wal

import (
	"errors"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/sim"
)

// life takes a log through every kind of write: it fills, rotates, outgrows,
// trims, removes and recycles segments, and restarts in between.
func life(r *rig) []func() error {
	add := func(g Group, sizes ...int) func() error { return func() error { return r.append(g, sizes...) } }
	trim := func(n uint64) func() error { return func() error { return r.trim(n) } }
	r.options.CapBytes = 8 * segmentBytes
	return []func() error{
		r.tryOpen, add(Group{}, 700, 10), add(Group{}, 600), add(Group{}, 1200), add(Group{Rotate: true}, 5),
		trim(1), add(Group{}, 1500), r.tryOpen, add(Group{}, 900), add(Group{Class: Moved}, 5*segmentBytes),
		add(Group{Class: Control}, 20), trim(0), add(Group{}, 1000, 300), add(Group{}, 1000), r.tryOpen, add(Group{}, 3),
	}
}

func live(r *rig) {
	for _, step := range life(r) {
		is(r.t, step(), nil)
	}
}

// named says which of many cases has failed.
type named struct {
	*testing.T
	name string
}

func (n named) Fatalf(format string, args ...any) {
	n.Helper()
	n.T.Fatalf(n.name+": "+format, args...)
}

func TestPowerCutAtEveryCall(t *testing.T) {
	warnings := 0
	for call, killed := 0, true; killed; call++ {
		for seed := range uint64(12) {
			r := newRig(named{t, fmt.Sprintf("call %d, seed %d", call, seed)}, seed)
			killed = killedAt(r.disk, call, func() { live(r) })
			r.disk.PowerCut()
			if r.open().torn != "" {
				warnings++
			}
			is(r.t, r.trim(0), nil)
			r.add(1000)
			r.disk.PowerCut()
			r.open()
		}
	}
	if warnings == 0 {
		t.Error("no power cut tore a group")
	}
}

// After a kill, the page cache shows groups and names that were never synced.
func TestWhatOpenShowsAfterAKillSurvivesAPowerCut(t *testing.T) {
	for call, killed := 0, true; killed; call++ {
		for seed := range uint64(6) {
			r := newRig(named{t, fmt.Sprintf("call %d, seed %d", call, seed)}, seed)
			killed = killedAt(r.disk, call, func() { live(r) })
			r.open().disk.PowerCut()
			r.open()
		}
	}
}

func TestEachCallFailsInTurn(t *testing.T) {
	for _, fault := range []struct {
		err        error
		takeEffect bool
	}{{sim.ErrIO, false}, {sim.ErrIO, true}, {env.ErrNoSpace, false}} {
		for call := 0; ; call++ {
			r := newRig(named{t, fmt.Sprintf("call %d, %v", call, fault)}, uint64(call))
			came := failNth(r.disk, call, fault.err, fault.takeEffect)
			for _, step := range life(r) {
				if err := step(); err != nil {
					is(r.t, err, fault.err)
					is(r.t, step(), nil)
				}
			}
			if !came() {
				break
			}
			r.disk.PowerCut()
			r.open()
		}
	}
}

func TestAFailedCallAndThenAPowerCut(t *testing.T) {
	for _, takeEffect := range []bool{false, true} {
		for call, came := 0, true; came; call++ {
			r := newRig(named{t, fmt.Sprintf("call %d, effect %v", call, takeEffect)}, uint64(call))
			failed := failNth(r.disk, call, sim.ErrIO, takeEffect)
			for _, step := range life(r) {
				if step() != nil {
					break
				}
			}
			came = failed()
			r.disk.PowerCut()
			r.open()
		}
	}
}

func TestAFailedOpenLeavesNoFileOpen(t *testing.T) {
	r := newRig(t, 1)
	live(r)
	for call, came := 0, true; came; call++ {
		forked := r.fork(filesOf(r.disk))
		failed := failNth(forked.disk, call, sim.ErrIO, false)
		if err := forked.tryOpen(); err != nil && forked.disk.OpenFiles() != 0 {
			t.Errorf("after %v, %d files are open", err, forked.disk.OpenFiles())
		}
		came = failed()
	}
}

func TestAGroupWhoseSyncFailedIsWrittenAgainBeforeItIsTrusted(t *testing.T) {
	r := newRig(t, 1).open()
	r.add(10)
	failEvery(r.disk, sim.OpSync, false)
	is(t, r.append(Group{}, 600), sim.ErrIO)
	r.disk.FailIf(nil)
	if shown := len(r.open().promised); shown != 2 {
		t.Fatalf("the page cache shows %d records", shown)
	}
	r.disk.PowerCut()
	r.open()
}

func TestAFailedGroupStaysDeadInAClosedSegment(t *testing.T) {
	r := newRig(t, 1).open()
	r.add(10)
	failEvery(r.disk, sim.OpSync, true)
	is(t, r.append(Group{}, 600), sim.ErrIO)
	r.disk.FailIf(nil)
	is(t, r.append(Group{Rotate: true}, 10), nil)
	if shown := len(r.open().promised); shown != 2 {
		t.Errorf("got %d records", shown)
	}
}

func TestAnyMixOfFaultsKeepsEveryPromise(t *testing.T) {
	faults := sim.DiskFaults{EIO: 0.02, EACCES: 0.02, ENOSPC: 0.05, LostSync: 0.05, AfterEffect: 0.02, Misread: 0.02}
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t, rapid.Uint64().Draw(t, "seed"))
		r.options.CapBytes = rapid.SampledFrom([]int64{0, 8 * segmentBytes}).Draw(t, "cap")
		r.open().disk.SetFaults(faults)
		restart := func(*rapid.T) {
			for err := r.tryOpen(); err != nil; err = r.tryOpen() {
				if errors.Is(err, ErrDamaged) {
					r.disk.SetFaults(sim.DiskFaults{}) // misreads can look like damage, but only while they last
					r.open().disk.SetFaults(faults)
					return
				}
			}
		}
		add := func(t *rapid.T) {
			g := Group{Class: Class(rapid.IntRange(0, 2).Draw(t, "class")), Rotate: rapid.IntRange(0, 9).Draw(t, "rotate") == 9}
			g.Uncached = rapid.Bool().Draw(t, "uncached")
			_ = r.append(g, rapid.SliceOfN(rapid.IntRange(0, 1200), 0, 3).Draw(t, "sizes")...)
		}
		t.Repeat(map[string]func(*rapid.T){
			"append":       add,
			"append twice": func(t *rapid.T) { add(t); add(t) },
			"trim":         func(t *rapid.T) { _ = r.trim(rapid.Uint64Range(0, 2).Draw(t, "keep")) },
			"shed":         func(*rapid.T) { _ = r.log.Shed() },
			"kill":         restart,
			"power cut":    func(t *rapid.T) { r.disk.PowerCut(); restart(t) },
		})
		r.disk.SetFaults(sim.DiskFaults{})
		r.disk.PowerCut()
		r.open()
	})
}
