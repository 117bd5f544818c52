package scenarios

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// Scenarios of destroys and the catalog. The checks at the end of every run see
// to it that the old files go, and that the new ones stay.

// makeAgain gives the story a new life, with one archived event.
func (s *stage) makeAgain() {
	s.do(carol, Step{Op: Create}, appendOne, flush)
	s.expectComplete(fans, 1)
}

func TestSimDestroyRaces(t *testing.T) {
	for name, race := range map[string]func(*stage) (paused string){
		"with sending":   func(s *stage) string { return s.untilRead(grapherHost, "a chunk", request(wire.Deliver)) },
		"with writing":   func(s *stage) string { s.untilDisk(filesHost, sim.OpCreate, ".tmp"); return grapherHost },
		"with recording": func(s *stage) string { s.untilDisk(filesHost, sim.OpRename, ".tmp"); return grapherHost },
		"with reporting": func(s *stage) string { s.untilDisk(filesHost, sim.OpSync, ".log"); return grapherHost },
		"with a replay": func(s *stage) string {
			s.give(reader, replay)
			return s.untilRead("player", "a cut", reply(wire.Cut))
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *Shape, _ dice) { s.Keeper.Acceptance, s.Keeper.ChunkBytes = 2*sec, 1<<20 }, func(s *stage) {
				s.do(alice, appendOne, flush, appendOne)
				s.machine(race(s)).process.Pause(oneOf(s.dice, 10*ms, sec, 5*sec))
				s.do(bob, destroy)
				s.await(reader)
				s.makeAgain()
			})
		})
	}
}

func TestSimDestroyReachesEveryone(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*stage)
		step   Step
	}{
		"on a restarted grapher":    {func(s *stage) { s.hit(faults.Crash, grapherHost, 0); s.sleep(sec) }, destroy},
		"while the grapher is down": {func(s *stage) { s.hit(faults.PowerCut, grapherHost, 20*sec) }, destroy},
		"for a chronicle of retired stories": {func(s *stage) {
			s.do(alice, release)
			s.do(bob, release.on(other))
			s.sleep(20 * sec)
		}, Step{Op: DestroyChronicle}},
		"with clocks an hour apart": {func(s *stage) {
			for _, host := range []string{grapherHost, "visor1", filesHost} {
				s.machine(host).host.StepClock(oneOf(s.dice, -time.Hour, time.Hour))
			}
			s.hit(faults.Crash, grapherHost, 0)
		}, destroy},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, nil, func(s *stage) {
				s.do(alice, appendOne, flush)
				s.do(bob, appendOne.on(other), flush.on(other))
				old := s.files(filesHost, ".h5")
				c.before(s)
				s.do(reader, c.step)
				s.makeAgain()
				s.sleep(5 * sec)
				left := slices.DeleteFunc(s.files(filesHost, ".h5"), func(f string) bool { return !slices.Contains(old, f) })
				s.expect(len(left) < len(old) && (len(left) == 0) == (c.step.Op == DestroyChronicle), "of %v, there are still %v", old, left)
			})
		})
	}
}

func TestSimDestroyIsRefusedWhileTheStoryIsAcquired(t *testing.T) {
	play(t, nil, func(s *stage) {
		s.do(alice, appendOne)
		o := s.try(bob, Step{Op: Destroy})
		s.expect(errors.Is(o.Err, errs.Acquired), "want a refusal: %v", o)
		s.hit(faults.PowerCut, "client1", 0)
		s.sleep(s.Shape.Visor.ClientLease + sec)
		s.do(bob, Step{Op: Destroy})
	})
}

func TestSimDestroyStopsAtASymbolicLink(t *testing.T) {
	play(t, nil, func(s *stage) {
		s.do(alice, appendOne, flush, Step{Op: Create, Story: other})
		s.check(s.archive().Symlink("rack/a%2F%25b"))
		for _, step := range []Step{destroy.on(other), {Op: DestroyChronicle, Force: true}} {
			o := s.try(bob, step)
			s.expect(errors.Is(o.Err, errs.InvalidArgument), "want a refusal: %v", o)
		}
		s.expectComplete(fans, 1)
	})
}

func TestSimStoryIsMadeAgainAtOnce(t *testing.T) {
	deafen := func(s *stage) {
		for _, visor := range numbered("visor", s.Shape.Visors) {
			for _, host := range append(numbered("keeper", 3), grapherHost) {
				s.fault(faults.Fault{Kind: faults.Block, Host: visor, Peer: host, For: 10 * sec})
			}
		}
	}
	repeat := func(s *stage) { // a process that starts hears every drop again
		for _, host := range append(numbered("keeper", 3), grapherHost) {
			s.hit(faults.Crash, host, 0)
		}
	}
	for name, c := range map[string]struct{ before, after func(*stage) }{
		"the drop comes early": {func(*stage) {}, func(*stage) {}},
		"the drop comes late":  {deafen, func(*stage) {}},
		"the drop is repeated": {func(*stage) {}, repeat},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, lingering, func(s *stage) {
				s.writeOnAllKeepers()
				s.do(alice, flush, appendOne)
				c.before(s)
				s.do(reader, destroy)
				for _, client := range []int{alice, bob, carol} {
					s.try(client, release)
				}
				s.writeOnAllKeepers()
				s.do(alice, flush, appendOne)
				c.after(s)
				s.sleep(15 * sec)
				s.expectComplete(fans, 4)
			})
		})
	}
}

