package scenarios

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/health"
	"github.com/tidemark-log/tidemark/core/offline/backup"
	"github.com/tidemark-log/tidemark/core/offline/inplace"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/stores/piece"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// onStores keeps the archive on so many stores, with a planner that starts at once.
func onStores(stores int, classes ...string) func(*Shape, dice) {
	return func(s *Shape, d dice) {
		onRequest(s, d)
		s.useStores(d, stores, oneOf(d, classes...))
		s.Visor.Planner.InitialDelay = 0
	}
}

// rarely has a costly script run under few seeds.
func rarely(t *testing.T, setUp func(*Shape, dice), script func(s *stage)) {
	t.Helper()
	playSeeds(t, Seeds{1, 6}, setUp, script)
}

func (s *stage) piecesOfFirstFile() []storedPiece {
	return s.shelves.piecesOf(s.liveFiles(fans)[0].Path, (*sim.Disk).FS)
}

// eventually is until for a condition that is costly to test.
func (s *stage) eventually(what string, done func() bool) {
	for deadline := s.world.Now() + restTime; !done(); s.sleep(sec) {
		s.expect(s.world.Now() < deadline, "waited in vain until %s", what)
	}
}

func (s *stage) untilClassesAreMet() {
	s.eventually("every object meets its class", func() bool { return s.shelves.checkClasses(s.durableIndex(), nil) == nil })
}

// wipe takes all of a store's disks. The checks count that as one loss, which a repair makes good.
func (s *stage) wipe(m *machine) {
	s.noteStoreDamage()
	m.PowerCut()
	for _, d := range m.disks() {
		s.shelves.noteLoss(piecesOn(m, d))
		d.Wipe()
	}
}

// replaceDisks has an operator give up the disks that are gone, until all are in use.
func (s *stage) replaceDisks() {
	s.sleep(wire.SessionTime) // for the stores to say so
	s.eventually("every disk is in use", func() bool { return s.as(reader, replaceDisks) == nil && len(s.problems(health.Disk)) == 0 })
}

func (s *stage) survey() (survey *wire.Survey) {
	s.check(s.as(reader, func(c *session.Session) (err error) {
		survey, err = c.Survey()
		return err
	}))
	return survey
}

func TestSimTwoStoresAreLostAgainAndAgain(t *testing.T) {
	rarely(t, onStores(8, "3", "@4+2"), func(s *stage) {
		s.archiveOneByOne(3)
		for range 4 {
			for _, p := range s.piecesOfFirstFile()[:2] {
				s.wipe(p.host)
			}
			s.expectComplete(fans, 3)
			s.replaceDisks()
			s.untilClassesAreMet()
			s.storeDamage = 0
		}
		s.expect(!s.archiveDamaged, "the losses were within the class")
	})
}

func TestSimAnOperatorEndsTheWaitForAStoreThatStoppedCleanly(t *testing.T) {
	rarely(t, onStores(4, "2"), func(s *stage) {
		s.archiveOneByOne(1)
		away := s.piecesOfFirstFile()[0].host
		s.hit(faults.Terminate, away.host.Name(), time.Hour)
		s.sleep(20 * sec)
		s.expect(len(s.piecesOfFirstFile()) == 2, "repair should wait for the store")
		_, number := roleOf(away.host.Name())
		s.check(s.as(reader, func(c *session.Session) error {
			return c.Tend(&wire.TendRequest{Store: s.storeID(number + 1), Step: wire.TendRequest_END_MAINTENANCE})
		}))
		s.sleep(20 * sec)
		s.expect(len(s.piecesOfFirstFile()) == 3, "another store should have a copy by now")
		away.doom()
	})
}

