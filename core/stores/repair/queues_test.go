package repair

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/core/settings"
)

// uncapped lets every entry that is examined be ordered.
func uncapped(s *settings.Planner) {
	s.WriteCaps = settings.Caps{1e6, 1e6, 1e6, 1e6, 1e6}
	s.ReadCaps, s.SoftDeletes = s.WriteCaps, 1e6
}

func TestAnObjectIsQueuedAtOnceUnderTheFirstReasonThatFits(t *testing.T) {
	// Store 11 is marked, and store 10 alone has the label A.
	for _, c := range []struct {
		class, layout string
		want          queue
	}{
		{"3", "1 2 3", noQueue}, {"@4+2", parts(4, 6), noQueue}, {"3", "1!", noQueue}, {"@4+2", parts(4, 3), noQueue},
		{"3", "1 2!", 2}, {"@4+2", parts(4, 4), 2}, {"3", parts(4, 7), 2}, {"@4+2", parts(8, 10), 2},
		{"2", "1", 3}, {"@4+1", parts(4, 4), 3}, {"2", parts(4, 6), 3},
		{"3", "1 11", 4}, {"1", "11", 4},
		{"3", "1 2 11", 5}, {"@4+2", parts(4, 5) + "11:4.5", 5},
		{"@4+2", "1 2 3 4:4.0", 6}, {"@4+1", parts(4, 5) + "1:8.0", 6},
		{"3", "1 2", 7}, {"@4+2", parts(4, 5), 7}, {"@4+2", "1 2 3", 7}, {"1", parts(4, 5), 7},
		{"@4+1", "1:4.1 2:4.2 3:4.3 4:4.4 5:4.5 5:4.6", 7},
		{"2", "1 2 3", 8}, {"2", "1 2 3!", 8}, {"2", "1 2 11", 8}, {"@4+1", parts(4, 6), 8}, {"@4+1", parts(4, 5) + "1:4.2", 8},
		{"A,*", "1 2", 9}, {"2A", "1 10", noQueue},
	} {
		r := newRig(t, plain(), c.class, stores(9)+"A -")
		r.SetMarked(110, true)
		r.put("o", c.layout)
		equal(t, fmt.Sprintf("queue of %q in class %s", c.layout, c.class), r.lookup("o").queue, c.want)
	}
}

func TestAReaderThatMissesADataPartHasItRebuiltFirst(t *testing.T) {
	r := newRig(t, plain(), "@4+2", stores(8))
	r.put("parity", parts(4, 5))
	r.put("data", "1:4.0 2:4.1 3:4.2 5:4.4 6:4.5")
	r.Locate(r.now, "parity")
	size, pieces := r.Locate(r.now, "data")
	equal(t, "size", size, objectSize)
	equal(t, "pieces", len(pieces), 5)
	equal(t, "queues", r.Stats().Queues, [9]int{0: 1, 6: 1})
	first := r.oneRound()[0]
	equal(t, "order", fmt.Sprint(first.Path, first.Part, first.Position), "data4.3 5")
}

func TestQueuesKeepTheirOrderAndBounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		capacity := rapid.SampledFrom([]int{3, 100, 200}).Draw(t, "capacity")
		qs, objects := queues{capacity: capacity}, make([]object, 260)
		var want [condemned][]*object
		offer := func(o *object, q queue) {
			at := slices.IndexFunc(want[:], func(l []*object) bool { return slices.Contains(l, o) })
			victim := len(want) - 1
			for victim > int(q) && len(want[victim]) <= capacity/100 {
				victim--
			}
			switch {
			case at > int(q):
				want[at] = slices.DeleteFunc(want[at], func(other *object) bool { return other == o })
				want[q] = append(want[q], o)
			case at >= 0:
			case len(slices.Concat(want[:]...)) < capacity || len(want[q]) <= capacity/100:
				want[q] = append(want[q], o)
			case victim > int(q):
				want[victim], want[q] = want[victim][1:], append(want[q], o)
			}
			qs.offer(o, q)
		}
		anyQueue := rapid.IntRange(1, 9)
		for i, q := range rapid.SliceOfN(anyQueue, capacity-3, capacity).Draw(t, "first") {
			offer(&objects[i], queue(q))
		}
		for range 50 {
			offer(&objects[len(objects)-1-rapid.IntRange(0, len(objects)-1).Draw(t, "object")], queue(anyQueue.Draw(t, "queue")))
			for q, line := range want {
				var got []*object
				for o := qs.lines[q].head; o != nil; o = o.next {
					got = append(got, o)
				}
				if !slices.Equal(got, line) || qs.lines[q].len != len(line) {
					t.Fatalf("queue %d has %d entries, want %d or others", q, len(got), len(line))
				}
			}
		}
	})
}

