package rebuild

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/stores"
	"github.com/tidemark-log/tidemark/core/stores/store"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// farm is a rig whose archive is in stores, with a crew at work on it.
type farm struct {
	*crew
	shelves []*shelf
}

// shelf is a store's host, with its one disk.
type shelf struct {
	host    *sim.Host
	disk    *sim.Disk
	process *sim.Process
	refusal error
}

func playStores(t *testing.T, count int, class string, test func(*farm)) {
	t.Helper()
	play(t, 1, func(r *rig) {
		f := &farm{crew: &crew{rig: r}}
		r.curation.RemovalGrace, r.curation.CompactFanIn = 0, 1000 // so it merges only on request
		ok(r.Session.SetClass(&wire.Class{Expression: class}))
		for range count {
			f.addShelf()
		}
		f.start(f.shelves...)
		f.crew = f.rehire()
		test(f)
	})
}

func (f *farm) addShelf() *shelf {
	host := f.newHost("store")
	f.shelves = append(f.shelves, &shelf{host: host, disk: host.NewDisk()})
	return f.shelves[len(f.shelves)-1]
}

func (f *farm) start(shelves ...*shelf) {
	for _, s := range shelves {
		s.process = s.host.Start("store", func(p *sim.Process) {
			files := p.Mount(s.disk)
			disk := store.Disk{Path: "disk", Open: func() (env.FS, error) { return files, nil }}
			_, s.refusal = store.Start(p, settings.DefaultStore(), []store.Disk{disk}, f.visors)
		})
	}
	f.Env.Sleep(10 * time.Second)
}

func (f *farm) stop(shelves ...*shelf) {
	for _, s := range shelves {
		s.process.Crash()
	}
	f.Env.Sleep(10 * time.Second)
}

func (f *farm) rehire() *crew {
	f.site()
	return f.hire()
}

// site is that of a command which has just been started.
func (f *farm) site() Site {
	f.Archive = stores.NewTree(f.Env, f.visors)
	return f.Site
}

// collapse ends every process, and leaves a visor with a new catalog.
func (f *farm) collapse() {
	f.dismiss(f.grapher, f.keeper)
	f.stop(f.shelves...)
	f.loseCatalog()
}

func (f *farm) run(acceptLoss bool) (*Report, error) {
	return Rebuild(f.site(), Options{WALs: f.wals(), AcceptLoss: acceptLoss})
}

// pieces returns the files on all the disks whose names have the text.
func (f *farm) pieces(text string) (pieces []string) {
	for _, s := range f.shelves {
		for _, name := range slices.Sorted(maps.Keys(filesIn(s.disk.FS(), "."))) {
			if strings.Contains(name, text) {
				pieces = append(pieces, name)
			}
		}
	}
	return pieces
}

// spoil removes those files from the first so many disks that have any, while their stores are down.
func (f *farm) spoil(text string, disks int) {
	for _, s := range f.shelves {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(filesIn(s.disk.FS(), "."))), func(name string) bool { return !strings.Contains(name, text) })
		if len(names) > 0 && disks > 0 {
			disks--
			for _, name := range names {
				ok(archive.Directory{FS: s.disk.FS()}.Remove(path.Dir(name), path.Base(name)))
			}
		}
	}
}

func (f *farm) compact() {
	for job := f.Session.Compact(nil); !must(job.Next()).Done; {
	}
	f.Env.Sleep(time.Minute)
}

// wantStories holds each story, with the times of its events, to a text. Verify must find nothing.
func (f *farm) wantStories(want string) {
	f.t.Helper()
	inventory, tree := f.inventory(), f.site().Archive
	var stories []string
	f.Env.Offload(func() {
		x := archive.LoadIndex(tree, inventory.Cluster, inventory.Epoch.GetNumber())
		must(archive.CatchUp(tree, x))
		stories = storiesIn(tree, x, inventory)
	})
	if got := strings.Join(stories, " "); got != want {
		f.t.Errorf("got  %s\nwant %s", got, want)
	}
	if found := must(VerifyStores(f.site(), time.Second, nil)).Findings; len(found) > 0 {
		f.t.Errorf("verify finds\n%v", LossError(found))
	}
}

func TestARebuildWaitsForStoresThatMayHaveAFileAlone(t *testing.T) {
	playStores(t, 4, "2", func(f *farm) {
		ok(f.Session.SetClass(&wire.Class{Chronicle: new("safe"), Expression: "3"})) // and so is the inventory
		f.archive("a", 1)
		f.collapse()
		f.start(f.shelves[:2]...)
		f.wantError(f.run(false))("the store at " + f.shelves[2].host.Name() + ": missing")
		f.start(f.shelves[2])
		if report := must(f.run(false)); len(report.Notes) != 1 {
			t.Errorf("one store is absent, and the notes are %q", report.Notes)
		}
		f.start(f.shelves[3])
		f.wantStories("a[1]")
	})
}

