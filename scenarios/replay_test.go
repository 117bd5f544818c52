package scenarios

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// Scenarios of the cut, the manifest and the player.

// hasty frees chunks the moment that they are confirmed, and has one player.
func hasty(s *Shape, _ dice) {
	s.Keeper.VisibilityDelay, s.Keeper.TailCapacity, s.Players, s.Player.ScanInterval = 0, 1, 1, time.Hour
}

func TestSimPlayerHasCachedThatANameIsNotThere(t *testing.T) {
	for name, clears := range map[string]bool{"opening the parent clears it": true, "nothing but time clears it": false} {
		t.Run(name, func(t *testing.T) {
			nfs := func(s *Shape, d dice) {
				hasty(s, d)
				s.NFS = &sim.NFSOptions{ForeignLookup: 1, IgnoreRevalidate: !clears, V4: d.oneIn(2)}
			}
			total, usual := play(t, nfs, func(s *stage) {
				// In turn, what is new is the manifest and the directories, a file, and a log.
				for events := 1; events <= 3; events++ {
					if events == 3 {
						s.hit(faults.Crash, grapherHost, 0)
					}
					s.do(alice, appendOne, flush)
					if clears {
						s.expectComplete(fans, events)
					} else {
						s.do(reader, replay)
					}
				}
			})
			if usual && (total.Mishaps["nfs.stale-lookup"] == 0 || !clears && total.Partial == 0) {
				t.Errorf("the cache hid nothing: %v, with %d partial replays", total.Mishaps, total.Partial)
			}
		})
	}
}

func TestSimTwoWritersTakeTurnsWhileTwoPlayersReplay(t *testing.T) {
	play(t, func(s *Shape, _ dice) { s.Players, s.Keeper.PageEvents, s.Player.PageEvents = 2, 179, 179 }, func(s *stage) {
		s.world.SetBadLuck([]string{"player is slow between two keepers"})
		s.do(alice, appendOne)
		s.do(bob, appendOne)
		for turn := range 60 {
			for _, r := range []int{carol, reader} {
				if s.clients[r].done() {
					s.give(r, replay, replay)
				}
			}
			s.do(turn%2, appendOne)
		}
		s.expectProbe("keeper holds a batch back for a cut")
	})
}

func TestSimWhileABatchIsHeld(t *testing.T) {
	for name, meanwhile := range map[string]func(s *stage, held *Operation){
		"it is retried": func(s *stage, _ *Operation) { s.untilRead("keeper", "it again", request(wire.Append)) },
		"its chunk falls due": func(s *stage, held *Operation) {
			s.untilDisk(filesHost, sim.OpSync, ".log")
			s.sleep(sec)
			s.expect(!s.durable(lifeKey{held.Story, held.Incarnation})[string(held.Event)], "the held event is in the archive")
		},
		"one outside the range is behind it": func(s *stage, _ *Operation) {
			c := s.clients[alice]
			c.process.Go("second", func() { c.take(appendOne.dated(-time.Hour)) })
			s.untilRead("keeper", "the second", request(wire.Append))
			behind := s.history.Operations[len(s.history.Operations)-1]
			s.give(carol, replay)
			s.sleep(sec)
			s.expect(behind.Op == Append && behind.Return == never, "this has overtaken the held batch: %v", behind)
		},
	} {
		t.Run(name, func(t *testing.T) {
			longBarriers := func(s *Shape, _ dice) {
				s.Keeper.BarrierTime, s.Player.KeeperTimeout, s.Players, s.BatchBytes = 20*sec, 30*sec, 2, 1
				s.Keeper.Window, s.Keeper.Acceptance, s.Keeper.ChunkBytes, s.Grapher.FileBytes = 500*ms, 2*sec, settings.MiB, 1
			}
			play(t, longBarriers, func(s *stage) {
				s.do(alice, appendOne)
				s.do(bob, appendOne)
				s.give(reader, Step{Op: Replay, Span: time.Hour}.dated(0))
				player := s.untilRead("player", "the request", request(wire.Replay))
				s.untilRead("keeper", "one cut", request(wire.Cut))
				s.untilRead("keeper", "the other", request(wire.Cut))
				s.machine(player).process.Pause(8 * sec)
				s.sleep(50 * ms)
				s.give(alice, appendOne)
				s.untilProbe("keeper holds a batch back for a cut")
				held := s.history.Operations[len(s.history.Operations)-1]
				meanwhile(s, held)
				s.expect(held.Op == Append && held.Return == never, "this should be held still: %v", held)
			})
		})
	}
}