func TestSimALargeFileCrossesStripesAndChangesItsClass(t *testing.T) {
	playSeeds(t, Seeds{1, 2}, func(s *Shape, d dice) {
		onStores(10, "2", "@4+2")(s, d)
		s.Keeper, s.Grapher.MemoryCap, s.Grapher.FileBytes = settings.DefaultKeeper(), 256*settings.MiB, 32*settings.MiB
	}, func(s *stage) {
		s.compressNothing()
		s.do(alice, Step{Op: Burst, Count: 9, Bytes: piece.FrameBytes + 1001}, flush)
		s.expect(s.liveFiles(fans)[0].Bytes > 8*piece.FrameBytes, "the file should take several frames in any width: %v", s.liveFiles(fans))
		for _, next := range []string{"@8+1", "@4+1", "2"} {
			s.try(bob, Step{Op: SetClass, Class: next})
			s.untilClassesAreMet()
			s.hit(faults.Crash, s.piecesOfFirstFile()[s.IntN(2)].host.host.Name(), sec)
			s.hit(faults.PowerCut, "keeper1", 0)
			s.sleep(11 * sec) // for the keepers to free it
			s.expectComplete(fans, 9)
		}
	})
}

func TestSimAReaderRebuildsWhatADeadStoreHas(t *testing.T) {
	rarely(t, onStores(8, "@4+2"), func(s *stage) {
		s.archiveOneByOne(1)
		for _, p := range s.piecesOfFirstFile() {
			if p.Part.Index() < 2 {
				s.hit(oneOf(s.dice, faults.Crash, faults.PowerCut), p.host.host.Name(), 20*sec)
			}
		}
		s.expectComplete(fans, 1)
		s.expectProbe("reader rebuilds from parity")
	})
}

func TestSimAFileIsNotConfirmedWithoutItsRedundancy(t *testing.T) {
	rarely(t, onStores(3, "3"), func(s *stage) {
		s.hit(faults.Crash, "store2", 30*sec)
		keeper := s.keeperOf(s.do(alice, appendOne))
		s.sleep(25 * sec)
		s.expect(len(s.liveFiles(fans)) == 0 && s.held(keeper) > 0, "two copies are not three")
		s.expectComplete(fans, 1)
		s.do(alice, flush)
	})
}

func TestSimTheScrubberFindsDamageThatNobodyReads(t *testing.T) {
	rarely(t, onStores(6, "2", "@4+1"), func(s *stage) {
		s.archiveOneByOne(1)
		victim := oneOf(s.dice, s.piecesOfFirstFile()...)
		s.noteStoreDamage()
		s.check(victim.disk.FlipBit(victim.File(), s.Int64N(8*victim.Part.Bytes(victim.Size))))
		s.untilProbe("store finds a damaged piece")
		s.untilClassesAreMet()
	})
}

func TestSimAPassingFaultOfEveryDiskCostsNoPiece(t *testing.T) {
	rarely(t, onStores(3, "2"), func(s *stage) {
		s.archiveOneByOne(2)
		for _, m := range s.shelves.stores {
			s.fault(faults.Fault{Kind: oneOf(s.dice, faults.DiskEIO, faults.DiskMisread), Host: m.host.Name(), Rate: 1, For: 30 * sec})
		}
		s.try(reader, replay)
		s.sleep(35 * sec)
		s.expectComplete(fans, 2)
		s.expect(s.count("store finds a damaged piece") == 0, "no piece was damaged")
	})
}

func TestSimADiskThatKeepsFailingIsGivenUpAndComesBack(t *testing.T) {
	rarely(t, onStores(3, "2"), func(s *stage) {
		s.archiveOneByOne(4)
		s.fault(faults.Fault{Kind: faults.DiskEIO, Host: "store1", Rate: 1, For: 100 * sec})
		s.untilProbe("store gives up a disk")
		s.sleep(20 * sec)
		survey := s.survey()
		s.expect(survey.Undergoal == 0 && strings.Contains(survey.Stores[0].Problem, "out of use"), "the others should have made up for it: %v", survey)
	})
}

