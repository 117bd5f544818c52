package scenarios

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// onRequest has the curator work only when a script asks, and remove files at once.
func onRequest(s *Shape, _ dice) {
	s.Grapher.CompactInterval, s.Grapher.RemovalGrace, s.Keeper.VisibilityDelay = time.Hour, 0, 0
}

// eager has it merge any two files within seconds.
func eager(s *Shape, d dice) {
	onRequest(s, d)
	s.Grapher.CompactInterval, s.Grapher.CompactFanIn = sec, 2
}

var compact = Step{Op: Compact}

// archiveOneByOne leaves so many files with an event each, and nothing in the keepers.
func (s *stage) archiveOneByOne(files int) {
	for range files {
		s.do(alice, appendOne, flush)
	}
	s.sleep(sec)
}

func (s *stage) liveFiles(story int) []manifest.File {
	return s.durableIndex().Files(lifeKey{Stories[story], s.incarnation(Stories[story])}.inManifest(), event.Always)
}

func (s *stage) expectFiles(count int) {
	files := s.files(filesHost, ".h5")
	s.expect(len(files) == count, "want %d files: %q", count, files)
}

func TestSimFilesAreMergedAndRemovedUnderAReplay(t *testing.T) {
	play(t, func(s *Shape, d dice) { onRequest(s, d); s.Player.PageEvents = 1 }, func(s *stage) {
		s.readNoFileAhead()
		s.archiveOneByOne(8)
		s.give(reader, Step{Op: Replay, Slow: sec})
		s.sleep(sec / 2)
		s.try(bob, compact)
		s.expectFiles(1)
		o := s.await(reader)
		s.expect(o.finished(wire.State_COMPLETE) && len(o.Events) == 8, "the merged file has the same events: %v", o)
		s.expectProbe("player turns to a merged file")
	})
}

func TestSimAReplayThatMustUseAFileWithLaterEventsIsDegraded(t *testing.T) {
	play(t, func(s *Shape, d dice) { onRequest(s, d); s.Player.PageEvents = 1 }, func(s *stage) {
		s.readNoFileAhead()
		s.archiveOneByOne(8)
		s.give(reader, Step{Op: Replay, Slow: sec})
		s.sleep(sec / 4)
		s.do(alice, appendOne, flush)
		s.try(bob, compact)
		o := s.await(reader)
		s.expect(o.Err == nil && o.State == wire.State_DEGRADED && len(o.Events) == 9, "want degraded: %v", o)
	})
}

func TestSimACompactionIsCutShortAtAnyStep(t *testing.T) {
	play(t, onRequest, func(s *stage) {
		s.archiveOneByOne(3)
		disk, calls := s.archive(), 1+s.IntN(60)
		disk.FailIf(func(op sim.Op, _ string) (error, bool) {
			calls--
			return nil, false
		})
		s.give(bob, compact)
		s.until("the step has come", func() bool { return calls <= 0 || s.clients[bob].done() })
		disk.FailIf(nil)
		s.hit(oneOf(s.dice, faults.Crash, faults.PowerCut), grapherHost, sec)
		s.hit(faults.PowerCut, filesHost, 0)
		s.expectComplete(fans, 3)
		s.await(bob)
		s.sleep(2 * sec)
		s.try(bob, compact)
		s.expect(len(s.liveFiles(fans)) == 1, "a second compaction should finish it: %v", s.liveFiles(fans))
		s.expectComplete(fans, 3)
	})
}

// The record can be read until the power is cut, and was never on the disk.
func TestSimInputsStayWhileTheirReplacementMayNotLast(t *testing.T) {
	play(t, eager, func(s *stage) {
		s.do(alice, appendOne, flush, appendOne, flush)
		failed := false
		s.archive().FailIf(func(op sim.Op, name string) (error, bool) {
			if op == sim.OpSync && strings.HasSuffix(name, ".log") && !failed {
				failed = true
				return sim.ErrIO, false
			}
			return nil, false
		})
		s.untilProbe("curator writes a file again whose record may not last")
		s.expectFiles(3)
		s.until("the inputs have gone", func() bool { return len(s.files(filesHost, ".h5")) == 1 })
		s.hit(faults.PowerCut, filesHost, 0)
		s.hit(faults.Crash, "player1", 0)
		s.expectComplete(fans, 2)
	})
}

