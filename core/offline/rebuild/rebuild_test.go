package rebuild

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// history leaves files that are merged, unrecorded, of a destroyed story, and of a
// story's earlier life, and a story with none.
func (r *rig) history() {
	a := r.create("a")
	r.merge(a, r.publish(a, 1), r.publish(a, 2))
	r.write(a, 3)
	for _, story := range []string{"again", "gone"} {
		r.publish(r.create(story), 666)
		ok(r.Session.Destroy(scope(story), false))
	}
	r.publish(r.create("again"), 4)
	ok(r.Session.Create(scope("empty"), &wire.Retention{Bytes: 7}))
	r.keepInventory()
}

const afterHistory = "a[1 2 3] again[4] empty[]"

func (r *rig) rebuild() *Report { return must(Rebuild(r.Site, Options{})) }

func TestWhatIsLostDecidesWhatComesBack(t *testing.T) {
	for _, c := range []struct {
		catalog bool
		dirs    []string
		want    string
	}{
		{false, nil, afterHistory},
		{false, []string{manifest.Dir, archive.InventoryDir}, afterHistory},
		{true, nil, afterHistory},
		{true, []string{manifest.Dir}, afterHistory},
		{true, []string{manifest.Dir, archive.InventoryDir}, "a[1 2 3] again[4] gone[666]"},
	} {
		play(t, 1, func(r *rig) {
			r.history()
			if r.remove(c.dirs...); c.catalog {
				r.loseCatalog()
			}
			before := filesIn(r.direct.FS, ".")
			for range 2 {
				r.rebuild()
				r.wantReplays(c.want)
				r.wantFindings()
			}
			after := filesIn(r.direct.FS, ".")
			for name, data := range before {
				if after[name] != data && after[name+asideSuffix] != data {
					t.Errorf("%v: %s has not been kept", c, name)
				}
			}
			if got := r.inventory(); got.Clients < writer || got.Process <= r.draft().Process || r.create("new").Incarnation <= 5 {
				t.Errorf("%v: a counter would repeat a value: %v", c, got)
			}
			if kept := must(r.Session.Retention(scope("a"))); c.want == afterHistory && must(r.Session.Retention(scope("empty"))).Retention.GetBytes() != 7 || kept.Retention != nil {
				t.Errorf("%v: the retentions have changed", c)
			}
		})
	}
}

func TestAStaleInventoryYieldsToTheManifestAndTheFiles(t *testing.T) {
	play(t, 1, func(r *rig) {
		gone, old, expiring := r.create("gone"), r.create("again"), r.create("expiring")
		ok(r.Session.Create(&wire.Scope{Chronicle: "scrapped"}, &wire.Retention{Bytes: 1}))
		r.keepInventory()
		r.publish(gone, 666)
		r.recordDestroy(gone)
		r.record(manifest.Record{Op: manifest.OpDelete, Chronicle: new("scrapped"), WholeChronicle: true, UpToIncarnation: 3})
		r.write(old, 666)
		ok(r.Session.Destroy(scope("again"), false))
		r.write(r.create("again"), 1)
		expired := r.publish(expiring, 1)
		r.publish(expiring, 2, 3)
		r.record(manifest.Expiry(expiring, 3, 1))
		r.flip(expired.Path, 1)
		r.loseCatalog()
		if report := r.rebuild(); len(report.Left) != 2 || len(r.inventory().Chronicles) != 1 {
			t.Errorf("left are %q, and there is %v", report.Left, r.inventory())
		}
		r.wantReplays("again[1] expiring[3]")
	})
}

func TestAnOldCopyOfTheCatalogLearnsOfLaterStories(t *testing.T) {
	play(t, 1, func(r *rig) {
		r.publish(r.create("again"), 666)
		r.publish(manifest.Life{Chronicle: "c", Story: "again", Incarnation: 2}, 1)
		r.publish(manifest.Life{Chronicle: "c", Story: "later", Incarnation: 3}, 2)
		r.rebuild()
		r.wantReplays("again[1] later[2]")
		ok(r.Session.Destroy(&wire.Scope{Chronicle: "c"}, false))
		if root := must(wire.Unmarshal[wire.CatalogRoot](must(r.catalog.Direct().Get("root")).Value)); root.Stories != 0 {
			t.Errorf("the count of stories ends at %d", root.Stories)
		}
	})
}