func TestSimThePlannerDiesInTheMiddleOfAConversion(t *testing.T) {
	rarely(t, func(s *Shape, d dice) { onStores(8, "3")(s, d); s.Visors = 2 }, func(s *stage) {
		s.archiveOneByOne(4)
		first := s.survey().Planner
		s.give(bob, Step{Op: SetClass, Class: "@4+2"})
		for range 1 + s.IntN(20) {
			s.untilRead("store", "a request for a piece", request(wire.ReadPiece))
		}
		host, _ := env.Addr(first.Address).Split()
		s.hit(oneOf(s.dice, faults.Crash, faults.Pause), host, 15*sec)
		s.expectComplete(fans, 4)
		s.untilClassesAreMet()
		s.expect(s.survey().Planner.Term > first.Term, "another term should have begun")
	})
}

func TestSimAStoreRefusesThePlannerOfAnEarlierTerm(t *testing.T) {
	rarely(t, func(s *Shape, d dice) { onStores(3, "2")(s, d); s.Visors = 2 }, func(s *stage) {
		s.archiveOneByOne(1)
		old := s.survey().Planner
		host, _ := env.Addr(old.Address).Split()
		s.hit(faults.Pause, host, 20*sec)
		s.sleep(19 * sec)
		watcher := s.world.OnSend
		s.world.OnSend = func(from, to *sim.Process, f env.Frame) {
			watcher(from, to, f)
			if r, ok := wire.Register.RequestIn(envelopeOf(f)); ok && r.Term == old.Term || request(wire.Attend)(envelopeOf(f)) && to.Name() == host {
				s.world.Fail(violation(checkScript, "%s turns to the planner of term %d", from.Name(), old.Term))
			}
		}
		s.hit(faults.Crash, "store1", 0) // and forgets every term that it has known
		s.sleep(10 * sec)
		s.expectProbe("visor stops leading")
	})
}

func TestSimNoByteOfAnObjectPassesThroughThePlanner(t *testing.T) {
	rarely(t, onStores(4, "2"), func(s *stage) {
		s.archiveOneByOne(1)
		data, moved := s.shelves.written[s.liveFiles(fans)[0].Path][:64], false
		watcher := s.world.OnRecv
		s.world.OnRecv = func(from, to *sim.Process, f env.Frame) {
			if watcher(from, to, f); bytes.Contains(f.Head, data) || bytes.Contains(f.Body, data) {
				moved = true
				if !strings.HasPrefix(from.Name(), "store") || !strings.HasPrefix(to.Name(), "store") || !reply(wire.ReadPiece)(envelopeOf(f)) {
					s.world.Fail(violation(checkScript, "the object goes from %s to %s other than by a read", from.Name(), to.Name()))
				}
			}
		}
		s.try(bob, Step{Op: SetClass, Class: "4"})
		s.untilClassesAreMet()
		s.world.OnRecv = watcher
		s.expect(moved, "no copy was made")
	})
}

func TestSimAStoreThatWasAwayBringsNothingDeletedBack(t *testing.T) {
	rarely(t, onStores(3, "2"), func(s *stage) {
		s.archiveOneByOne(4)
		s.do(alice, appendOne.on(other), flush.on(other))
		away := s.piecesOfFirstFile()[0].host.host.Name()
		s.hit(faults.Crash, away, 5*time.Minute)
		s.do(bob, destroy.on(other))
		s.try(bob, compact)
		tombstones := func() int {
			items, _ := s.catalog.Direct().List("tombstone/", "", 100)
			return len(items)
		}
		s.sleep(2 * time.Minute)
		s.hit(faults.Crash, "visor1", 0)
		s.sleep(3*time.Minute - 10*sec)
		s.expect(tombstones() > 0, "%s has yet to hear", away)
		s.eventually("the catalog is rid of them", func() bool { return tombstones() == 0 })
		s.expect(len(s.objects()) == 1, "only the merged file should be left: %q", s.objects())
	})
}

