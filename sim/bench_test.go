package sim_test

import (
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// hotPaths each prepare a round of something that a cluster does all the time,
// to be repeated by a task of the process a.
var hotPaths = []struct {
	name    string
	prepare func(n *pair) (round func())
}{
	{"Offload", func(n *pair) func() { return func() { n.a.Offload(func() {}) } }},
	{"SleepAmong1000", func(n *pair) func() {
		for range 1000 {
			n.b.Go("sleep", func() { n.b.Sleep(time.Hour + time.Duration(n.b.Random()%uint64(time.Hour))) })
		}
		return func() { n.a.Sleep(1) }
	}},
	{"SpawnAndJoin", func(n *pair) func() {
		done := n.a.NewCond()
		broadcast := done.Broadcast
		return func() {
			n.a.Go("child", broadcast)
			done.WaitUntil(n.a.Now().Add(time.Second))
			n.a.Sleep(1)
		}
	}},
	{"RoundTrip", func(n *pair) func() {
		n.b.Go("echo", func() {
			for frames := make([]env.Frame, 1); ; ok(n.far.Send(frames...)) {
				frames[0] = must(n.far.Recv())
			}
		})
		frames := []env.Frame{{Head: make([]byte, 40), Body: make([]byte, 200)}}
		return func() {
			ok(n.near.Send(frames...))
			must(n.near.Recv())
		}
	}},
	{"WriteAndSync", func(n *pair) func() {
		var f env.File
		offload(n.t, n.World, n.a, func() { f = must(n.a.Mount(n.a.Host().NewDisk()).Create("f")) })
		data := make([]byte, 256)
		work := func() {
			must(f.WriteAt(data, 0))
			ok(f.Sync())
		}
		return func() { n.a.Offload(work) }
	}},
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	for _, path := range hotPaths {
		n := connect(t, 1)
		round := path.prepare(n)
		run(t, n.World, n.a, func() {
			if allocs := testing.AllocsPerRun(1000, round); allocs != 0 {
				t.Errorf("%s allocates %v times", path.name, allocs)
			}
		})
	}
}

func reportSteps(b *testing.B, steps uint64) {
	b.ReportAllocs()
	b.ReportMetric(float64(steps)/b.Elapsed().Seconds(), "steps/s")
}

func BenchmarkHotPaths(b *testing.B) {
	for _, path := range hotPaths {
		b.Run(path.name, func(b *testing.B) {
			n := connect(b, 1)
			round := path.prepare(n)
			b.ResetTimer()
			run(b, n.World, n.a, func() {
				for range b.N {
					round()
				}
			})
			reportSteps(b, n.Stats().Steps)
		})
	}
}

// BenchmarkTaskSwitch is two tasks that wake each other. A switch is one step.
func BenchmarkTaskSwitch(b *testing.B) {
	w, switches := newWorld(b, 1), 0
	p := idle(w.NewHost("h"))
	turn := p.NewCond()
	for range 2 {
		p.Go("player", func() {
			for {
				turn.Broadcast()
				if switches++; switches%100_000 == 0 {
					p.Sleep(1) // or it would be a livelock
				} else {
					turn.Wait()
				}
			}
		})
	}
	ok(w.Run(day, func() bool { return switches >= b.N }))
	reportSteps(b, w.Stats().Steps)
}

// BenchmarkFaultyMinute is a minute of three hosts that use everything under every fault.
func BenchmarkFaultyMinute(b *testing.B) {
	var steps uint64
	for seed := uint64(0); b.Loop(); seed++ {
		steps += playBustle(b, seed, nil, time.Minute).Stats().Steps
	}
	reportSteps(b, steps)
}