func TestSimKeeperRestartsBetweenTwoPages(t *testing.T) {
	paged := func(s *Shape, d dice) {
		patient(s, d)
		s.Keeper.PageEvents, s.Player.PageEvents = 1, 1
	}
	play(t, paged, func(s *stage) {
		for range 6 {
			s.writeOnAllKeepers()
		}
		s.give(reader, replay)
		s.untilRead("client4", "a page", reply(wire.NextPage))
		s.hit(faults.Crash, s.untilRead("keeper", "a request for a page", request(wire.Page)), 0)
		o := s.await(reader)
		s.expect(o.Err == nil && o.State == wire.State_DEGRADED && len(o.Events) == 18, "want all 18 events, degraded: %v", o)
	})
}

func TestSimHundredsOfEventsShareOneNanosecond(t *testing.T) {
	for _, page := range []int{1, 7, 179} {
		t.Run(fmt.Sprint("pages of ", page), func(t *testing.T) {
			play(t, func(s *Shape, _ dice) { s.Keeper.PageEvents, s.Player.PageEvents, s.BatchBytes = page, page, 300 }, func(s *stage) {
				s.do(alice, Step{Op: Burst, Count: 120}.dated(sec)) // all with the empty payload
				s.do(bob, Step{Op: Burst, Count: 100, Bytes: 8}.dated(sec))
				for range 2 {
					s.expectComplete(fans, 220)
					o := s.do(reader, Step{Op: Playback, Count: 180})
					s.expect(len(o.Events) == 180, "want 180 events: %v", o)
					s.do(alice, flush)
					s.sleep(6 * sec)
				}
			})
		})
	}
}

// archiveTwoFiles leaves two events that are in a file each, and nowhere else.
func (s *stage) archiveTwoFiles() []string {
	s.do(alice, appendOne, flush, appendOne, flush)
	s.sleep(10 * sec)
	return s.files(filesHost, ".h5")
}

func TestSimLiveFileVanishes(t *testing.T) {
	play(t, hasty, func(s *stage) {
		files := s.archiveTwoFiles()
		s.check(s.archive().FS().Remove(files[s.IntN(len(files))]))
		s.machine(filesHost).noteDamage("")
		s.expect(len(s.expectPartial(fans).Events) == 1, "the other file's event should be there")
	})
}

func TestSimFileVanishesWhileTheKeepersStillHaveItsEvents(t *testing.T) {
	play(t, func(s *Shape, _ dice) { s.Keeper.VisibilityDelay = time.Minute }, func(s *stage) {
		for range 4 {
			s.writeOnAllKeepers()
			s.do(alice, flush)
		}
		files := s.files(filesHost, ".h5")
		s.check(s.archive().FS().Remove(files[s.IntN(len(files))]))
		s.machine(filesHost).noteDamage("")
		s.expect(len(s.expectPartial(fans).Events) == 12, "every event should be there")
		s.expectProbe("player turns to the keepers for a file's events")
	})
}

func TestSimGoodFileIsMisreadOnce(t *testing.T) {
	play(t, hasty, func(s *stage) {
		s.archiveTwoFiles()
		s.give(reader, replay)
		s.untilDisk(filesHost, sim.OpOpen, ".h5")
		s.archive().SetFaults(sim.DiskFaults{Misread: 0.4})
		for s.world.Stats().Faults["disk.misread"] == 0 {
			s.untilDisk(filesHost, sim.OpRead, "")
			if len(s.clients[reader].steps) == 0 {
				s.give(reader, replay)
			}
		}
		s.archive().SetFaults(sim.DiskFaults{})
		s.await(reader)
		for _, o := range s.history.Operations {
			s.expect(o.Op != Replay || o.finished(wire.State_COMPLETE), "want complete: %v", o)
		}
	})
}

