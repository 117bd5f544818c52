package inplace

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/wire"
)

func lifeOf(story string, incarnation uint64) manifest.Life {
	return manifest.Life{Chronicle: "c", Story: story, Incarnation: incarnation}
}

func TestTheManifestAndTheInventoryEachEndWhatTheyKnowOf(t *testing.T) {
	s := newSite(t, 1)
	s.grapher("1").publish(lifeOf("of an earlier epoch", 1), 1)
	g := s.grapher("e1")
	for i, story := range []string{"floor in the log", "floor in the inventory", "deleted", "destroyed", "made again"} {
		g.publish(lifeOf(story, uint64(i+1)), 1, 2, 3)
	}
	g.record(manifest.Expiry(lifeOf("floor in the log", 1), 2, 1))
	g.checkpoint(1)
	g = s.grapher("e1.1")
	g.record(manifest.Record{Op: manifest.OpDelete, Chronicle: new("c"), Story: new("deleted"), UpToIncarnation: 3})
	g.publish(lifeOf("new", 7), 9)
	ok(archive.WriteInventory(g.store, &wire.Inventory{Cluster: cluster, Epoch: &wire.Epoch{Number: 1}, Incarnations: 6, Stories: []*wire.Inventory_Story{
		{Chronicle: "c", Name: "floor in the log", Incarnation: 1}, {Chronicle: "c", Name: "floor in the inventory", Incarnation: 2, Floor: 3},
		{Chronicle: "c", Name: "deleted", Incarnation: 3}, {Chronicle: "c", Name: "made again", Incarnation: 6},
	}}, g.name()))

	s.read(func(a *Archive) {
		if got := must(a.Choose("c", nil, "")); !slices.Equal(got, []string{"floor in the inventory", "floor in the log", "made again", "new"}) {
			t.Errorf("the stories are %q", got)
		}
	})
	for story, want := range map[string][]uint64{"floor in the log": {2, 3}, "floor in the inventory": {3}, "made again": nil, "new": {9}} {
		s.same(story, s.replay(queryOf("c", story)), labels(want...))
	}
	s.warned()

	ok(s.fs.Remove(manifest.Path("e1")))
	s.same("from the checkpoint", s.replay(queryOf("c", "floor in the log")), labels(2, 3))
	s.warned("e1.log")
}

func TestEachLostFileIsNamedAndTheRestIsRead(t *testing.T) {
	s := newSite(t, 1)
	g, life := s.grapher("1"), lifeOf("s", 1)
	g.publish(life, 1)
	var lost []string
	for i := range uint64(50) {
		lost = append(lost, g.publish(life, 2+i).Path)
		if i%2 == 0 {
			ok(s.fs.Remove(lost[i]))
		} else {
			s.put(lost[i], []byte("damage"))
		}
	}
	g.publish(life, 99)
	began := s.Now()
	s.same("replayed", s.replay(queryOf("c", "s")), labels(1, 99))
	if s.warned(lost...); s.Now()-began > 3*grace {
		t.Errorf("it took %v of simulated time", s.Now()-began)
	}
}

func TestADestroyUnderAReplayIsNoFault(t *testing.T) {
	s := newSite(t, 1)
	g := s.grapher("1")
	g.publish(lifeOf("a", 1), 1, 3)
	ok(s.fs.Remove(g.publish(lifeOf("b", 2), 2).Path))
	s.After(grace/2, func() {
		g.record(manifest.Record{Op: manifest.OpDelete, Chronicle: new("c"), Story: new("b"), UpToIncarnation: 2})
	})
	s.same("replayed", s.replay(queryOf("c", "a", "b")), labels(1, 3))
	s.warned()
}

func TestAnExpiryUnderAReplayIsAFaultIfItLeavesAGap(t *testing.T) {
	for _, begun := range []bool{true, false} {
		s := newSite(t, 1)
		g, life, since := s.grapher("1"), lifeOf("s", 1), uint64(2)
		g.publish(life, 1)
		ok(s.fs.Remove(g.publish(life, 2).Path))
		g.publish(life, 3)
		s.After(grace/2, func() { g.record(manifest.Expiry(life, 3, 1)) })
		want, warnings := labels(3), []string(nil)
		if begun {
			since, want, warnings = 0, labels(1, 3), []string{"expired before they were read"}
		}
		q := queryOf("c", "s")
		q.Span.Start = since
		s.same("replayed", s.replay(q), want)
		s.warned(warnings...)
	}
}

