package scenarios

import (
	"slices"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/health"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// befall begins a fault of a store's first disk, under the running store or with a reboot.
func (s *stage) befall(kind faults.Kind, host string, length time.Duration) {
	s.fault(faults.Fault{Kind: kind, Host: host, For: length, Count: oneOf[int64](s.dice, 0, rebootBit)})
}

func (s *stage) untilAlarm(kind health.Kind, words ...string) {
	s.eventually("status has the problem", func() bool { return s.hasProblem(kind, words...) })
}

func (s *stage) untilKeepersAreEmpty() {
	s.eventually("the keepers are empty", func() bool {
		return !slices.ContainsFunc(s.status(), func(m memberStatus) bool { return m.Status.GetHeldBytes() > 0 })
	})
}

// oneDiskEach takes the stores' second disks away, so that a fault of the first is one of the store.
func (s *stage) oneDiskEach() {
	for _, m := range s.shelves.stores {
		m.spare = nil
		s.hit(faults.Crash, m.host.Name(), 0)
	}
	s.sleep(2 * sec)
}

func TestSimNothingIsWrittenWhereAStoresDiskIsNotMounted(t *testing.T) {
	rarely(t, onStores(2, "2"), func(s *stage) {
		s.oneDiskEach()
		s.archiveOneByOne(2)
		for _, host := range numbered("store", 2) {
			s.befall(oneOf(s.dice, faults.StoreUnmounted, faults.StoreSwapped), host, time.Minute)
		}
		s.hit(faults.Crash, "visor1", 0)
		s.do(alice, appendOne)
		s.sleep(40 * sec)
		s.expectAlarm(health.Disk, "the catalog remembers disk", "mount that disk there")
		s.expect(len(s.problems(health.Disk)) == 2 && len(s.liveFiles(fans)) == 2, "both disks should be refused, and the event kept")
		s.untilNoProblem(health.Disk)
		s.do(alice, flush)
		s.untilKeepersAreEmpty()
		s.expectComplete(fans, 3)
	})
}

func TestSimADiskIsNewOnlyOnceAnOperatorSaysSo(t *testing.T) {
	rarely(t, onStores(2, "2"), func(s *stage) {
		s.oneDiskEach()
		s.archiveOneByOne(2)
		s.befall(oneOf(s.dice, faults.StoreEmptied, faults.StoreReplaced), "store1", 0)
		before := len(s.files("store1", ""))
		s.untilAlarm(health.Disk, "tidemark store replace")
		s.hit(faults.Crash, "store1", 0)
		s.sleep(time.Minute)
		s.expect(len(s.files("store1", "")) == before, "the disk has been written to: %q", s.files("store1", ""))
		s.replaceDisks()
		s.untilClassesAreMet()
	})
}

func TestSimStoresThatHaveEachOthersDisksUseNeither(t *testing.T) {
	rarely(t, onStores(2, "2"), func(s *stage) {
		s.oneDiskEach()
		s.archiveOneByOne(2)
		a, b := s.machine("store1").disk, s.machine("store2").disk
		swap := func() {
			ofA, ofB := a.Snapshot(), b.Snapshot()
			a.Restore(ofB)
			b.Restore(ofA)
		}
		swap()
		s.eventually("both say so", func() bool { return len(s.problems(health.Disk)) == 2 })
		s.expectAlarm(health.Disk, "it is disk", "the catalog remembers disk")
		swap()
		s.untilNoProblem(health.Disk)
		s.expectComplete(fans, 2)
	})
}

// The scrubber would find these losses too, but only after days.
func slowScrubber(s *Shape, d dice) {
	onStores(3, "2")(s, d)
	s.Store.ScrubInterval = 7 * 24 * time.Hour
}

func TestSimPiecesThatADiskHasLostStopCounting(t *testing.T) {
	play(t, slowScrubber, func(s *stage) {
		s.oneDiskEach()
		kind, wait := oneOf(s.dice, faults.StoreRollback, faults.StoreCutShort), oneOf(s.dice, 0, 20*sec)
		d := s.machine("store1").disk
		snapshot := d.Snapshot()
		for len(piecesOn(nil, d)) == 0 {
			s.do(alice, appendOne, flush)
		}
		s.sleep(wait)
		if kind == faults.StoreRollback {
			s.noteStoreDamage()
			d.Restore(snapshot)
		} else {
			s.fault(faults.Fault{Kind: kind, Host: "store1", Count: s.Int64N(1 << 20)})
		}
		s.expect(s.shelves.checkClasses(s.durableIndex(), nil) != nil, "an object should lack a piece")
		s.sleep(time.Minute)
		s.check(s.shelves.checkClasses(s.durableIndex(), nil))
	})
}

func TestSimADiskThatGoesBackBringsNothingDeletedBack(t *testing.T) {
	rarely(t, slowScrubber, func(s *stage) {
		s.oneDiskEach()
		s.archiveOneByOne(4)
		s.do(alice, appendOne.on(other), flush.on(other), appendOne.on(other), flush.on(other))
		s.befall(faults.StoreRollback, "store1", 5*time.Minute)
		s.do(bob, destroy.on(other))
		s.try(bob, compact)
		s.sleep(5*time.Minute - 20*sec)
		tombstones, _ := s.catalog.Direct().List("tombstone/", "", 100)
		s.expect(len(tombstones) == 0 && len(s.objects()) == 1, "the deletes should be over: %q", s.objects())
		if s.oneIn(2) {
			s.hit(faults.Crash, "visor1", 0)
		}
		s.until("the disk has its old pieces", func() bool { return s.storeDamage > 0 })
		s.expect(len(s.objects()) > 1, "the snapshot has no deleted object")
		s.eventually("only the merged file is left", func() bool { return len(s.objects()) == 1 })
	})
}

func TestSimAFileThatAllDisksLostBeforeThePlannersTermIsAProblem(t *testing.T) {
	rarely(t, func(s *Shape, d dice) {
		onStores(2, "2")(s, d)
		s.Grapher.CompactInterval = 5 * sec
	}, func(s *stage) {
		s.oneDiskEach()
		disks := []*sim.Disk{s.machine("store1").disk, s.machine("store2").disk}
		var early, late []*sim.DiskSnapshot
		restore := func(snapshots []*sim.DiskSnapshot) {
			s.hit(faults.Blackout, "visor1", 0)
			for i, d := range disks {
				d.Restore(snapshots[i])
			}
			s.sleep(sec)
		}
		early = append(early, disks[0].Snapshot(), disks[1].Snapshot())
		s.archiveOneByOne(1)
		s.untilKeepersAreEmpty()
		path := s.liveFiles(fans)[0].Path
		late = append(late, disks[0].Snapshot(), disks[1].Snapshot())
		s.archiveDamaged = true
		restore(early)
		s.untilAlarm(health.File, path, "no store has a piece")
		restore(late)
		s.archiveDamaged = false
		s.untilNoProblem(health.File)
		s.expectComplete(fans, 1)
	})
}

func TestSimADiskThatHangsIsRepairedAroundAndComesBack(t *testing.T) {
	rarely(t, onStores(2, "2"), func(s *stage) {
		m := s.machine("store2") // which has two disks, and without which no file is written
		s.archiveOneByOne(4)
		s.expect(len(piecesOn(m, m.disk)) > 0, "the disk should have pieces")
		s.fault(faults.Fault{Kind: faults.StoreHang, Host: "store2", For: 3 * time.Minute})
		s.do(alice, appendOne, flush)
		s.expectComplete(fans, 5)
		s.untilAlarm(health.Disk, "disk0", "has not answered", "see to the device")
		s.sleep(30 * sec)
		survey := s.survey()
		s.expect(survey.Undergoal == 0 && len(piecesOn(m, m.spare)) >= 5, "the other disk should have every piece: %v", survey)
		s.untilNoProblem(health.Disk)
		s.untilClassesAreMet()
	})
}

func TestSimAWritersCopiesMoveApartWhenAHostComesBack(t *testing.T) {
	rarely(t, func(s *Shape, _ dice) { s.PerHost, s.Visor.KeeperCopies = 2, 2 }, func(s *stage) {
		usesOtherHost := func() bool { return slices.Contains(s.keepersOf(s.do(alice, appendOne)), "keeper3") }
		s.expect(usesOtherHost(), "both copies are on one host")
		s.hit(faults.Crash, "keeper3", 20*sec)
		s.sleep(2 * wire.SessionTime)
		s.expect(!usesOtherHost(), "the keeper should be down")
		s.sleep(time.Minute + sec)
		s.expect(usesOtherHost(), "both copies are still on one host")
	})
}
