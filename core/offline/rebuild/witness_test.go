package rebuild

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/grapher"
	"github.com/tidemark-log/tidemark/core/keeper"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/stores"
	"github.com/tidemark-log/tidemark/sim"
)

// crew is a keeper and a grapher that really work on the rig's archive.
type crew struct {
	*rig
	wal             *sim.Disk
	keeper, grapher *sim.Process
	drainGrapher    func()
}

func (r *rig) newHost(role string) *sim.Host {
	return r.world.NewHost(fmt.Sprint(role, r.Env.Random()))
}

func (r *rig) hire() *crew {
	host, s := r.newHost("crew"), settings.DefaultKeeper()
	c := &crew{rig: r, wal: host.NewDisk()}
	s.SegmentBytes, s.VisibilityDelay = 64<<10, 0
	c.keeper = host.Start("keeper", func(p *sim.Process) { must(keeper.Start(p, s, p.Mount(c.wal), "keeper", r.visors)) })
	c.startGrapher()
	return c
}

func (c *crew) startGrapher() {
	c.grapher = c.newHost("grapher").Start("grapher", func(p *sim.Process) {
		var a archive.Archive = c.direct
		if _, inDirectory := archive.DirectoryOf(c.Archive); !inDirectory {
			a = stores.New(p, c.visors)
		}
		c.drainGrapher = must(grapher.Start(p, c.curation, a, c.visors)).Drain
	})
}

// archive has an event of a story written to a file of its own, and confirmed in the WAL.
func (c *crew) archive(story string, at uint64) {
	w := must(c.Session.Acquire("c", story))
	ok(w.Wait(must(w.Append(at, fmt.Append(nil, at), false))))
	ok(w.Release())
	must(c.Session.Flush(nil))
	c.Env.Sleep(time.Minute)
}

// dismiss ends the processes, and waits until the visor misses them.
func (c *crew) dismiss(processes ...*sim.Process) {
	for _, p := range processes {
		p.Crash()
	}
	c.Env.Sleep(10 * time.Second)
}

func (c *crew) wals() []WAL { return []WAL{{Name: "w", Disk: c.wal.FS()}} }

// putBack makes the archive what it was.
func (r *rig) putBack(files map[string]string) {
	r.remove(".")
	for name, data := range files {
		put(r.direct.FS, name, data)
	}
}

func TestEachWitnessNoticesAnOlderArchive(t *testing.T) {
	for name, leave := range map[string]func(*crew) []WAL{
		"a running keeper": func(c *crew) []WAL { c.dismiss(c.grapher); return nil },
		"a WAL":            func(c *crew) []WAL { c.dismiss(c.grapher, c.keeper); return c.wals() },
		"a lost catalog's WAL": func(c *crew) []WAL {
			c.dismiss(c.grapher, c.keeper)
			c.loseCatalog()
			return c.wals()
		},
		"the catalog": func(c *crew) []WAL {
			c.grapher.Go("stop", c.drainGrapher)
			c.dismiss(c.keeper)
			c.dismiss(c.grapher)
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, 1, func(r *rig) {
				c := r.hire()
				c.archive("a", 1)
				older := filesIn(r.direct.FS, ".")
				c.archive("a", 2)
				o := Options{WALs: leave(c)}
				newer := filesIn(r.direct.FS, ".")
				r.putBack(older)
				r.wantError(Rebuild(r.Site, o))("1.log: missing: it had 3 records and has 2")
				if r.inventory().Epoch != nil {
					t.Error("an epoch was begun")
				}
				for name, data := range newer {
					put(r.direct.FS, name, data)
				}
				must(Rebuild(r.Site, o))
				r.wantReplays("a[1 2]")
			})
		})
	}
}

func TestLostRecordsAreNoLossWhileTheirFilesAreThere(t *testing.T) {
	play(t, 1, func(r *rig) {
		c := r.hire()
		c.archive("a", 1)
		short := r.read(manifest.Path("1"))
		c.archive("a", 2)
		c.dismiss(c.grapher)
		put(r.direct.FS, manifest.Path("1"), short)
		must(Rebuild(r.Site, Options{WALs: c.wals()}))
		r.wantReplays("a[1 2]")
	})
}

func TestAWALNoticesAFileThatWentWithTheManifest(t *testing.T) {
	play(t, 1, func(r *rig) {
		c := r.hire()
		c.archive("a", 1)
		c.archive("b", 2)
		c.dismiss(c.grapher, c.keeper)
		r.remove(manifest.Dir, "c/b")
		r.wantError(Rebuild(r.Site, Options{WALs: c.wals()}))("c/b: missing: w has 1 events that were archived")
		must(Rebuild(r.Site, Options{WALs: c.wals(), AcceptLoss: true}))
		must(Rebuild(r.Site, Options{WALs: c.wals()}))
		r.wantReplays("a[1] b[2]")
	})
}

func TestAnInventoryNoticesAStoryThatWentWithTheManifest(t *testing.T) {
	play(t, 1, func(r *rig) {
		c := r.hire()
		c.archive("a", 1)
		r.create("b")
		r.Env.Sleep(2 * time.Minute) // for the inventory to have it without a file first
		c.archive("b", 2)
		c.dismiss(c.grapher, c.keeper)
		r.remove(manifest.Dir, "c/b")
		r.wantError(Rebuild(r.Site, Options{}))("c/b: missing: the inventory says that the story had files")
		must(Rebuild(r.Site, Options{AcceptLoss: true}))
		r.rebuild()
		r.wantReplays("a[1] b[]")
	})
}

func TestAnInventoryNoticesThatAllFilesWentWithTheManifest(t *testing.T) {
	play(t, 1, func(r *rig) {
		r.publish(r.create("a"), 1)
		r.rebuild()
		r.remove(manifest.Dir, "c")
		r.loseCatalog()
		must(archive.ReadInventory(r.direct))
		r.wantError(Rebuild(r.Site, Options{}))("e1.log: missing: it had 2 records and has 0")
	})
}