func TestSimGrapherRepeatsADestroyAfterWritingForTheNextIncarnation(t *testing.T) {
	play(t, func(s *Shape, _ dice) { s.Visors = 1 }, func(s *stage) {
		s.do(alice, appendOne, flush)
		s.give(bob, destroy)
		s.untilDisk(filesHost, sim.OpRemove, ".h5")
		s.fault(faults.Fault{Kind: faults.Block, Host: grapherHost, Peer: "visor1", For: 10 * sec}) // it cannot say that it is done
		s.await(bob)
		s.makeAgain()
		s.hit(faults.Crash, grapherHost, 0)
		s.sleep(20 * sec)
		logs := strings.Join(slices.Collect(maps.Values(s.contents(filesHost))), "")
		s.expect(strings.Count(logs, `"op":"delete"`) == 2, "the destroy should have been repeated")
		s.expectComplete(fans, 1)
	})
}

// The file stayed for ever, since the catalog said that the drop had been swept.
func TestSimReplacedGrapherWritesAFileAfterTheDestroyAndDies(t *testing.T) {
	play(t, nil, func(s *stage) {
		s.do(alice, appendOne)
		s.untilDisk(filesHost, sim.OpMkdir, "rack")
		s.hit(faults.Replace, grapherHost, 20*sec)
		s.do(bob, destroy)
		s.sleep(5 * sec)
		for _, visor := range numbered("visor", s.Shape.Visors) { // so that it does not hear of the destroy
			s.fault(faults.Fault{Kind: faults.Block, Host: visor, Peer: grapherHost, For: 20 * sec})
		}
		s.until("the zombie has left a file", func() bool { return len(s.files(filesHost, ".h5")) == 1 })
		s.hit(faults.Crash, grapherHost, 0)
	})
}

func TestSimDestroyLandsInMidReplay(t *testing.T) {
	play(t, func(s *Shape, d dice) { hasty(s, d); s.Player.PageEvents = 1 }, func(s *stage) {
		for range 10 {
			s.do(alice, appendOne, flush)
		}
		s.sleep(10 * sec)
		s.give(reader, Step{Op: Replay, Slow: 2 * sec})
		s.untilRead("client4", "a page", reply(wire.NextPage))
		s.do(bob, destroy)
		s.do(carol, appendOne)
		o := s.await(reader)
		s.expect(errors.Is(o.Err, errs.NotExist), "want not exist: %v", o)
	})
}

// They all queued at the visor, timed out there, and were sent again.
func TestSimHundredsOfAcquiresAtOnce(t *testing.T) {
	play(t, func(s *Shape, _ dice) { s.RetryFor = 3 * sec }, func(s *stage) {
		s.catalog.SetFaults(sim.CatalogFaults{Latency: sim.Range{Min: ms, Max: 3 * ms}})
		c, answered := s.clients[alice], 0
		for i := range 400 {
			c.process.Go("acquire", func() {
				_, err := c.session.Acquire("many", strconv.Itoa(i))
				s.world.Fail(err)
				answered++
			})
		}
		s.until("all are acquired", func() bool { return answered == 400 })
		began := s.world.Now()
		s.try(alice, Step{Op: ReleaseAll})
		s.expect(s.world.Now()-began < 3*sec, "letting go of them took %v", s.world.Now()-began)
		s.sleep(2 * s.Shape.Visor.ClientLease)
		holds, err := s.catalog.Direct().List("hold/", "", 1)
		s.expect(err == nil && len(holds) == 0, "a hold is left: %v", holds)
	})
}

func TestSimStartUpFindsNoCatalog(t *testing.T) {
	replaceAll := func(s *stage, items []env.Item) (old []env.Item) {
		catalog := s.catalog.Direct()
		old, err := catalog.List("", "", env.MaxWrites)
		s.check(err)
		_, err = catalog.Commit("absent", 0, []env.Write{{Op: env.DeletePrefix}})
		s.check(err)
		for _, item := range items {
			_, err = catalog.Commit("absent", 0, []env.Write{{Op: env.Put, Key: item.Key, Value: item.Value}})
			s.check(err)
		}
		return old
	}
	for name, lose := range map[string]func(*stage) (restore func()){
		"it is away": func(s *stage) func() {
			s.fault(faults.Fault{Kind: faults.CatalogDown, For: 30 * sec})
			return func() {}
		},
		"it is empty": func(s *stage) func() {
			items := replaceAll(s, nil)
			return func() { replaceAll(s, items) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, patient, func(s *stage) {
				s.do(alice, appendOne, flush, appendOne, release)
				s.fault(faults.Fault{Kind: faults.Blackout, For: sec})
				archive, restore := s.contents(filesHost), lose(s)
				s.sleep(29 * sec)
				s.expect(maps.Equal(archive, s.contents(filesHost)), "the archive has changed")
				s.fault(faults.Fault{Kind: faults.Blackout, For: sec})
				restore()
				s.sleep(5 * sec)
				s.expectComplete(fans, 2)
			})
		})
	}
}