func TestAVisorWithoutItsMountDoesTheStoresNoHarm(t *testing.T) {
	playStores(t, 3, "3", func(f *farm) {
		f.archive("a", 1)
		own, before := *f.rig, f.pieces(".copy")
		f.collapse()
		f.start(f.shelves...)
		f.Env.Sleep(time.Hour)
		f.wantError(nil, f.Session.Create(scope("b"), nil))("start the visors on their own data")
		if after := f.pieces(".copy"); !slices.Equal(before, after) {
			t.Errorf("%q have become %q", before, after)
		}
		f.stop(f.shelves...)
		*f.rig = own
		f.start(f.shelves...)
		f.wantStories("a[1]")
	})
}

func TestTheCatalogIsLostTwiceWithANewStoreBetween(t *testing.T) {
	playStores(t, 3, "2", func(f *farm) {
		f.archive("a", 1)
		f.collapse()
		f.start(f.addShelf())
		f.start(f.shelves[:3]...)
		must(f.run(false))
		f.crew = f.rehire()
		f.archive("b", 2)
		f.collapse()
		f.start(f.shelves[1:]...)
		must(f.run(false))
		f.start(f.shelves[0])
		f.wantStories("a[1] b[2]")
		f.Env.Sleep(time.Hour)
		if f.shelves[0].refusal != nil || len(f.pieces(".h5")) != 4 {
			t.Errorf("the late store says %v, and there are %q", f.shelves[0].refusal, f.pieces(".h5"))
		}
	})
}

func TestTheDisksOfAnotherArchiveAreRefused(t *testing.T) {
	playStores(t, 1, "1", func(f *farm) {
		f.archive("a", 1)
		f.collapse()
		ok(f.Session.SetClass(&wire.Class{Expression: "1"}))
		f.start(f.addShelf())
		f.crew = f.rehire()
		f.archive("a", 2)
		if f.start(f.shelves[0]); f.shelves[0].refusal == nil {
			t.Error("a catalog with a story has taken another's disk")
		}
		f.collapse()
		f.start(f.shelves...)
		f.wantError(f.run(true))("never had one archive")
		f.collapse()
		f.start(f.shelves[1])
		must(f.run(false))
		f.wantStories("a[2]")
	})
}

func TestADestroyOutlastsTheCatalogOnAStoreThatMissedIt(t *testing.T) {
	playStores(t, 4, "3", func(f *farm) {
		f.archive("a", 1)
		f.archive("gone", 666)
		f.stop(f.shelves[slices.IndexFunc(f.shelves, func(s *shelf) bool { return len(filesIn(s.disk.FS(), "c/gone")) > 0 })])
		ok(f.Session.Destroy(scope("gone"), true))
		f.collapse()
		if len(f.pieces("c/gone")) != 1 {
			t.Errorf("one copy should be left: %q", f.pieces("c/gone"))
		}
		f.start(f.shelves...)
		must(f.run(false))
		f.wantStories("a[1]")
		f.crew = f.rehire()
		f.Env.Sleep(time.Hour)
		if left := f.pieces("c/gone"); len(left) > 0 || len(f.pieces(".inventory")) != 3 {
			t.Errorf("left are %q and %q", left, f.pieces(".inventory"))
		}
	})
}

func TestWhatALateStoreHasOfDestroyedStoriesCanBeDeleted(t *testing.T) {
	for _, class := range []string{"2", "@4+1"} {
		playStores(t, 7, class, func(f *farm) {
			f.archive("a", 1)
			f.archive("gone", 666)
			i := slices.IndexFunc(f.shelves, func(s *shelf) bool { return len(filesIn(s.disk.FS(), "c/gone")) > 0 })
			f.stop(f.shelves[i])
			ok(f.Session.Destroy(scope("gone"), true))
			f.collapse()
			f.start(slices.Delete(slices.Clone(f.shelves), i, i+1)...)
			must(f.run(false))
			f.start(f.shelves[i])
			f.wantStories("a[1]")
			if len(f.pieces("c/gone")) != 1 {
				t.Errorf("%s: one piece should be back: %q", class, f.pieces("c/gone"))
			}
			if class == "2" {
				f.create("gone")
				ok(f.Session.Destroy(scope("gone"), true))
			} else {
				must(Rebuild(f.site(), Options{}))
			}
			if f.Env.Sleep(time.Minute); len(f.pieces("c/gone")) > 0 {
				t.Errorf("%s: %q are left", class, f.pieces("c/gone"))
			}
		})
	}
}