func TestReplacedFilesStayReplacedUnlessTheyAreNeeded(t *testing.T) {
	play(t, 1, func(r *rig) {
		a := r.create("a")
		one, two := r.publish(a, 1), r.publish(a, 2)
		between := r.merge(a, one, two)
		all := r.merge(a, between, r.publish(a, 3))
		r.remove(between.Path)
		r.flip(two.Path, 2)
		if report := r.rebuild(); report.Files != 1 {
			t.Errorf("%d files are live", report.Files)
		}
		x := manifest.NewIndex(r.log.Cluster, 1)
		if must(archive.CatchUp(r.direct, x)); len(x.TakeRetired()) != 2 {
			t.Error("the curator would not remove the sound inputs")
		}
		r.remove(two.Path, all.Path)
		r.wantError(Rebuild(r.Site, Options{}))(all.Path + ": missing")
		must(Rebuild(r.Site, Options{AcceptLoss: true}))
		r.wantReplays("a[1 3]")
	})
}

func TestALossIsNamedAndStopsNothingUntilItIsAccepted(t *testing.T) {
	play(t, 1, func(r *rig) {
		a := r.create("a")
		var times []uint64
		for t := range uint64(2000) {
			times = append(times, 100+t)
		}
		flipped, cut, removed, swapped := r.publish(a, times...), r.publish(a, 1), r.publish(a, 2), r.publish(a, 3)
		r.flip(flipped.Path, 350)
		put(r.direct.FS, cut.Path, r.read(cut.Path)[:cut.Bytes-1])
		put(r.direct.FS, swapped.Path, r.read(removed.Path))
		r.remove(removed.Path)
		ok(r.disk.Symlink("c/linked"))
		r.wantFindings(flipped.Path+" damaged", cut.Path+" damaged", removed.Path+" missing", swapped.Path+" damaged", "c/linked unreadable")

		before := filesIn(r.direct.FS, ".")
		_, err := Rebuild(r.Site, Options{})
		if losses, _ := errors.AsType[LossError](err); len(losses) != 5 {
			t.Errorf("got %v", err)
		}
		if r.inventory().Epoch != nil || !maps.Equal(before, filesIn(r.direct.FS, ".")) {
			t.Error("the refusal has changed something")
		}
		report := must(Rebuild(r.Site, Options{AcceptLoss: true}))
		if got := r.replays(); report.Events < 1500 || strings.Contains(got, " 350 ") || !strings.Contains(got, " 340 ") || !strings.HasSuffix(got, " 2099]") {
			t.Errorf("all but the rest of one heap collection should be rescued: %q", report.Notes)
		}
	})
}

func TestAWALsEventsAreSalvagedForLivingStories(t *testing.T) {
	play(t, 1, func(r *rig) {
		r.publish(r.create("a"), 1)
		r.create("gone")
		wal := r.hold(9, "a", "gone")
		ok(r.Session.Destroy(scope("gone"), false))
		r.keepInventory()
		r.create("new")
		setAside := 0
		own := WAL{"own", wal.FS(), func() error { setAside++; return nil }}
		if report := must(Rebuild(r.Site, Options{WALs: []WAL{own}})); report.Salvaged != 0 || setAside != 0 {
			t.Error("a keeper of the living catalog sends its events itself")
		}
		r.loseCatalog()
		before := filesIn(wal.FS(), ".")
		report := must(Rebuild(r.Site, Options{WALs: []WAL{own}}))
		r.wantReplays("a[1 9] new[]")
		if setAside != 1 || len(report.Notes) != 1 || !maps.Equal(before, filesIn(wal.FS(), ".")) {
			t.Errorf("set aside %d times, with the notes %q", setAside, report.Notes)
		}
	})
}

func TestWitnessesKeepADestroyedStoryFromComingBack(t *testing.T) {
	for _, witness := range []string{"keeper", "archive"} {
		play(t, 1, func(r *rig) {
			r.write(r.create("a"), 1)
			gone := r.create("gone")
			r.write(gone, 2)
			ok(r.Session.Destroy(scope("gone"), false))
			var options Options
			if witness == "keeper" {
				options.WALs = []WAL{{Name: "keeper", Disk: r.hold(9, "a").FS()}}
			} else {
				memory := &wire.Memory{Drops: []*wire.Drop{{Scope: scope("gone"), UpToIncarnation: gone.Incarnation}}}
				ok(archive.WriteMark(r.direct, &wire.ArchiveMark{Cluster: r.inventory().Cluster, Memory: memory}, r.draft()))
			}
			r.loseCatalog()
			must(Rebuild(r.Site, options))
			r.wantReplays(map[string]string{"keeper": "a[1 9]", "archive": "a[1]"}[witness])
		})
	}
}

