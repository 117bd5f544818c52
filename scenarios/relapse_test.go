package scenarios

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/offline/rebuild"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// catalogMoment is a snapshot, and the tick at which it was taken.
type catalogMoment struct {
	*sim.CatalogSnapshot
	tick int64
}

func (s *stage) snapshotCatalog() catalogMoment {
	return catalogMoment{s.catalog.Snapshot(), s.history.tick()}
}

// goBack restarts only the visors.
func (s *stage) goBack(kind faults.Kind, to catalogMoment) {
	const onlyVisors = 1 + 4*1
	s.rollBack(faults.Fault{Kind: kind, Count: onlyVisors}, to.CatalogSnapshot, to.tick)
}

func (s *stage) untilMended() {
	s.until("an inquiry opens", func() bool { return s.root().GetInquiry().GetOpen() })
	s.until("the inquiry ends", func() bool { return !s.root().GetInquiry().GetOpen() })
	s.sleep(sec)
}

// unarchived leaves the keepers with the only copies.
func unarchived(s *Shape, _ dice) {
	s.Keeper.Window, s.Keeper.Acceptance, s.Keeper.ChunkBytes, s.Keeper.ShutdownTimeout = 20*sec, 60*sec, 1<<20, 15*sec
	s.Keeper.SegmentBytes = 32 << 10
}

func TestSimACatalogThatGoesBackGetsItsStoriesSeatsAndDestroysAgain(t *testing.T) {
	play(t, unarchived, func(s *stage) {
		s.do(alice, appendOne.on(other), release.on(other))
		before := s.snapshotCatalog()
		s.writeOnAllKeepers()
		s.do(alice, destroy.on(other))
		s.goBack(oneOf(s.dice, faults.CatalogRecovered, faults.CatalogRollback), before)
		s.untilMended()
		s.expectComplete(fans, 3)
		s.expect(errors.Is(s.try(reader, replay.on(other)).Err, errs.NotExist), "the destroyed story is back")
		s.sleep(s.Shape.Visor.ClientLease) // for the writers to renew their holds, which must not change their seals
		s.writeOnAllKeepers()
		s.expectComplete(fans, 6)
	})
}

func TestSimACatalogThatGoesBackIntoAnInquiryTakesNoLaterSeal(t *testing.T) {
	play(t, unarchived, func(s *stage) {
		s.do(alice, Step{Op: Create})
		s.goBack(faults.CatalogRecovered, s.snapshotCatalog())
		inTheMiddle := s.snapshotCatalog()
		s.untilMended()
		s.do(alice, Step{Op: Acquire})
		s.goBack(faults.CatalogRollback, inTheMiddle)
		s.untilMended()
		s.do(alice, appendOne)
		s.expectComplete(fans, 1)
	})
}

func TestSimAnInquiryWaitsForAKeeperThatTheCatalogNeverHad(t *testing.T) {
	late := func(s *Shape, d dice) { unarchived(s, d); s.LastKeeperAt = 2 * sec }
	play(t, late, func(s *stage) {
		before := s.snapshotCatalog()
		s.sleep(3 * sec)
		s.writeOnAllKeepers()
		s.hit(faults.Crash, "keeper3", 20*sec)
		s.goBack(faults.CatalogRecovered, before)
		s.sleep(10 * sec)
		s.expect(len(s.root().Inquiry.Awaited) == 1, "it should wait for the keeper that is down: %v", s.root().Inquiry)
		s.untilMended()
		s.expectComplete(fans, 3)
	})
}

func TestSimAVisorMakesNoChangeUntilAWitnessHasVouched(t *testing.T) {
	play(t, func(s *Shape, _ dice) { s.Players, s.RetryFor = 1, 10*sec }, func(s *stage) {
		before := s.snapshotCatalog()
		s.do(alice, appendOne, release)
		for _, host := range []string{"keeper1", "keeper2", "keeper3", grapherHost, "player1"} {
			s.hit(faults.Crash, host, 30*sec)
		}
		s.goBack(faults.CatalogRollback, before)
		s.expect(errors.Is(s.try(bob, Step{Op: Create}).Err, errs.Busy), "the forgotten story has been made again")
		s.untilMended()
		s.expectComplete(fans, 1)
	})
}

func TestSimARetentionThatWasLengthenedOutlivesTheCatalogsLastChanges(t *testing.T) {
	play(t, nil, func(s *stage) {
		s.do(alice, appendOne, flush)
		s.give(alice, Step{Op: Retain, Span: 40 * sec})
		s.await(alice)
		before := s.snapshotCatalog()
		s.give(alice, Step{Op: Retain})
		s.await(alice)
		s.hit(faults.Crash, grapherHost, sec)
		s.goBack(faults.CatalogRecovered, before)
		s.untilMended()
		s.sleep(3 * 60 * sec)
		s.expectComplete(fans, 1)
	})
}

