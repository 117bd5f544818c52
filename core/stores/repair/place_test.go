package repair

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/stores/class"
)

// publish places an object, has its stores report it, and returns them in order.
func (r *rig) publish(path string, avoid ...uint64) (ids []uint64) {
	targets, _, err := r.Place(r.now, path, avoid)
	if err != nil {
		r.t.Fatalf("%v", err)
	}
	for _, to := range targets {
		r.set(spot{path, to.Store, to.Disk, to.Part}, Valid)
		ids = append(ids, to.Store)
	}
	return slices.Sorted(slices.Values(ids))
}

func TestNewObjectsAreSpreadInProportionToSpace(t *testing.T) {
	r := newRig(t, settings.DefaultPlanner(), "1", stores(3))
	r.change(3, func(s *Store) { s.Disks[0].Total *= 3 })
	for i := range 500 {
		r.publish(fmt.Sprint(i))
	}
	between(t, "on a small store", r.Stats().Stores[0].Pieces, 98, 102)
	between(t, "on the large one", r.Stats().Stores[2].Pieces, 297, 303)
	r.change(4, func(*Store) {})
	for i := range 60 {
		r.publish(fmt.Sprint("later", i))
	}
	between(t, "on a new store", r.Stats().Stores[3].Pieces, 8, 12)
}

func TestEveryStoreSharesObjectsWithEveryOther(t *testing.T) {
	r := newRig(t, plain(), "2", stores(8))
	pairs := map[string]bool{}
	for i := range 400 {
		pairs[fmt.Sprint(r.publish(fmt.Sprint(i)))] = true
	}
	equal(t, "pairs", len(pairs), 8*7/2)
}

func TestAStoreWithAWriteInFlightComesLast(t *testing.T) {
	r := newRig(t, plain(), "1", stores(2))
	slow, _, _ := r.Place(r.now, "slow", nil)
	for i := range 5 {
		equal(t, "store", r.publish(fmt.Sprint(i))[0], 3-slow[0].Store)
	}
}

func TestANewObjectIsEncodedOnlyWithStoresToSpare(t *testing.T) {
	for n, want := range map[int]string{8: "6 4.0 2", 7: "3 copy 2", 3: "3 copy 2"} {
		targets, level, _ := newRig(t, plain(), "@4+2", stores(n)).Place(1, "o", nil)
		equal(t, fmt.Sprint("on ", n), fmt.Sprint(len(targets), targets[0].Part, level), want)
	}
}

func TestPlacementKeepsLabelsAndAvoidsStoresWhileItCan(t *testing.T) {
	for _, c := range []struct {
		class, stores string
		avoid         []uint64
		want          string
	}{
		{"A+B,A", "A - B", nil, "[1 3]"},
		{"2A", "A A -", []uint64{1}, "[2 3]"},
		{"2A strict", "A A -", []uint64{1}, "[1 2]"},
		{"@4+2", stores(8), []uint64{1, 2}, "[3 4 5 6 7 8]"},
		{"@4+2", stores(8), []uint64{1, 2, 3}, "[4 5 6]"},
		{"@4+1,A,B", "B A - A A A", nil, "[1 2 4 5 6]"},
	} {
		equal(t, c.class, fmt.Sprint(newRig(t, plain(), c.class, c.stores).publish("o", c.avoid...)), c.want)
	}
}

func TestAPlacementThatCannotHaveItsLevelSaysWhy(t *testing.T) {
	for expression, cause := range map[string]string{"3": "needs 3 stores with free space, and has 2 of the 3", "2A strict": "labels"} {
		r := newRig(t, plain(), expression, "A A -")
		r.use(1, 99.5)
		if _, _, err := r.Place(r.now, "o", nil); err == nil || !strings.Contains(err.Error(), cause) || r.Has("o") {
			t.Errorf("%s: got %v", expression, err)
		}
	}
}

func TestAnObjectIsLeftToItsWriterFor150Seconds(t *testing.T) {
	r := newRig(t, with(func(s *settings.Planner) { s.LoopMinTime = time.Second }), "2", stores(2))
	for _, path := range []string{"never", "never", "half"} {
		if _, _, err := r.Place(r.now, path, nil); err != nil {
			t.Fatal(err)
		}
	}
	r.put("half", "1")
	r.quiet(149 * time.Second)
	equal(t, "writing and at risk", [2]int{r.Stats().Writing, len(r.AtRisk(9))}, [2]int{2, 0})
	equal(t, "repaired", r.only().Path, "half")
	equal(t, "the other is known", r.Has("never"), false)
}

func TestObjectsAtRiskAreCountedAndListedWorstFirst(t *testing.T) {
	r := newRig(t, plain(), "3", stores(4))
	r.put("a/under", "1 2")
	r.put("a/fine", "1 2 3")
	r.put("a/surplus", "1 2 3 4")
	r.put("b/endangered", "1")
	r.put("c/missing", "1!")
	r.Report(r.now, 1, 7, "no such disk", 1, class.Copy, Valid)
	r.Report(r.now, 9, 0, "no such store", 1, class.Copy, Valid)
	r.Report(r.now, 1, 0, "no such part", 1, class.PartOf(200, 3), Valid)
	s := r.Stats()
	equal(t, "counts", [...]int{s.Objects, s.Missing, s.Endangered, s.Undergoal, s.OffClass}, [...]int{5, 1, 1, 2, 3})
	equal(t, "list", fmt.Sprint(r.AtRisk(9)), "[{c/missing -1 2} {b/endangered 0 2} {a/under 1 2}]")
	equal(t, "short list", len(r.AtRisk(2)), 2)
	equal(t, "names", fmt.Sprint(r.Dirs(), r.Names("a")), "[a b c] [fine surplus under]")
}