func TestAKeeperKnowsOfARetentionThatTheInventoryLacks(t *testing.T) {
	for _, inventoried := range []bool{false, true} {
		play(t, 1, func(r *rig) {
			r.publish(r.create("a"), 1)
			ok(r.Session.Retain(scope("a"), &wire.Retention{Bytes: 1}))
			r.keepInventory()
			ok(r.Session.Retain(scope("a"), &wire.Retention{Bytes: 1 << 30}))
			if inventoried {
				r.keepInventory()
			}
			wal := r.hold(9, "a")
			r.loseCatalog()
			must(Rebuild(r.Site, Options{WALs: []WAL{{Name: "keeper", Disk: wal.FS()}}}))
			if r.inventory().RetentionLost == inventoried {
				t.Errorf("inventoried: %v, and the catalog has {%v}", inventoried, r.inventory())
			}
			ok(r.Session.Retain(scope("a"), &wire.Retention{Bytes: 1 << 30}))
			if r.inventory().RetentionLost == inventoried {
				t.Error("one retention says nothing of the others")
			}
			ok(r.Session.TrustRetentions())
			if r.inventory().RetentionLost {
				t.Error("an operator's word should end the doubt")
			}
		})
	}
}

func TestAKeeperThatIsLeftOutIsALoss(t *testing.T) {
	for _, accept := range []bool{false, true} {
		play(t, 1, func(r *rig) {
			r.create("a")
			changes := r.inventory().Changes
			wal := r.hold(9, "a")
			if r.inventory().Changes == changes {
				t.Error("the curator would not write the new keeper down")
			}
			r.keepInventory()
			r.rebuild() // the next epoch's inventory must have it too
			r.loseCatalog()
			r.wantError(Rebuild(r.Site, Options{}))("no --keeper names it")
			if accept {
				if report := must(Rebuild(r.Site, Options{AcceptLoss: true})); len(report.Losses) != 1 {
					t.Errorf("the losses are %v", report.Losses)
				}
				r.wantReplays("a[]")
				return
			}
			interrupt := func() error { return errors.New("interrupted with the WAL set aside") }
			r.wantError(Rebuild(r.Site, Options{WALs: []WAL{{"own", wal.FS(), interrupt}}}))("interrupted")
			r.rebuild()
			r.wantReplays("a[9]")
		})
	}
}

func TestAForgottenKeeperLeavesTheInventory(t *testing.T) {
	play(t, 1, func(r *rig) {
		r.hold(9, "a")
		before := r.inventory()
		r.Env.Sleep(time.Minute)
		ok(r.Session.Retire(before.Keepers[0].Id, wire.RetireRequest_FORGET))
		if after := r.inventory(); len(after.Keepers) != 0 || after.Changes == before.Changes {
			t.Errorf("%v has become %v", before, after)
		}
	})
}

func TestADamagedWALIsALoss(t *testing.T) {
	play(t, 1, func(r *rig) {
		wal := r.hold(9, "a", "b")
		for name, data := range filesIn(wal.FS(), ".") {
			if at := strings.Index(data, "held"); at >= 0 {
				ok(wal.FlipBit(name, 8*int64(at)))
			}
		}
		r.publish(r.life("a"), 1)
		r.loseCatalog()
		r.wantError(Rebuild(r.Site, Options{WALs: []WAL{{Name: "w", Disk: wal.FS()}}}))("w: damaged")
	})
}

func TestTheWrongArchiveOrWALIsRefused(t *testing.T) {
	play(t, 1, func(r *rig) {
		r.wantError(Rebuild(r.Site, Options{}))("no file, manifest or inventory")
		a := r.create("a")
		r.wantError(Rebuild(r.Site, Options{}))("may not be mounted")
		r.publish(a, 1)
		r.wantError(Rebuild(r.Site, Options{WALs: []WAL{{Name: "w", Disk: sim.NewDisk(1).FS()}}}))("w has no WAL")
		r.loseCatalog()
		strange := r.hold(9, "a")
		r.wantError(Rebuild(r.Site, Options{}))("written under another catalog")
		r.loseCatalog()
		r.wantError(Rebuild(r.Site, Options{WALs: []WAL{{Name: "w", Disk: strange.FS()}}}))("never had this archive")
		put(r.direct.FS, manifest.Path("2"), string(manifest.Record{Op: manifest.OpOpen, Version: 3, Seq: 1}.Line()))
		r.wantError(Rebuild(r.Site, Options{}))("a newer release")
		if r.inventory().Epoch != nil {
			t.Error("an epoch was begun")
		}
	})
}

func TestARecordThatComesMeanwhileStopsARebuild(t *testing.T) {
	play(t, 1, func(r *rig) {
		a := r.create("a")
		r.publish(a, 1)
		r.wantError(Rebuild(r.Site, Options{Progress: func(step, _ string, done, _ int64) {
			if step == "salvaging" && done == 0 {
				r.log = manifest.Log{Name: "1-1", Cluster: r.log.Cluster}
				r.publish(a, 2)
			}
		}}))("stop every grapher")
		r.rebuild()
		r.wantReplays("a[1 2]")
	})
}

