package sim_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/sim"
)

func TestNoDeferTidiesUpAfterADeath(t *testing.T) {
	for name, kill := range map[string]func(*sim.World, *sim.Process){
		"by the scheduler": func(w *sim.World, p *sim.Process) { w.After(0, p.Crash) },
		"by its own task":  func(_ *sim.World, p *sim.Process) { p.Go("kill", p.Crash) },
		"by a stranger":    func(w *sim.World, p *sim.Process) { idle(w.NewHost("other")).Go("kill", p.Crash) },
		"by its own power cut": func(_ *sim.World, p *sim.Process) {
			p.Go("kill", func() {
				p.Host().PowerCut()
				t.Error("PowerCut returned to a task that it killed")
			})
		},
		"while paused": func(_ *sim.World, p *sim.Process) {
			p.Pause(day)
			p.Crash()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, story := newWorld(t, 1), ""
			p := idle(w.NewHost("h"))
			disk := p.Host().NewDisk()
			p.OnExit(func() { story += "exit" })
			p.Go("work", func() {
				p.Offload(func() {
					mount := p.Mount(disk)
					put(mount, "temp", "")
					ok(mount.SyncDir("."))
					defer func() { story += "unwound " }()
					defer func() { ok(mount.Remove("temp")) }()
					for {
						must(mount.Free())
					}
				})
			})
			is(t, w.RunFor(time.Second), nil)
			kill(w, p)
			is(t, w.Run(day, never), sim.ErrIdle)
			equal(t, story, "unwound exit")
			equal(t, p.Alive(), false)
			equal(t, get(disk.FS(), "temp"), "")
		})
	}
}

func TestADeadProcessIsInertToOthers(t *testing.T) {
	w, exits := newWorld(t, 1), 0
	p := w.NewHost("h").Start("p", func(*sim.Process) { t.Error("a dead process began") })
	p.OnExit(func() { exits++ })
	p.Crash()
	p.Crash()
	p.Go("late", func() { t.Error("a dead process ran a task") })
	is(t, w.RunFor(time.Second), nil)
	p.OnExit(func() { exits++ })
	is(t, w.RunFor(time.Second), nil)
	equal(t, exits, 2)
	equal(t, w.Stats().Faults["process.crash"], 1)
}

func TestCrashAfterStrikesAtEachCall(t *testing.T) {
	var got []string
	for n := 1; n <= 7; n++ {
		w := newWorld(t, 1)
		h, catalog := w.NewHost("h"), w.NewCatalog()
		disk, steps := h.NewDisk(), 0
		p := h.Start("p", func(p *sim.Process) {
			p.Log().Info("not counted")
			p.Now()
			steps++
			p.Offload(func() {
				steps++
				f := must(p.Mount(disk).Create("f"))
				steps++
				write(f, 0, "x")
				steps++
				must(p.Connect(catalog).Get("k"))
				steps++
			})
			p.Random()
			steps++
		})
		p.CrashAfter(n)
		is(t, w.RunFor(time.Second), nil)
		equal(t, p.Alive(), n == 7)
		got = append(got, fmt.Sprint(steps, get(disk.FS(), "f")))
	}
	equal(t, strings.Join(got, " "), "0- 1- 2- 3 4x 5x 6x")
}

func TestPauseHoldsTasksAndNotTheClock(t *testing.T) {
	w := newWorld(t, 1)
	p := idle(w.NewHost("h"))
	w.After(time.Second, func() {
		p.Pause(time.Minute)
		p.Pause(time.Second) // must not cut the first one short
	})
	run(t, w, p, func() {
		start := p.Now()
		p.Sleep(2 * time.Second)
		equal(t, p.Now().Sub(start), time.Minute+time.Second)
	})
}

func TestStepsMoveOnlyTheWallClock(t *testing.T) {
	w := newWorld(t, 1)
	p, other := idle(w.NewHost("h")), idle(w.NewHost("other"))
	w.After(time.Second, func() { p.Host().StepClock(-time.Hour) })
	run(t, w, p, func() { p.Sleep(time.Minute) })
	equal(t, w.Now(), time.Minute)
	equal(t, p.Wall(), sim.Epoch+int64(time.Minute-time.Hour))
	equal(t, other.Wall(), sim.Epoch+int64(time.Minute))
	equal(t, p.Now() == other.Now(), false)
}

func TestDriftScalesWaits(t *testing.T) {
	for _, ppm := range []int{-500_000, -137, 1, 250_000} {
		w := newWorld(t, 1)
		p := idle(w.NewHost("h"))
		p.Host().SetDrift(ppm)
		run(t, w, p, func() {
			for _, d := range []time.Duration{1, 999_983, time.Hour} {
				start, trueStart := p.Now(), w.Now()
				p.Sleep(d)
				between(t, p.Now().Sub(start), d, d+3)
				want := time.Duration(float64(d) / (1 + float64(ppm)/1e6))
				between(t, w.Now()-trueStart, want-3, want+3)
			}
		})
	}
}

func TestSleepOutlastsAClockThatSlowsDown(t *testing.T) {
	w := newWorld(t, 1)
	p := idle(w.NewHost("h"))
	w.After(time.Second, func() { p.Host().SetDrift(-500_000) })
	run(t, w, p, func() { p.Sleep(2 * time.Second) })
	between(t, w.Now(), 3*time.Second, 3*time.Second+3)
}

func TestEndlessWaitsDoNotOverflow(t *testing.T) {
	w := newWorld(t, 1)
	p := idle(w.NewHost("h"))
	p.Host().SetDrift(-100)
	p.Go("wait", func() {
		for c := p.NewCond(); c.WaitUntil(math.MaxInt64); {
			equal(t, w.Now(), 0)
		}
		t.Error("the end of time came")
	})
	is(t, try(w, p, func() { p.Sleep(math.MaxInt64) }), sim.ErrIdle)
}