func TestFilesMergedSinceTheCheckpointAreNotMissed(t *testing.T) {
	playStores(t, 2, "2", func(f *farm) {
		f.archive("a", 1)
		f.archive("a", 2)
		f.archive("b", 3)
		f.dismiss(f.grapher)
		must(f.run(false)) // which writes one
		f.startGrapher()
		f.Env.Sleep(time.Minute)
		f.compact()
		if len(f.pieces("c/a/")) != 2 {
			t.Errorf("only the merged file should be there: %q", f.pieces("c/a/"))
		}
		f.collapse()
		whole := f.shelves[0].disk.Snapshot()
		f.spoil("c/b/", 2)
		f.start(f.shelves...)
		if _, err := f.run(false); !strings.Contains(fmt.Sprint(err), ".h5: missing") || strings.Contains(fmt.Sprint(err), "c/a") {
			t.Errorf("only b's file is lost, and got %v", err)
		}
		f.stop(f.shelves[0])
		f.shelves[0].disk.Restore(whole)
		f.start(f.shelves[0])
		must(f.run(false))
		f.wantStories("a[1 2] b[3]")
	})
}

func TestAnObjectWithTooFewPartsIsFoundAndGivenUp(t *testing.T) {
	playStores(t, 6, "@4+1", func(f *farm) {
		f.archive("a", 1)
		f.archive("b", 2)
		f.dismiss(f.grapher)
		f.stop(f.shelves...)
		f.spoil("c/b/", 2)
		f.start(f.shelves...)
		if found := must(VerifyStores(f.site(), time.Second, nil)).Findings; len(found) != 1 || found[0].Fault != Missing {
			t.Errorf("verify finds %v", found)
		}
		f.wantError(Rebuild(f.site(), Options{}))(".h5: missing")
		must(Rebuild(f.site(), Options{AcceptLoss: true}))
		f.Env.Sleep(time.Minute)
		f.wantStories("a[1] b[]")
		if missing := must(f.Session.Survey()).Missing; missing > 0 || len(f.pieces("c/b/")) > 0 {
			t.Errorf("%d objects still count as missing, and %q are left", missing, f.pieces("c/b/"))
		}
	})
}

func TestLostCheckpointsAreALoss(t *testing.T) {
	playStores(t, 2, "2", func(f *farm) {
		f.archive("a", 1)
		f.dismiss(f.grapher)
		must(f.run(false))
		f.stop(f.shelves...)
		f.spoil(".checkpoint", 2)
		f.start(f.shelves...)
		if found := must(VerifyStores(f.site(), time.Second, nil)).Findings; !slices.Contains(found, trimmed("e1")) {
			t.Errorf("verify finds %v", found)
		}
		f.wantError(f.run(false))("its older records were in checkpoints")
		must(f.run(true))
		f.wantStories("a[1]")
	})
}

func TestWithoutAnInventoryTheFilesShowTheirClasses(t *testing.T) {
	playStores(t, 6, "@4+1", func(f *farm) {
		f.archive("a", 1)
		f.collapse()
		f.spoil(".inventory", len(f.shelves))
		holder := slices.IndexFunc(f.shelves, func(s *shelf) bool { return len(filesIn(s.disk.FS(), "c")) > 0 })
		f.start(slices.Delete(slices.Clone(f.shelves), holder, holder+1)...)
		f.wantError(f.run(false))("a store may be absent")
		f.start(f.shelves[holder])
		must(f.run(false))
		f.wantStories("a[1]")
		if classes := must(f.Session.Classes()); len(classes) != 1 || classes[0].Expression != "@4+1" {
			t.Errorf("the classes are %v", classes)
		}
	})
}

func TestAGrapherThatSleptThroughARebuildChangesNothing(t *testing.T) {
	playStores(t, 2, "2", func(f *farm) {
		f.archive("a", 1)
		f.dismiss(f.grapher)
		before, late := f.inventory(), stores.New(f.Env, f.visors)
		file := strings.Split(f.pieces("c/a/")[0], ".h5")[0] + ".h5"
		must(f.site().Begin(wire.Founding_REBUILD, &wire.Inventory{}))
		refused := func(what string, call func() error) {
			if err := env.Do(f.Env, call); err == nil || !strings.Contains(err.Error(), "rebuilt since") {
				t.Errorf("%s: got %v", what, err)
			}
		}
		refused("a delete", func() error { return late.Remove(path.Dir(file), path.Base(file)) })
		must(f.run(false))
		refused("a record", func() error {
			record := manifest.Publication(manifest.LifeOf(before.Stories[0]), manifest.File{Path: file, Span: event.Span{End: 1}}, window)
			_, err := late.Append(manifest.Log{Name: "1-9", Cluster: before.Cluster}, record, 1)
			return err
		})
		f.Env.Sleep(time.Minute)
		f.wantStories("a[1]")
	})
}