func TestSimTheCatalogKeepsOnlyTheEndOfTheManifest(t *testing.T) {
	rarely(t, func(s *Shape, d dice) {
		onStores(3, "2")(s, d)
		s.Players, s.Player.ScanInterval, s.Grapher.CompactInterval, s.Grapher.CheckpointRecords = 1, time.Hour, sec, 4
	}, func(s *stage) {
		s.do(alice, Step{Op: Create})
		s.expectComplete(fans, 0)
		for range 10 {
			s.archiveOneByOne(4)
		}
		s.sleep(3 * sec)
		records, _ := s.catalog.Direct().List("record/", "", 100)
		s.expect(len(records) < 20, "the catalog has %d records", len(records))
		s.expectComplete(fans, 40)
		s.expectProbe("player has fallen behind a trimmed log")
	})
}

func TestSimAStoreThatStopsCleanlyIsWaitedFor(t *testing.T) {
	rarely(t, onStores(4, "3"), func(s *stage) {
		s.archiveOneByOne(3)
		s.hit(faults.Terminate, s.piecesOfFirstFile()[0].host.host.Name(), time.Minute)
		s.sleep(50 * sec)
		survey := s.survey()
		s.expect(survey.Transferred == 0 && survey.Undergoal > 0 && survey.Pause != "", "nothing should have been repaired: %v", survey)
	})
}

func TestSimAMarkedStoreIsEmptied(t *testing.T) {
	rarely(t, onStores(6, "3", "@4+1"), func(s *stage) {
		s.archiveOneByOne(3)
		m := s.piecesOfFirstFile()[0].host
		_, i := roleOf(m.host.Name())
		s.try(bob, Step{Op: Mark, Store: i + 1, Force: true})
		s.eventually("it has no piece", func() bool {
			return !slices.ContainsFunc(m.disks(), func(d *sim.Disk) bool { return len(piecesOn(m, d)) > 0 })
		})
	})
}

func TestSimADiskThatMovesToAnotherStoreDoesNotCountTwice(t *testing.T) {
	rarely(t, onStores(3, "2"), func(s *stage) {
		s.archiveOneByOne(4)
		from, to := s.machine("store1"), s.machine("store3")
		s.sleep(s.Shape.Store.ScrubInterval / 4)
		from.main = nil
		s.hit(faults.Crash, "store1", 0)
		to.spare, s.shelves.stores = from.disk, s.shelves.stores[1:]
		s.hit(faults.Crash, "store3", 0)
		s.sleep(wire.SessionTime / 2)
		s.untilClassesAreMet()
		survey := s.survey()
		s.expect(len(survey.Stores) == 2, "the store that has lost all its disks should be gone: %v", survey)
	})
}

func TestSimAFullStoreIsPassedOverAndRelieved(t *testing.T) {
	rarely(t, onStores(3, "2"), func(s *stage) {
		s.archiveOneByOne(6)
		full := s.machine("store1")
		before := len(piecesOn(full, full.disk))
		s.fault(faults.Fault{Kind: faults.DiskFull, Host: "store1", Count: 1, For: 2 * time.Minute})
		s.archiveOneByOne(3)
		s.eventually("pieces have moved off it", func() bool { return len(piecesOn(full, full.disk)) < before })
	})
}

// A new planner learns an object's size from valid pieces only.
func TestSimAnObjectOfWhichOnlyADamagedPieceIsKnownIsDeleted(t *testing.T) {
	rarely(t, onStores(2, "2"), func(s *stage) {
		s.archiveOneByOne(1)
		pieces := s.piecesOfFirstFile()
		s.noteStoreDamage()
		s.hit(faults.Crash, pieces[1].host.host.Name(), 2*time.Minute)
		s.check(pieces[0].disk.FlipBit(pieces[0].File(), 8))
		s.untilProbe("store finds a damaged piece")
		s.hit(faults.Crash, "visor1", 0)
		s.sleep(15 * sec)
		s.do(alice, destroy)
	})
}