// churn has two graphers publish files, some late and some with repeats, and merge
// them. It returns the times so far, each once.
func churn(s *site, rounds, payloadBytes int, removalGrace time.Duration) (published func() []string) {
	life, random := lifeOf("s", 1), s.Rand()
	graphers := []*grapher{s.grapher("1"), s.grapher("2")}
	var live []manifest.File
	var times []uint64
	for round := range uint64(rounds) {
		s.After(time.Duration(round)*2*time.Second, func() {
			g, at := graphers[random.IntN(2)], round*10
			if g.payloadBytes = payloadBytes; random.IntN(4) == 0 {
				at = random.Uint64N(at + 1)
			}
			live, times = append(live, g.publish(life, at, at+1, at+10)), append(times, at, at+1, at+10)
			if len(live) < 6 || random.IntN(3) > 0 {
				return
			}
			from := random.IntN(len(live) - 1)
			inputs := slices.Clone(live[from:min(from+4, len(live))])
			live = slices.Replace(live, from, from+len(inputs), g.merge(life, inputs))
			s.After(removalGrace, func() {
				for _, f := range inputs {
					ok(s.fs.Remove(f.Path))
				}
			})
		})
	}
	return func() []string { return slices.Compact(slices.Sorted(slices.Values(labels(times...)))) }
}

func lacking(got, want []string) []string {
	return slices.DeleteFunc(want, func(l string) bool { return slices.Contains(got, l) })
}

func TestSimAReplayOutlivesTheFilesThatItChose(t *testing.T) {
	var chosenAgain int
	for seed := range uint64(8) {
		s := newSite(t, seed)
		published := churn(s, 40, 96<<10, 0) // more than the workers read ahead
		ok(s.RunFor(31 * time.Second))
		before, got := published(), []string(nil)
		s.read(func(a *Archive) {
			opened := a.refreshed
			if drain(a.Replay(queryOf("c", "s")), &got, 15*time.Second, a.env); a.refreshed != opened {
				chosenAgain++
			}
		})
		s.same(fmt.Sprint("seed ", seed, ", missing"), lacking(got, before), nil)
		s.same("in order and once", got, slices.Compact(slices.Sorted(slices.Values(got))))
		s.warned()
	}
	if chosenAgain == 0 {
		t.Error("no file was removed under a replay")
	}
}

func TestSimAFollowerPrintsEachEventOnceThroughCompaction(t *testing.T) {
	for seed := range uint64(6) {
		for _, removalGrace := range []time.Duration{time.Minute, 0} {
			s := newSite(t, seed)
			published, got := churn(s, 40, 24<<10, removalGrace), []string(nil)
			ok(s.RunFor(21 * time.Second))
			s.start(func(a *Archive) { drain(a.Follow(queryOf("c", "s")), &got, 4*time.Second, a.env) })
			ok(s.RunFor(5 * time.Minute))
			// With no grace, what was printed may be gone before its successor is read.
			if slices.Sort(got); removalGrace == 0 && len(s.warnings) > 0 {
				s.warned("may be printed twice")
				got = slices.Compact(got)
			}
			s.same(fmt.Sprint("seed ", seed, ", grace ", removalGrace), got, published())
			s.warned()
		}
	}
}

func TestTheNewestEventsAreCountedAmongThoseThatASearchFinds(t *testing.T) {
	s := newSite(t, 1)
	g := s.grapher("1")
	for first := uint64(1); first < 100; first += 10 {
		g.payloadBytes = int(first / 10)
		g.publish(lifeOf("s", 1), first, first+1)
	}
	q := queryOf("c", "s")
	q.Grep, q.Newest = `^\x00{1,2}$`, new(uint64(3))
	s.same("the playback", s.replay(q), labels(12, 21, 22))
}

func TestAFollowerOfNewFilesGetsThoseThatAnotherReaderHearsOfFirst(t *testing.T) {
	s := newSite(t, 1)
	g, life := s.grapher("1"), lifeOf("s", 1)
	g.publish(life, 1)
	var got []string
	s.start(func(a *Archive) {
		f := must(a.FollowNew(queryOf(life.Chronicle, life.Story)))
		g.publish(life, 2)
		a.refresh()
		drain(f, &got, 0, a.env)
	})
	ok(s.RunFor(time.Minute))
	s.same("the follower", got, labels(2))
}
