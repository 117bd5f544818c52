package repairsim

import (
	"context"
	"errors"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/stores/class"
)

func cluster(t testing.TB, stores, objects int, expression string) *Cluster {
	c, err := class.Parse(expression, "")
	if err != nil {
		t.Fatal(err)
	}
	built, err := New(Config{Stores: stores, Objects: objects, Class: c, Bandwidth: 125e6, Seed: 1})
	if err != nil {
		t.Fatal(err)
	}
	return built
}

// A small cluster has few transfers to even out, so it comes less near than a large one.
func TestTheQueuesRescueNearTheBoundAndFarSoonerThanOneLine(t *testing.T) {
	for expression, objects := range map[string]int{"3": 15000, "4+2": 8000} {
		c := cluster(t, 30, objects, expression)
		results := map[Policy][]Result{}
		for _, policy := range Policies {
			for _, flapping := range []bool{false, true} {
				r, err := c.Run(t.Context(), policy, flapping)
				if err != nil {
					t.Fatal(err)
				}
				if bound := c.Bound(); r.Seconds < bound.Seconds || flapping && r.Seconds < bound.Flapping {
					t.Errorf("%s: %+v beats the bound %+v", expression, r, bound)
				}
				results[policy] = append(results[policy], r)
			}
		}
		calm, flapping := results[Default][0], results[Default][1]
		if calm.Ratio > 2 || results[FIFO][0].Seconds < 2*calm.Seconds || results[Strict][1].Seconds <= flapping.Seconds {
			t.Errorf("%s: %+v", expression, results)
		}
	}
}

func TestTwoTransfersFromOneStoreShareItsLink(t *testing.T) {
	c := cluster(t, 8, 2, "3")
	c.sizes, c.holders = []int64{125e6, 250e6}, []uint16{0, 1, 5, 0, 1, 5}
	if b := c.Bound(); b.Endangered != 2 || b.Seconds != 3 || b.Largest != 2 || b.Inbound != 0.5 {
		t.Errorf("the bound is %+v", b)
	}
	// The first ends after 2 s. Its third copy then comes from its second, the idler source.
	if r, err := c.Run(t.Context(), Default, false); err != nil || math.Abs(r.Seconds-3) > 0.05 {
		t.Errorf("got %+v and %v, want 3 s", r, err)
	}
}

func TestARunStopsWhenAsked(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := cluster(t, 10, 100, "3").Run(ctx, Default, false); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAClusterThatCannotBeModelledIsRefused(t *testing.T) {
	for cause, config := range map[string]Config{
		"redundancy": {Stores: 10, Objects: 1, Class: class.Copies(1), Bandwidth: 1},
		"stores":     {Stores: 4, Objects: 1, Class: class.Copies(3), Bandwidth: 1},
		"objects":    {Stores: 10, Objects: -1, Class: class.Copies(3), Bandwidth: 1},
		"bandwidth":  {Stores: 10, Objects: 1, Class: class.Copies(3), Bandwidth: math.NaN()},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error about %s", err, cause)
		}
	}
}

func heapBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkPlanner reports a planner's live memory with a million objects, and
// the share of a core that it takes to scan 100,000 of them a second.
func BenchmarkPlanner(b *testing.B) {
	const objects = 1_000_000
	for _, expression := range []string{"3", "4+2"} {
		b.Run(expression, func(b *testing.B) {
			c := cluster(b, 100, objects, expression)
			before := heapBytes()
			r := newRun(c, Default)
			r.endangered, r.flap.holdings = nil, nil
			bytes := heapBytes() - before

			s := settings.DefaultPlanner()
			s.LoopMinTime = time.Second // so that the rate alone sets the pace
			r.planner.Reload(s)
			pass := func() {
				for end := r.planner.Stats().Passes + 1; r.planner.Stats().Passes < end; {
					r.step()
				}
			}
			pass()
			start := r.now
			for b.Loop() {
				pass()
			}
			simulated := r.now.Sub(start).Seconds()
			b.ReportMetric(bytes/objects, "B/object")
			b.ReportMetric(float64(b.N)*objects/simulated, "scanned/s")
			b.ReportMetric(100*b.Elapsed().Seconds()/simulated, "%core")
		})
	}
}