func TestAFoundingStopsTheClusterAndYieldsToTheNext(t *testing.T) {
	play(t, 1, func(r *rig) {
		first := must(r.Begin(wire.Founding_RESTORE, &wire.Inventory{}))
		r.wantError(nil, r.Session.Create(scope("a"), nil))("unfinished")
		r.wantError(Rebuild(r.Site, Options{}))("run 'tidemark restore' again")
		second := must(r.Begin(wire.Founding_RESTORE, &wire.Inventory{}))
		roll := &wire.Inventory{}
		for i := range uint64(3 * wire.MaxAdditions) { // each takes as many writes as one can
			roll.Stories = append(roll.Stories, &wire.Inventory_Story{Chronicle: fmt.Sprint(i), Incarnation: i + 1, Floor: 5})
		}
		r.wantError(nil, first.Finish(roll, nil))("has begun meanwhile")
		ok(second.Finish(roll, nil))
		if got := r.inventory(); len(got.Stories) != len(roll.Stories) || got.Incarnations != 90 || got.Stories[89].Floor != 5 {
			t.Errorf("got %v", got)
		}
		if _, err := r.Begin(wire.Founding_ADOPTION, nil); !errors.Is(err, errs.Exists) {
			t.Errorf("the catalog has stories: %v", err)
		}
	})
}

func TestALongBaseLogGetsACheckpoint(t *testing.T) {
	play(t, 1, func(r *rig) {
		var files []File
		for i := range uint64(checkpointRecords) {
			f := manifest.File{Path: fmt.Sprint("c/a/", i)}
			f.Span.Start, f.Span.End = i, i+1
			files = append(files, File{File: f})
		}
		roll := &wire.Inventory{Stories: []*wire.Inventory_Story{{Chronicle: "c", Name: "a", Incarnation: 1}}}
		ok(must(r.Begin(wire.Founding_RESTORE, nil)).Finish(roll, map[uint64][]File{1: files}))
		if live := archive.LoadIndex(r.direct, r.log.Cluster, 1).Live(); live != len(files) {
			t.Errorf("the checkpoint has %d files", live)
		}
	})
}

// failFrom fails every call to the disk from one on, until it is asked whether it has.
func (r *rig) failFrom(step int, takeEffect bool) (failed func() bool) {
	r.disk.FailIf(func(sim.Op, string) (error, bool) {
		if step--; step < 0 {
			return sim.ErrIO, takeEffect
		}
		return nil, false
	})
	return func() bool {
		r.disk.FailIf(nil)
		return step < 0
	}
}

// atEachStep fails the disk from each of a run's calls on, cuts its power, and runs again.
func atEachStep(t *testing.T, want string, prepare func(*rig) (run func() error)) {
	t.Helper()
	for step, failed := 0, true; failed && !t.Failed(); step++ {
		play(t, uint64(step), func(r *rig) {
			run := prepare(r)
			hasFailed := r.failFrom(step, step%2 == 0)
			err := run()
			failed = hasFailed()
			if r.disk.PowerCut(); err != nil {
				ok(run())
			}
			if got := r.replays(); got != want {
				t.Errorf("after a failure at step %d (%v): got %s, want %s", step, err, got, want)
			}
		})
	}
}

func TestARebuildIsCutShortAtEachStep(t *testing.T) {
	t.Run("with its catalog", func(t *testing.T) {
		atEachStep(t, afterHistory, func(r *rig) func() error {
			r.history()
			return func() error { _, err := Rebuild(r.Site, Options{}); return err }
		})
	})
	t.Run("without", func(t *testing.T) {
		atEachStep(t, "a[1 2 3 9] again[4] empty[] new[9]", func(r *rig) func() error {
			r.history()
			late := r.create("late") // only the log says that it has been destroyed
			r.publish(late, 666)
			r.recordDestroy(late)
			wals := []WAL{{Name: "own", Disk: r.hold(9, "a", "new").FS()}}
			wals[0].SetAside = func() error { wals = nil; return archive.MakeDirs(r.Archive, "%tmp") }
			r.loseCatalog()
			return func() error { _, err := Rebuild(r.Site, Options{WALs: slices.Clone(wals)}); return err }
		})
	})
}

// dying is a catalog whose commits fail from one on.
type dying struct {
	env.Catalog
	commits *int
}

func (d dying) Commit(guard string, revision int64, writes []env.Write) (bool, error) {
	if *d.commits--; *d.commits < 0 {
		return false, sim.ErrIO
	}
	return d.Catalog.Commit(guard, revision, writes)
}

func TestARebuildIsCutShortAtEachChangeToTheCatalog(t *testing.T) {
	for commits, failed := 0, true; failed; commits++ {
		play(t, 1, func(r *rig) {
			r.history()
			r.loseCatalog()
			r.inventory()
			r.commits = commits
			_, err := Rebuild(r.Site, Options{})
			if r.commits, failed = 1000, err != nil; failed {
				r.rebuild()
			} else if commits < 4 {
				t.Errorf("%d changes were enough", commits)
			}
			r.wantReplays(afterHistory)
		})
	}
}