func TestSimABackupWaitsForAnInquiry(t *testing.T) {
	play(t, func(s *Shape, _ dice) { s.RetryFor = 5 * sec }, func(s *stage) {
		s.hit(faults.Crash, "keeper1", 20*sec)
		s.goBack(faults.CatalogRecovered, s.snapshotCatalog())
		err := s.as(reader, func(c *session.Session) error { _, err := c.Inventory(); return err })
		s.expect(errors.Is(err, errs.Busy), "the inventory may lack stories, and was given out: %v", err)
	})
}

func TestSimAnEarlierWALIsAHoleUnlessTheKeeperStoppedCleanly(t *testing.T) {
	play(t, func(s *Shape, d dice) { unarchived(s, d); s.Keepers = 1 }, func(s *stage) {
		m := s.machine("keeper1")
		earlier := m.disk.Snapshot()
		s.do(alice, appendOne)
		s.hit(faults.Terminate, "keeper1", 20*sec)
		s.until("the keeper has stopped", func() bool { return m.process == nil })
		s.expectComplete(fans, 1)
		m.disk.Restore(earlier)
		s.untilProbe("keeper has lost only what the archive has")
		s.sleep(sec)
		s.expectComplete(fans, 1)

		earlier = m.disk.Snapshot()
		s.do(alice, appendOne)
		s.sleep(3 * sec) // for the catalog to hear of it
		m.loseFromWAL(func() { m.disk.Restore(earlier) })
		s.sleep(sec)
		s.expectPartial(fans)
		s.expectProbe("keeper declares a hole")
	})
}

func TestSimTheArchiveNoticesAWALThatWentBackWithTheCatalog(t *testing.T) {
	play(t, func(s *Shape, d dice) { unarchived(s, d); s.Keepers = 1 }, func(s *stage) {
		m := s.machine("keeper1")
		s.do(alice, appendOne)
		s.sleep(3 * sec)
		wal, catalog := m.disk.Snapshot(), s.snapshotCatalog()
		s.do(alice, appendOne)
		s.sleep(4 * sec) // for the archive to hear of it
		s.restart("grapher", "player")
		m.loseFromWAL(func() { m.disk.Restore(wal) })
		s.goBack(faults.CatalogRollback, catalog)
		s.untilMended()
		s.expectPartial(fans)
	})
}

func TestSimStoresFollowAPlannerWhoseTermHasGoneBack(t *testing.T) {
	rarely(t, func(s *Shape, d dice) { s.useStores(d, 3, "2"); s.Visors = 1 }, func(s *stage) {
		s.do(alice, appendOne, flush)
		before := s.snapshotCatalog()
		for range 3 {
			s.hit(faults.Crash, "visor1", 0)
			s.sleep(3 * wire.SessionTime)
		}
		s.goBack(faults.CatalogRecovered, before)
		s.untilMended()
		s.do(alice, appendOne, flush)
		s.expectComplete(fans, 2)
	})
}

func TestSimARebuildTakesNoStrayFileForAWholeArchive(t *testing.T) {
	play(t, func(s *Shape, d dice) { onRequest(s, d); s.SecondGrapher = false }, func(s *stage) {
		s.archiveOneByOne(3)
		s.machine(grapherHost).main = nil
		s.hit(faults.Crash, grapherHost, 0)
		s.archiveDamaged = true
		disk, stray := s.archive().FS(), s.files(filesHost, ".h5")[0]
		for _, file := range s.files(filesHost, "") {
			if file != stray {
				s.check(disk.Remove(file))
			}
		}
		s.sleep(wire.SessionTime)
		_, refused := errors.AsType[rebuild.LossError](s.rebuild())
		s.expect(refused, "two of three files are gone, and the rebuild has not said so")
	})
}

func TestSimAGrapherOfANewCatalogLeavesAnUnusedArchiveAlone(t *testing.T) {
	play(t, nil, func(s *stage) {
		s.sleep(2 * sec)
		before := s.contents(filesHost)
		const restartingAll = 0
		s.fault(faults.Fault{Kind: faults.CatalogEmptied, For: 10 * sec, Count: restartingAll})
		s.sleep(9 * sec)
		for path, content := range s.contents(filesHost) {
			s.expect(content == before[path] || !strings.HasSuffix(path, ".json"), "%s has changed", path)
		}
	})
}

func TestSimALostRetentionIsNoticedAfterAnEarlierRollback(t *testing.T) {
	play(t, nil, func(s *stage) {
		s.do(alice, appendOne, flush)
		before := s.snapshotCatalog()
		for range 30 { // so that the lost history has the higher serials
			s.try(alice, Step{Op: Retain, Span: time.Hour})
		}
		s.goBack(faults.CatalogRecovered, before)
		s.untilMended()
		s.expect(!s.root().RetentionLost, "the inventory had the retention")

		before = s.snapshotCatalog()
		s.hit(faults.Crash, grapherHost, 10*sec)
		s.hit(faults.Crash, standbyHost, 10*sec)
		s.try(alice, Step{Op: Retain})
		s.goBack(faults.CatalogRecovered, before)
		s.untilMended()
		s.expect(s.root().RetentionLost, "nothing knows the last retention, and events go on expiring")
	})
}
