package sim_test

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/sim"
)

func mentions(t *testing.T, text any, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(fmt.Sprint(text), word) {
			t.Errorf("%q is missing from: %v", word, text)
		}
	}
}

func TestTimersFireInOrder(t *testing.T) {
	w := newWorld(t, 1)
	var fired []time.Duration
	for i := range time.Duration(1000) {
		at := time.Duration(w.Rand().IntN(50)) * time.Second
		w.After(at, func() {
			equal(t, w.Now(), at)
			fired = append(fired, at+i) // ties go by the order of the calls
		})
	}
	is(t, w.Run(day, never), sim.ErrIdle)
	equal(t, len(fired), 1000)
	equal(t, slices.IsSorted(fired), true)
}

func TestCancelledDeadlinesLeaveTheOthersOnTime(t *testing.T) {
	w := newWorld(t, 1)
	p := idle(w.NewHost("h"))
	changed, finished := p.NewCond(), 0
	for range 200 {
		p.Go("waiter", func() {
			deadline := p.Now().Add(time.Duration(w.Rand().Int64N(int64(time.Minute))))
			env.Await(changed, deadline, never)
			equal(t, p.Now(), deadline)
			finished++
			changed.Broadcast()
		})
	}
	is(t, w.Run(day, never), sim.ErrIdle)
	equal(t, finished, 200)
}

func TestRunStopsAtItsLimitAndGoesOn(t *testing.T) {
	w, fired := newWorld(t, 1), false
	w.After(time.Minute, func() { fired = true })
	is(t, w.Run(time.Second, never), sim.ErrLimit)
	equal(t, w.Now(), time.Second)
	is(t, w.Run(time.Minute, func() bool { return fired }), nil)
	is(t, w.RunFor(time.Hour), nil)
	equal(t, w.Now(), time.Hour+time.Minute)
}

func TestTheFirstFailureStays(t *testing.T) {
	w, first := newWorld(t, 1), errors.New("first")
	w.After(time.Second, func() {
		w.Fail(nil)
		w.Fail(first)
		w.Fail(errors.New("second"))
	})
	is(t, w.RunFor(day), first)
	is(t, w.RunFor(day), first)
	equal(t, w.Now(), time.Second)
}

func TestPanicsAreReported(t *testing.T) {
	w := newWorld(t, 1)
	w.NewHost("h").Start("keeper-1", func(p *sim.Process) { p.Go("seal", func() { ok(fs.ErrClosed) }) })
	err := w.RunFor(day)
	is(t, err, fs.ErrClosed)
	mentions(t, err, "task seal of process keeper-1", "world_test.go")

	w = newWorld(t, 1)
	w.After(0, func() { panic("oops") })
	mentions(t, w.RunFor(day), "the scheduler panicked: oops", "world_test.go")
}

func TestLivelockIsReported(t *testing.T) {
	for name, spin := range map[string]func(*sim.Process){
		"giving way":     func(p *sim.Process) { p.Sleep(0) },
		"never blocking": func(p *sim.Process) { p.Now() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			p := idle(w.NewHost("h"))
			is(t, try(w, p, func() {
				for {
					spin(p)
				}
			}), sim.ErrLivelock)
		})
	}
}

func TestTasksRunInEveryOrder(t *testing.T) {
	outcomes(t, func(seed uint64) (order string) {
		w := newWorld(t, seed)
		p := idle(w.NewHost("h"))
		for _, name := range []string{"a", "b", "c"} {
			p.Go(name, func() { order += name })
		}
		is(t, w.Run(day, never), sim.ErrIdle)
		return order
	}, "abc", "acb", "bac", "bca", "cab", "cba")
}

