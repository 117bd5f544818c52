package repair

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/stores/class"
)

func quickScan(s *settings.Planner) { s.LoopMinTime = time.Second }

func TestAMoveCrossesTheWidestGapThatKeepsTheLabels(t *testing.T) {
	r := newRig(t, with(quickScan), "2A", "A A A A -")
	r.put("o", "1 2")
	for i, percent := range []float64{50, 60, 40, 30, 0} {
		r.use(uint64(i+1), percent)
	}
	r.finish(r.only(), Succeeded)
	r.finish(r.oneRound()[0], Succeeded)
	equal(t, "layout", r.layout("o"), "1 4")
}

func TestTheGapSetsThePaceOfMoves(t *testing.T) {
	for _, c := range []struct {
		gap      float64
		position Position
		moves    int
	}{{1.6, WideGap, 4}, {1.4, NarrowGap, 1}} {
		r := newRig(t, with(quickScan), "1", stores(2))
		r.putMany("o", 9, "1")
		r.use(1, c.gap)
		orders := r.wait(10 * time.Second)
		equal(t, "moves at once", len(orders), c.moves)
		equal(t, "position", orders[0].Position, c.position)
	}
	r := newRig(t, with(quickScan), "1", stores(2))
	r.putMany("o", 30, "1")
	r.use(1, 0.1)
	r.run(100 * time.Second)
	equal(t, "moves in 100 s over a gap of 0.1", r.Stats().Transfers.Succeeded, 9)
}

func TestRebalancingWaitsForRepairUnlessAStoreIsFull(t *testing.T) {
	r := newRig(t, with(quickScan), "2A", "A A A B")
	r.put("healthy", "1 2")
	r.put("endangered", "4")
	r.connected(4).reads = 10
	r.use(1, 90)
	r.quiet(10 * time.Second)
	r.use(1, 99)
	equal(t, "moved", r.only().Path, "healthy")
}

func TestRebalancingEvensTheStoresOutAndStops(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		expression := rapid.SampledFrom([]string{"1", "2", "@4+1"}).Draw(t, "class")
		r := newRig(t, with(quickScan), expression, "")
		grow := func(from, to int) {
			for id := from; id <= to; id++ {
				r.change(uint64(id), func(s *Store) { s.Disks[0].Total = int64(rapid.IntRange(30, 60).Draw(t, "size")) * objectSize })
			}
		}
		grow(1, 6)
		for i := range 25 {
			r.publish(fmt.Sprint(i))
		}
		grow(7, rapid.IntRange(7, 9).Draw(t, "stores"))
		r.run(time.Minute)
		moves := r.Stats().Transfers.Succeeded
		between(t, "moves", moves, 1, int64(len(r.pieces)))
		equal(t, "later orders", len(r.run(20*time.Second)), 0)
		piece := float64(r.class.Part(0).Bytes(objectSize)) / (30 * objectSize)
		for at := range r.pieces {
			_, pieces := r.Locate(r.now, at.path)
			for _, to := range r.stores {
				if !slices.ContainsFunc(pieces, func(p class.Piece) bool { return p.Store == to.id }) {
					between(t, "a gap that a piece could cross", r.connected(at.store).usage()-to.usage(), -1, 2.01*piece)
				}
			}
		}
	})
}