func TestAFullQueueEvictsTheOldestOfTheLeastUrgentOrRefuses(t *testing.T) {
	qs, objects := queues{capacity: 100}, make([]object, 104)
	for i := range 100 {
		qs.offer(&objects[i], []queue{undergoal, surplus}[i%2])
	}
	qs.offer(&objects[100], lastOfMany)
	qs.offer(&objects[101], lastOfMany)
	equal(t, "total, with two in a queue's reserve", qs.total(), 102)
	qs.offer(&objects[102], lastOfMany)
	qs.offer(&objects[103], surplus)
	got := [...]queue{objects[0].queue, objects[1].queue, objects[3].queue, objects[102].queue, objects[103].queue}
	equal(t, "entries", got, [...]queue{undergoal, noQueue, surplus, lastOfMany, noQueue})
}

func TestTheScanFindsWhatTheQueuesHadNoRoomFor(t *testing.T) {
	r := newRig(t, with(func(s *settings.Planner) { s.QueueLength = 1 }), "3", stores(5))
	r.oneRound()
	r.putMany("o", 20, "1 2")
	r.run(time.Second)
	equal(t, "undergoal after the rounds", r.Stats().Undergoal, 19)
	r.run(301 * time.Second)
	equal(t, "undergoal after a pass", r.Stats().Undergoal, 0)
}

// backlog queues so many objects in each of queues 1, 2, 4, 7 and 8, under the
// queue's number, and returns how many of each one round orders.
func backlog(t failer, rate int, lengths [5]int) (served [5]int) {
	r := newRig(t, with(func(s *settings.Planner) { uncapped(s); s.LoopMaxRate, s.LoopMinTime = rate, time.Hour }), "3", stores(6))
	r.SetMarked(60, true)
	for i, layout := range slices.Backward([]string{"1:4.1 2:4.2 3:4.3 4:4.4", "1", "1 6", "1 2", "1 2 3 4"}) {
		r.putMany(fmt.Sprint(i, "/"), lengths[i], layout)
	}
	for i := range lengths[0] {
		r.Locate(r.now, fmt.Sprint("0/", i))
	}
	last := 0
	for _, o := range r.oneRound() {
		i := int(o.Path[0] - '0')
		if i < last || o.Path != fmt.Sprint(i, "/", served[i]) {
			t.Fatalf("%s is ordered out of turn, after %v", o.Path, served)
		}
		served[i], last = served[i]+1, i
	}
	return served
}

func TestLongQueuesTakeThreeQuartersOfWhatIsLeft(t *testing.T) {
	equal(t, "served", backlog(t, 100_000, [5]int{0, 400, 400, 400, 0}), [5]int{0, 375, 93, 24, 0})
}

func TestWaitingClientsMayTakeTheWholeAllowance(t *testing.T) {
	equal(t, "served", backlog(t, 10_001, [5]int{60, 5, 5, 5, 5}), [5]int{51})
}

func TestARoundServesTheQueuesInOrderOfUrgency(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rate := rapid.IntRange(1, 8000).Draw(t, "rate")
		lengths := [5]int(rapid.SliceOfN(rapid.IntRange(0, 25), 5, 5).Draw(t, "lengths"))
		left := (rate + 199) / 200
		want := [5]int{min(left, lengths[0])}
		for i := 1; i < len(want); i++ {
			left -= want[i-1]
			want[i] = min(left*3/4, lengths[i])
		}
		equal(t, "served", backlog(t, rate, lengths), want)
	})
}

