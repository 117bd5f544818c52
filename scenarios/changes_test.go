package scenarios

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/arrival"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// consume has the reader catch up, and returns how many events are new and how many of those it has had before.
func (s *stage) consume() (fresh, repeats int) {
	before := s.history.repeats
	s.give(reader, Step{Op: Consume})
	s.until("the reader has caught up", s.clients[reader].done)
	answers := s.clients[reader].consuming[Stories[fans].Chronicle].answers
	return len(answers[len(answers)-1].operations[0].Events), s.history.repeats - before
}

func (s *stage) expectChanges(want int) {
	fresh, repeats := s.consume()
	s.expect(fresh == want && repeats == 0, "the cursor should give %d events, and gives %d and %d repeats", want, fresh, repeats)
}

// The reader has a batch from its first keeper. That dies, and only then does the copy reach the second.
func TestSimACursorKnowsTheCopyOfABatchWhoseFirstKeeperHasDied(t *testing.T) {
	playSeeds(t, Seeds{1, 8}, func(s *Shape, d dice) { redundant(s, d); s.Keepers, s.TwoGroups = 3, false }, func(s *stage) {
		keepers := s.keepersOf(s.do(alice, appendOne))
		s.expectChanges(1)
		s.fault(faults.Fault{Kind: faults.Block, Host: clientHost(alice), Peer: keepers[1], For: 2 * sec})
		s.give(alice, appendOne)
		s.sleep(sec / 2)
		s.expectChanges(1)
		s.hit(faults.Crash, keepers[0], time.Minute)
		s.expect(s.await(alice).Err == nil, "the append should have gone to other keepers")
		s.do(alice, appendOne)
		s.expectChanges(1)
		s.expectProbe("keeper knows a batch for the copy of one that a cursor has had")
		s.sleep(time.Minute + 5*sec)
		s.expectChanges(0)
	})
}

func TestSimACursorWaitsForTheEventsOfAnAbsentKeeper(t *testing.T) {
	playSeeds(t, Seeds{1, 5}, func(s *Shape, _ dice) { s.useDefaultTimes(); s.Keepers, s.Visor.KeeperCopies = 2, 1 }, func(s *stage) {
		s.expectChanges(0)
		s.hit(faults.Crash, s.keeperOf(s.do(alice, appendOne)), time.Minute)
		s.do(alice, appendOne)
		s.expectChanges(1)
		s.sleep(time.Minute)
		s.expectChanges(1)
	})
}

// A keeper keeps only so many removals apart.
func TestSimDestroysOfOtherChroniclesAreNoLossToACursor(t *testing.T) {
	playSeeds(t, Seeds{1, 3}, func(s *Shape, _ dice) { s.useDefaultTimes(); s.Keepers, s.Visor.KeeperCopies = 1, 1 }, func(s *stage) {
		s.do(alice, appendOne)
		s.expectChanges(1)
		for i := range 30 {
			s.check(s.as(carol, func(c *session.Session) error {
				return errors.Join(appendTo(c, fmt.Sprint("c", i)), c.Destroy(&wire.Scope{Chronicle: fmt.Sprint("c", i)}, true))
			}))
		}
		s.expectChanges(0) // The check of losses then finds no cause for one.
	})
}

// Nothing is lost, so the keeper is not told. It numbers its next batches as it did those in the archive.
func TestSimACursorHasWhatAWALHadArchivedBeforeItWentBackWithTheCatalog(t *testing.T) {
	playSeeds(t, Seeds{1, 5}, func(s *Shape, _ dice) { s.Keepers, s.Visor.KeeperCopies, s.Keeper.VisibilityDelay = 1, 1, 0 }, func(s *stage) {
		s.do(alice, appendOne)
		s.fault(faults.Fault{Kind: faults.CatalogRecovered, For: 8 * sec, Count: withWALBits})
		s.do(alice, appendOne, appendOne, flush)
		s.sleep(20 * sec)
		s.expectChanges(3)
		s.do(alice, appendOne, appendOne, appendOne)
		fresh, _ := s.consume()
		s.expect(fresh == 3, "the cursor gives %d of 3 later events", fresh)
	})
}

func TestSimACursorWaitsOnceForManyLostFiles(t *testing.T) {
	const files = 4
	playSeeds(t, Seeds{1, 2}, func(s *Shape, _ dice) { s.Keeper.VisibilityDelay, s.Keeper.TailCapacity = 0, 1 }, func(s *stage) {
		for range files {
			s.do(alice, appendOne, flush)
		}
		s.sleep(10 * sec)
		for range files {
			s.loseFileOfEvents()
		}
		began := s.world.Now()
		s.consume()
		s.expect(s.count("player does without a file") > 2, "too few files are lost")
		s.expect(s.world.Now()-began < 2*s.Shape.Player.KeeperTimeout, "the answer has taken %v", s.world.Now()-began)
	})
}