func TestSimAFileThatCannotBePlacedLeavesNothingInTheCatalog(t *testing.T) {
	rarely(t, onStores(3, "3"), func(s *stage) {
		s.hit(faults.Crash, "store2", time.Minute)
		s.sleep(2 * wire.SessionTime)
		s.do(alice, appendOne)
		s.sleep(30 * sec)
		s.expect(s.root().GetTombstones() == 0, "there are %d tombstones for files of which nothing was sent", s.root().GetTombstones())
	})
}

// Pages of a listing are joined if they have one shape, and a merge between two could hide events.
func TestSimAListingChangesItsShapeWithAMergeThatOnlyACheckpointTellsOf(t *testing.T) {
	rarely(t, func(s *Shape, d dice) {
		onStores(3, "2")(s, d)
		s.Players, s.Player.ScanInterval, s.Grapher.CompactInterval, s.Grapher.CheckpointRecords = 1, time.Hour, sec, 2
	}, func(s *stage) {
		list := func() (files *wire.FilesReply) {
			s.check(s.as(reader, func(c *session.Session) (err error) {
				files, err = c.Files(Stories[fans].Chronicle, Stories[fans].Story, nil)
				return err
			}))
			return files
		}
		s.archiveOneByOne(1)
		before := list()
		s.archiveOneByOne(1)
		s.try(bob, compact)
		for range 4 {
			s.do(alice, appendOne.on(other), flush.on(other), appendOne.on(other), flush.on(other))
			s.sleep(2 * sec)
		}
		after := list()
		s.expectProbe("player has fallen behind a trimmed log")
		s.expect(len(after.Files) == 1 && after.Shape != before.Shape, "%v has become %v", before, after)
	})
}

func TestSimAClassThatCannotBeMetStopsNoCheckpoint(t *testing.T) {
	rarely(t, func(s *Shape, d dice) {
		onStores(3, "2")(s, d)
		s.Grapher.CompactInterval, s.Grapher.CheckpointRecords = sec, 1
	}, func(s *stage) {
		s.try(bob, Step{Op: SetClass, Story: 2, Class: "5"})
		s.archiveOneByOne(2)
		s.sleep(3 * sec)
		contents, _ := s.view((*sim.Disk).FS).Contents()
		s.expect(len(contents.Checkpoints) > 0, "without checkpoints, the catalog would fill")
		s.try(bob, Step{Op: SetClass, Story: 2, Class: "2"})
	})
}

func TestSimAnExportOfStoresIsImportedOnce(t *testing.T) {
	rarely(t, onStores(8, "3", "@4+2"), func(s *stage) {
		s.archiveOneByOne(2)
		s.do(alice, appendOne, release)
		s.hit(faults.Crash, s.piecesOfFirstFile()[0].host.host.Name(), 20*sec)
		p := s.clients[bob].process
		disk := p.Mount(p.Host().NewDisk())
		s.check(s.as(bob, func(c *session.Session) error {
			return errOf(backup.Export(p, c, disk, nil, wire.Layout_CHRONOLOG, backup.Options{Patience: time.Minute}))
		}))
		s.do(alice, destroy)
		for _, want := range []inplace.Imported{{Stories: 1, Added: 3}, {Stories: 1, Present: 3}} {
			var got inplace.Imported
			s.check(s.as(bob, func(c *session.Session) error {
				export, err := inplace.Open(p, disk, inplace.Options{Warn: func(err error) { s.world.Fail(err) }})
				if err == nil {
					got, err = export.Import(c, nil, func(_, _ int64) {})
				}
				return err
			}))
			s.expect(got == want, "got %+v, want %+v", got, want)
		}
		// The history has neither that story's creation nor its events.
		s.check(s.as(bob, func(c *session.Session) error {
			return c.Destroy(&wire.Scope{Chronicle: Stories[fans].Chronicle}, true)
		}))
	})
}