func TestSimAFileThatNFSHidesIsRemovedInTheEnd(t *testing.T) {
	rarely(t, func(s *Shape, d dice) {
		eager(s, d)
		s.SecondGrapher, s.TwoGroups = true, true
		s.NFS = &sim.NFSOptions{AcDirMax: time.Minute, AcRegMax: 3 * sec, ForeignLookup: 1, IgnoreRevalidate: true}
	}, func(s *stage) {
		s.try(alice, Step{Op: Create})
		s.try(alice, Step{Op: Retain, Span: 2 * sec})
		s.sleep(70 * sec) // for the archive's own directories to show
		for range 3 {
			for _, c := range []int{alice, bob, carol} {
				s.do(c, appendOne, flush)
			}
		}
		s.until("all have gone", func() bool { return len(s.files(filesHost, ".h5")) == 0 })
	})
}

func TestSimADestroyOvertakesACompaction(t *testing.T) {
	play(t, onRequest, func(s *stage) {
		s.archiveOneByOne(2)
		s.give(bob, compact)
		s.untilDisk(filesHost, sim.OpCreate, ".tmp")
		s.hit(faults.DiskStall, filesHost, 3*sec)
		s.do(alice, destroy, release, appendOne, flush)
		s.await(bob)
		s.expectComplete(fans, 1)
		s.expectFiles(1)
	})
}

func TestSimAFloorHidesOldEventsRefusesOlderOnesAndFreesFiles(t *testing.T) {
	play(t, eager, func(s *stage) {
		old := func(age time.Duration) Step { return appendOne.dated(-age) }
		s.do(alice, old(50*time.Hour), flush, old(30*time.Hour), appendOne)
		s.try(bob, Step{Op: Retain, Span: 24 * time.Hour, Force: s.oneIn(2)})
		s.until("the floor has risen", func() bool { return s.floor(Stories[fans]) > 0 })
		s.expectComplete(fans, 1)
		s.try(bob, Step{Op: Retain, Force: true})
		s.try(bob, Step{Op: Retain}) // what has expired stays so
		s.fault(faults.Fault{Kind: faults.Blackout, For: sec})
		s.sleep(5 * sec)
		o := s.try(alice, old(25*time.Hour))
		s.expect(errors.Is(o.Err, errs.InvalidArgument) && !o.doubtful(), "want a refusal: %v", o)
		s.do(alice, old(23*time.Hour), flush)
		s.expectComplete(fans, 2)
		s.sleep(5 * sec)
		for _, f := range s.liveFiles(fans) {
			s.expect(f.Span.End > s.floor(Stories[fans]), "%s is still there", f.Path)
		}
	})
}

func TestSimOneClockThatLeapsExpiresNothing(t *testing.T) {
	play(t, func(s *Shape, d dice) { eager(s, d); s.Visors = 1 }, func(s *stage) {
		s.do(alice, appendOne, flush)
		s.try(bob, Step{Op: Retain, Span: 10 * time.Minute})
		s.fault(faults.Fault{Kind: faults.ClockStep, Host: oneOf(s.dice, grapherHost, "visor1"), Count: 3_600_000, For: 5 * sec})
		s.sleep(6 * sec)
		s.expectComplete(fans, 1)
	})
}

func TestSimAnExpiredFileMayVanishAndALiveOneMayNot(t *testing.T) {
	play(t, func(s *Shape, d dice) { eager(s, d); s.Grapher.RemovalGrace = time.Hour }, func(s *stage) {
		s.do(alice, Step{Op: Create})
		s.do(alice, appendOne.dated(-50*time.Hour), flush)
		expired := s.files(filesHost, ".h5")[0]
		s.try(bob, Step{Op: Retain, Span: 24 * time.Hour})
		s.until("the floor has risen", func() bool { return s.floor(Stories[fans]) > 0 })
		s.do(alice, appendOne, flush, release)
		s.sleep(10 * sec)
		s.archiveDamaged = true
		s.check(s.archive().FS().Remove(expired))
		s.expectComplete(fans, 1)
		s.check(s.archive().FS().Remove(s.liveFiles(fans)[0].Path))
		s.expectPartial(fans)
	})
}

func TestSimEventsExpireUnderAReplay(t *testing.T) {
	play(t, func(s *Shape, d dice) { onRequest(s, d); s.Player.PageEvents = 1 }, func(s *stage) {
		s.readNoFileAhead()
		for i := range 8 {
			s.do(alice, appendOne.dated(time.Duration(i-50)*time.Hour), flush)
		}
		s.sleep(sec)
		s.give(reader, Step{Op: Replay, Slow: sec})
		s.sleep(sec / 2)
		s.try(bob, Step{Op: Retain, Span: time.Hour})
		o := s.await(reader)
		s.expect(o.Err == nil && o.State == wire.State_PARTIAL && len(o.Events) < 8, "it has a hole, and must say so: %v", o)
		s.expectComplete(fans, 0)
	})
}