// Each try gets as far as an empty page, which tells of a loss, and then to a file that is missing.
func TestSimACursorThatGetsNowhereGivesUp(t *testing.T) {
	playSeeds(t, Seeds{1, 3}, func(s *Shape, _ dice) {
		s.Keeper.VisibilityDelay, s.Keeper.TailCapacity, s.Player.PageEvents, s.Player.KeeperTimeout, s.RetryFor = 0, 1, 1, sec, 5*sec
	}, func(s *stage) {
		s.expectChanges(0)
		s.do(alice, appendOne.on(other), destroy.on(other), appendOne, flush)
		s.sleep(5 * sec)
		before := s.files(filesHost, ".h5")
		s.do(alice, appendOne, flush)
		s.sleep(15 * sec)
		disk := s.machine(filesHost).disk
		disk.FailIf(func(_ sim.Op, name string) (error, bool) {
			if strings.HasSuffix(name, ".h5") && !slices.Contains(before, name) {
				return fs.ErrNotExist, false
			}
			return nil, false
		})
		s.noteTrouble(filesHost, s.world.Now(), forGood)
		o := s.try(reader, Step{Op: Consume})
		s.expect(errors.Is(o.Err, errs.Unavailable), "the reader should have given up: %v", o)
		disk.FailIf(nil)
	})
}

// The player has a connection from before the power cut, which fails when it is next used.
func TestSimAFollowerDoesNotMissAKeeperThatHasLongBeenBack(t *testing.T) {
	playSeeds(t, Seeds{1, 3}, func(s *Shape, _ dice) { s.Keepers, s.Players, s.Visor.KeeperCopies = 1, 1, 1 }, func(s *stage) {
		s.do(alice, appendOne)
		s.expectChanges(1)
		s.sleep(sec)
		s.hit(faults.PowerCut, "keeper1", 0)
		s.sleep(20 * sec)
		s.give(bob, Step{Op: Follow})
		s.sleep(sec)
		s.expect(s.clients[bob].followers[0].State == wire.State_COMPLETE, "the keeper is missed: %v", s.clients[bob].followers[0])
	})
}

func TestSimACursorsLossOutlastsThePlayerThatToldOfIt(t *testing.T) {
	playSeeds(t, Seeds{1, 2}, func(s *Shape, _ dice) {
		s.Keeper.VisibilityDelay, s.Keeper.TailCapacity, s.Player.PageEvents, s.Players = 0, 1, 1, 1
	}, func(s *stage) {
		s.do(alice, appendOne, flush)
		s.sleep(10 * sec)
		s.loseFileOfEvents()
		s.do(alice, Step{Op: Burst, Count: 12, Bytes: 8})
		var end error
		s.check(s.as(reader, func(c *session.Session) error {
			changes := c.Changes(Step{}.query(Stories[:1]), arrival.Cursor{}, false)
			defer changes.Close()
			for batches := 0; end == nil; batches++ {
				if _, end = changes.Next(); batches == 2 {
					s.injector.Apply(faults.Schedule{{Kind: faults.Crash, Host: "player1"}})
				}
			}
			return nil
		}))
		s.expectProbe("client goes on in the middle of a cursor's answer")
		s.expect(errors.Is(end, errs.Partial), "a file is lost, and the reader ends with: %v", end)
	})
}

func (s *stage) loseFileOfEvents() {
	choice := slices.Index(s.files(filesHost, ""), s.files(filesHost, ".h5")[0])
	s.fault(faults.Fault{Kind: faults.LoseFile, Host: filesHost, Count: int64(choice)})
}

func TestSimAnAnswerIsNotWholeWhileOnlyAnAbsentKeeperKnowsWhatADestroyTook(t *testing.T) {
	playSeeds(t, Seeds{1, 2}, func(s *Shape, _ dice) { s.useDefaultTimes(); s.Visor.KeeperCopies, s.Player.KeeperTimeout = 1, sec }, func(s *stage) {
		s.expectChanges(0)
		s.hit(faults.Crash, s.keeperOf(s.do(alice, appendOne)), 20*sec)
		s.give(bob, destroy)
		s.sleep(sec)
		o := s.try(reader, Step{Op: Consume})
		s.expect(errors.Is(o.Err, errs.Partial), "the answer should be partial: %v", o)
	})
}

func TestSimACursorIsToldOfADestroyThatTakesWhatAForgottenKeeperOwes(t *testing.T) {
	playSeeds(t, Seeds{1, 2}, func(s *Shape, _ dice) { s.useDefaultTimes(); s.Visor.KeeperCopies, s.Player.KeeperTimeout = 1, sec }, func(s *stage) {
		s.expectChanges(0)
		keeper := s.keeperOf(s.do(alice, appendOne))
		s.hit(faults.Crash, keeper, time.Minute)
		s.sleep(10 * sec)
		s.check(s.as(bob, func(*session.Session) error { return s.clients[bob].forgetKeeper(s.keepersAt(keeper)[0].Id) }))
		s.consume()
		s.do(bob, destroy)
		o := s.try(reader, Step{Op: Consume})
		answers := s.clients[reader].consuming[Stories[fans].Chronicle].answers
		s.expect(len(answers[len(answers)-1].losses) > 0, "the answer should tell of a loss: %v", o)
	})
}