func TestSimPlayerReadsARecordThatIsThenLost(t *testing.T) {
	var lost atomic.Bool
	_, usual := play(t, hasty, func(s *stage) {
		s.do(alice, appendOne, flush, appendOne)
		s.untilDisk(filesHost, sim.OpWrite, ".log")
		s.machine(grapherHost).process.Pause(time.Minute)
		s.expectComplete(fans, 2)
		read := s.contents(filesHost)["%manifest/1.log"]
		s.hit(faults.PowerCut, filesHost, 0)
		if s.contents(filesHost)["%manifest/1.log"] != read {
			lost.Store(true)
		}
		s.do(bob, appendOne, flush)
		s.sleep(sec)
		s.expectComplete(fans, 3)
	})
	if usual && !lost.Load() {
		t.Error("no power cut lost the record")
	}
}

func TestSimKeeperFreesAndDrainsWhileThePlayersManifestLags(t *testing.T) {
	stale := func(s *Shape, d dice) {
		hasty(s, d)
		s.NFS, s.Keeper.ShutdownTimeout = &sim.NFSOptions{IgnoreRevalidate: true}, 15*sec
	}
	total, usual := play(t, stale, func(s *stage) {
		keeper := s.keeperOf(s.do(alice, appendOne))
		s.expectComplete(fans, 1) // and the player's host has found no manifest
		s.hit(faults.Terminate, keeper, 0)
		s.sleep(2 * sec)
		s.expect(s.held(keeper) == 0, "the keeper should have freed all")
		// Only the positions in its WAL can tell the player that something is missing.
		s.do(reader, replay)
	})
	if usual && total.Probes["player cannot read the manifest up to a position"] == 0 {
		t.Error("no player's view lagged")
	}
}

// A replay had every overlapping file open, until the process had no descriptors left.
func TestSimReplayOfManyOverlappingFilesHasFewOpen(t *testing.T) {
	wide := func(s *Shape, d dice) {
		hasty(s, d)
		s.Grapher.FileBytes, s.Player.PageEvents, s.BatchBytes = settings.MiB, 7, 4096
	}
	play(t, wide, func(s *stage) {
		for range 40 {
			s.do(alice, Step{Op: Burst, Count: 3, Bytes: 300, Span: time.Hour}.dated(-24*time.Hour), flush)
		}
		s.give(reader, replay)
		most := 0
		s.until("the replay has ended", func() bool {
			most = max(most, s.archive().OpenFiles())
			return s.clients[reader].done()
		})
		s.expect(most >= 16 && most < 20, "%d files were open at once", most)
	})
}

// Readers who had paused kept every other replay out for as long as they lived.
func TestSimPausedReaderGivesWay(t *testing.T) {
	oneReplay := func(s *Shape, _ dice) {
		s.Players, s.Player.MemoryCap, s.Player.PageEvents, s.RetryFor = 1, settings.MiB, 1, 10*sec
	}
	play(t, oneReplay, func(s *stage) {
		s.do(alice, Step{Op: Burst, Count: 20})
		s.give(carol, Step{Op: Replay, Slow: 30 * sec})
		s.untilRead("client3", "a page", reply(wire.NextPage))
		s.expectComplete(fans, 20)
		o := s.await(carol)
		s.expect(o.Err == nil && o.State == wire.State_DEGRADED && len(o.Events) == 20, "want all, degraded: %v", o)
	})
}

func TestSimFollowerRidesOutRestarts(t *testing.T) {
	play(t, func(s *Shape, _ dice) { s.Keeper.VisibilityDelay, s.Keeper.SegmentBytes = 30*sec, 4*settings.KiB }, func(s *stage) {
		s.writeOnAllKeepers()
		follower := s.try(reader, Step{Op: Follow})
		for _, host := range slices.Concat(numbered("keeper", 3), []string{"visor1", "player1", grapherHost}) {
			s.sleep(sec)
			s.hit(oneOf(s.dice, faults.Crash, faults.PowerCut), host, 200*ms)
			s.writeOnAllKeepers()
		}
		s.until("the follower has all", func() bool { return len(follower.Events) == 21 })
	})
}