func TestNoOtherQueueIsTouchedWhileAClientWaits(t *testing.T) {
	r := newRig(t, with(func(s *settings.Planner) { s.ReadCaps[Client-1] = 0.5 }), "3", stores(9))
	for _, path := range []string{"a", "b"} {
		r.put(path, "1:4.1 2:4.2 3:4.3 4:4.4")
		r.Locate(r.now, path)
	}
	r.put("endangered", "8")
	equal(t, "orders", len(r.wait(100*time.Second)), 1)
	equal(t, "queues", r.Stats().Queues, [9]int{1, 1})
}

func TestAClientThatCannotBeHelpedHoldsUpNobody(t *testing.T) {
	r := newRig(t, plain(), "1", stores(5))
	r.put("a", "1:4.1 2:4.2 3:4.3 4:4.4")
	r.put("surplus", "1 2")
	for id := range r.infos {
		r.use(id, 100)
	}
	r.Locate(r.now, "a")
	equal(t, "kind", r.only().Kind, Delete)
}

func TestAPassTakesItsLeastTimeOrWhatTheRateNeeds(t *testing.T) {
	for objects, want := range map[int]time.Duration{100: 10 * time.Second, 3000: 15 * time.Second} {
		r := newRig(t, with(func(s *settings.Planner) { s.LoopMaxRate, s.LoopMinTime = 200, 10*time.Second }), "3", stores(3))
		r.putMany("o", objects, "1") // a backlog that never clears
		r.wait(4*want - 100*time.Millisecond)
		equal(t, "passes", r.Stats().Passes, 3)
		r.wait(200 * time.Millisecond)
		equal(t, "passes", r.Stats().Passes, 4)
	}
}

func TestTheScanHasAnAllowanceOfItsOwn(t *testing.T) {
	r := newRig(t, with(func(s *settings.Planner) { uncapped(s); s.LoopMaxRate, s.LoopMinTime = 2000, 0 }), "3", stores(3))
	r.putMany("scanned", 100, "1")
	for _, o := range r.objects.slots {
		r.queues.remove(o)
	}
	r.putMany("queued", 100, "1")
	r.sweep.left = 0
	equal(t, "orders", len(r.oneRound()), 7+10)
}

func TestTheScanOnlyQueuesAnObjectWhileAMoreUrgentQueueBlocks(t *testing.T) {
	for _, c := range []struct {
		layout  string
		entries int
		blocks  bool
	}{
		{"1", 0, false}, {"1", 1, true}, {"1 2 5:4.0", 999, false}, {"1 2 5:4.0", 1000, true},
		{"1 2 3 4", 999, false}, {"1 2 3 4", 1000, true},
	} {
		r := newRig(t, plain(), "A,2*", "- - - - A")
		r.putMany("o", c.entries, c.layout)
		r.put("met", "1 2 3")
		met := r.lookup("met")
		r.queues.remove(met)
		r.visit(met)
		equal(t, fmt.Sprintf("with %d of %q, queued and not ordered", c.entries, c.layout), met.queue == mislabelled, c.blocks)
		equal(t, "orders", len(r.outbox), one(!c.blocks))
	}
}

func TestAnObjectWithAJobIsLeftAlone(t *testing.T) {
	r := newRig(t, with(func(s *settings.Planner) { s.LoopMinTime = time.Second }), "3", stores(5))
	r.put("o", "1")
	r.only()
	r.quiet(100 * time.Second)
}

func TestAnIdleOrBlockedPlannerAsksForFewTicks(t *testing.T) {
	for _, layout := range []string{"1 2 3", "1"} {
		r := newRig(t, with(func(s *settings.Planner) { s.LoopMinTime, s.ReadCaps[0] = time.Second, 1 }), "3", stores(4))
		r.putMany("o", 50, layout)
		ticks := 0
		for end := r.now.Add(100 * time.Second); r.now < end; ticks++ {
			r.tickAt(r.Due(r.now))
		}
		between(t, "ticks in 100 s", ticks, 100, 105)
	}
}

func TestATickAfterALongSleepSkipsTheEmptyRounds(t *testing.T) {
	r := newRig(t, plain(), "3", stores(3))
	r.put("o", "1 2 3")
	r.tickAt(r.now.Add(100 * 365 * 24 * time.Hour)) // round by round, this would not return
	equal(t, "passes", r.Stats().Passes, 1)
}