func TestWaitsEndForNoReasonButRarely(t *testing.T) {
	w, spurious := newWorld(t, 1), 0
	p := idle(w.NewHost("h"))
	run(t, w, p, func() {
		for range 2000 {
			deadline := p.Now().Add(time.Second)
			if p.NewCond().WaitUntil(deadline); p.Now() < deadline {
				spurious++
			}
		}
	})
	if spurious == 0 || spurious > 100 {
		t.Errorf("%d of 2000 waits ended for no reason", spurious)
	}
}

func TestBreachesOfTheContract(t *testing.T) {
	for want, breach := range map[string]func(w *sim.World, p *sim.Process){
		"mkdir of process h was called outside Offload": func(_ *sim.World, p *sim.Process) {
			_ = p.Mount(p.Host().NewDisk()).Mkdir("d")
		},
		"catalog get of process h was called outside Offload": func(w *sim.World, p *sim.Process) {
			_, _ = p.Connect(w.NewCatalog()).Get("k")
		},
		"Now of process h was called inside Offload": func(_ *sim.World, p *sim.Process) {
			p.Offload(func() { p.Now() })
		},
		"Offload of process h was called inside Offload": func(_ *sim.World, p *sim.Process) {
			p.Offload(func() { p.Offload(func() {}) })
		},
		"Sleep of process other was called by a task of process h": func(w *sim.World, _ *sim.Process) {
			idle(w.NewHost("other")).Sleep(0)
		},
		"Sleep of process h was called outside any task": func(w *sim.World, p *sim.Process) {
			w.After(0, func() { p.Sleep(0) })
			p.Sleep(time.Second)
		},
		"Conn.Recv of process h was called by two tasks at once": func(_ *sim.World, p *sim.Process) {
			conn := must(p.Dial(must(p.Listen("x")).Addr(), time.Second))
			p.Go("rival", func() { must(conn.Recv()) })
			must(conn.Recv())
		},
		"changed after it was sent": func(_ *sim.World, p *sim.Process) {
			l, head := must(p.Listen("x")), []byte("head")
			ok(must(p.Dial("/x", time.Second)).Send(env.Frame{Head: head}))
			clear(head)
			must(l.Accept().Recv())
		},
		"changed a buffer while it was exposed": func(_ *sim.World, p *sim.Process) {
			buf := []byte("buf")
			region := must(p.Expose(buf))
			clear(buf)
			ok(p.Pull(region, make([]byte, 3), time.Second))
		},
	} {
		w := newWorld(t, 1)
		p := idle(w.NewHost("h"))
		mentions(t, try(w, p, func() { breach(w, p) }), want)
	}
}

func TestLogsReachTheTraceAndTheHook(t *testing.T) {
	var trace, hooked strings.Builder
	w := sim.New(1, &trace)
	defer w.Close()
	w.OnLog = func(process string, level slog.Level, message string) { fmt.Fprint(&hooked, process, level, message) }
	p := idle(w.NewHost("h"))
	is(t, w.RunFor(1500*time.Millisecond), nil)
	offload(t, w, p, func() { p.Log().With("a", 1).WithGroup("g").Warn("two\nlines", "b", 2) })
	equal(t, hooked.String(), "hWARNtwo\nlines")
	lines := strings.Split(strings.TrimSpace(trace.String()), "\n")
	equal(t, strings.Join(strings.Fields(lines[len(lines)-1]), " "), `1.500000000 h WARN two\nlines a=1 g.b=2`)
}

func TestCloseUnwindsEverything(t *testing.T) {
	w, unwound := sim.New(1, nil), 0
	p := idle(w.NewHost("h"))
	p.OnExit(func() { t.Error("Close called OnExit") })
	p.Go("blocked", func() {
		defer func() { unwound++ }()
		p.Sleep(day)
	})
	is(t, w.RunFor(time.Second), nil)
	p.Go("unstarted", func() { t.Error("Close started a task") })
	hash := w.Hash()
	w.Close()
	w.Close()
	equal(t, unwound, 1)
	equal(t, w.Hash(), hash)
	mentions(t, w.RunFor(time.Second), "closed")
}