func TestSimAReplayEndsThoughEachCutOutlastsItsFloor(t *testing.T) {
	play(t, func(s *Shape, d dice) { eager(s, d); s.Keepers, s.Visor.KeeperCopies, s.LastKeeperAt = 1, 1, 0 }, func(s *stage) {
		s.do(alice, appendOne, flush)
		s.try(bob, Step{Op: Retain, Span: sec})
		s.until("the floor has risen", func() bool { return s.floor(Stories[fans]) > 0 })
		s.hit(faults.Pause, "keeper1", time.Minute) // each cut waits for it
		s.expectPartial(fans)
		s.expectProbe("player finds that a floor rose during the cut")
	})
}

func TestSimAPlayerStartsFromACheckpointOrWithout(t *testing.T) {
	play(t, func(s *Shape, d dice) { eager(s, d); s.Players, s.Grapher.CheckpointRecords = 1, 1 }, func(s *stage) {
		s.archiveOneByOne(3)
		s.sleep(5 * sec)
		checkpoints, damage := s.files(filesHost, ".checkpoint"), s.IntN(3)
		s.expect(len(checkpoints) == 2, "two are kept: %q", checkpoints)
		for _, c := range checkpoints[:damage] {
			s.machine(filesHost).flip(c, 0, len(contentOf(s.archive().FS(), c)), s.Int64())
		}
		s.hit(faults.Crash, "player1", 0)
		s.sleep(sec)
		s.expectComplete(fans, 3)
		s.expect(s.count("player begins from a checkpoint") == min(2-damage, 1), "%d checkpoints were damaged", damage)
	})
}

// TIDEMARK_SIM_DAYS=30 makes it a month, which takes minutes.
func TestSimAQuietStoryStaysInFewFiles(t *testing.T) {
	length := 4 * time.Hour
	if days, err := strconv.Atoi(os.Getenv("TIDEMARK_SIM_DAYS")); err == nil {
		length = time.Duration(days) * 24 * time.Hour
	}
	s := &stage{cluster: newCluster(Case{Version: caseVersion, Seed: 1, Clients: make([][]Step, 1), Shape: Shape{
		Visors: 1, Keepers: 2, Players: 1, RetryFor: time.Minute,
		Visor: settings.Visor{KeeperCopies: 2, ClientLease: 10 * sec}, Keeper: settings.DefaultKeeper(), Grapher: settings.DefaultGrapher(), Player: settings.DefaultPlayer(),
	}}, nil)}
	defer s.world.Close()
	s.injector.Apply(nil)
	events, most := int(length/(30*sec)), 0
	err := s.perform(func(s *stage) {
		for i := range events {
			s.do(alice, appendOne)
			s.history.Operations = nil // they are counted below, and porcupine is not for so many
			// A keeper that is cut off for a while sends its copies late, and they make files of their own.
			if i%100 == 50 {
				s.fault(faults.Fault{Kind: faults.Block, Host: "keeper2", Peer: grapherHost, For: 5 * time.Minute})
			}
			s.sleep(30 * sec)
			most = max(most, len(s.files(filesHost, ".h5")))
		}
		s.sleep(20 * time.Minute)
		files, rows, distinct := s.files(filesHost, ".h5"), 0, map[string]bool{}
		for _, f := range s.liveFiles(fans) {
			held, whole := s.recall.eventsOf(archive.Directory{FS: s.archive().FS()}, f)
			s.expect(whole, "%s cannot be read", f.Path)
			for _, e := range held {
				distinct[e] = true
			}
			rows, files = rows+int(f.Events), slices.DeleteFunc(files, func(each string) bool { return each == f.Path })
		}
		status := s.machine(grapherHost).role.(interface{ Status() *wire.Status }).Status()
		t.Logf("%v: %d events written in %d files are in %d; there were never more than %d", length, events, status.Files, len(s.liveFiles(fans)), most)
		s.expect(status.Files > uint64(events), "no copy came late enough for a file of its own")
		s.expect(len(s.liveFiles(fans)) <= 100 && len(files) == 0, "there are %d live files, and besides them %q", len(s.liveFiles(fans)), files)
		s.expect(rows == events && len(distinct) == events, "%d events are in %d rows, of which %d differ", events, rows, len(distinct))
		// The audit's history must not have events without appends.
		s.check(s.as(alice, func(c *session.Session) error {
			return c.Destroy(&wire.Scope{Chronicle: Stories[fans].Chronicle}, true)
		}))
	})
	if err != nil {
		t.Fatal(err)
	}
}
