package scenarios

import (
	"errors"
	"io"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/backup"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/manifest"
	"github.com/tidemark-log/tidemark/core/rebuild"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/visor"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

const checkBackup Check = "backup"

// vault is a host apart from the cluster, which takes backups.
type vault struct {
	*cluster
	host    *sim.Host
	disk    *sim.Disk
	process *sim.Process // nil between runs

	covered int64 // the tick at which the last run began that has succeeded
	result  backup.Result
	err     error
}

func newVault(cl *cluster) *vault {
	host := cl.world.NewHost("vault")
	return &vault{cluster: cl, host: host, disk: host.NewDisk()}
}

// start begins a run. However it ends, what would survive a power cut is checked.
func (v *vault) start() {
	began := v.history.tick()
	v.err = errDied
	v.process = v.host.Start("vault", func(p *sim.Process) {
		if v.result, v.err = backup.Take(p, v.newSession(p), p.Mount(v.disk), backup.Options{Patience: v.Shape.RetryFor}); v.err == nil {
			v.covered = began
		}
		p.Crash()
	})
	v.process.OnExit(func() {
		v.process = nil
		v.world.Fail(v.check())
	})
}

func (v *vault) check() error {
	b, err := backup.Read(v.disk.Durable())
	if errors.Is(err, backup.ErrNoBackup) && v.covered == 0 {
		return nil
	} else if err != nil {
		return violation(checkBackup, "it cannot be read: %v", err)
	}
	events, err := eventsIn(v.disk.Durable(), b)
	if err != nil || v.beyondRepair() {
		return err
	}
	for _, o := range v.history.Operations {
		if o.Op != Append || o.Err != nil || o.Return > v.covered {
			continue
		}
		i := slices.IndexFunc(b.Inventory.Stories, func(s *wire.Inventory_Story) bool { return s.Incarnation == o.Incarnation })
		entry := stored[wire.StoryEntry](v.catalog.Direct(), storyKey(o.Story))
		switch alive := entry.GetIncarnation() == o.Incarnation; {
		case i < 0 && !alive:
		case i < 0:
			return violation(checkBackup, "it lacks the story of %v", o)
		case alive && b.Inventory.Stories[i].Floor > entry.Floor:
			return violation(checkBackup, "it has a higher floor than the catalog for %v", o.Story)
		case o.Event.Time() >= b.Inventory.Stories[i].Floor && !events[o.Incarnation][string(o.Event)]:
			return violation(checkBackup, "it lacks %v", o)
		}
	}
	return nil
}

// eventsIn reads a backup's files, by incarnation, and holds their ids against its counters.
func eventsIn(disk env.FS, b *backup.Backup) (map[uint64]map[string]bool, error) {
	const firstLoadID = 1 << 63
	events := map[uint64]map[string]bool{}
	for f := range b.All() {
		name, _ := archive.ParseFileName(path.Base(f.Path))
		if name.Process > b.Inventory.Process || name.Incarnation > b.Inventory.Incarnations {
			return nil, violation(checkBackup, "its counters do not cover %s", f.Path)
		}
		if events[name.Incarnation] == nil {
			events[name.Incarnation] = map[string]bool{}
		}
		for reader := archive.NewReader(archive.Directory{FS: disk}, f, event.Always, 1<<16); ; {
			records, err := reader.Next()
			if err != nil {
				return nil, violation(checkBackup, "%v", err)
			} else if len(records) == 0 {
				break
			}
			for r := range records.All() {
				if events[name.Incarnation][string(r)] = true; r.Key().Client > b.Inventory.Clients && r.Key().Client < firstLoadID {
					return nil, violation(checkBackup, "its counters do not cover %s", describe(r))
				}
			}
		}
	}
	return events, nil
}

// harass has a run die, or its disk fail, at one of its next calls to that disk.
func harass(d dice, world *sim.World, disk *sim.Disk, process func() *sim.Process, host *sim.Host) {
	left, how := d.IntN(150), d.IntN(4)
	disk.FailIf(func(sim.Op, string) (error, bool) {
		if left--; left != -1 {
			return nil, false
		}
		if p := process(); how == 0 {
			world.After(0, host.PowerCut)
		} else if how == 1 && p != nil {
			world.After(0, p.Crash)
		} else {
			return env.ErrNoSpace, how == 2
		}
		return nil, false
	})
}

func TestSimBackupsAmidRandomFaults(t *testing.T) {
	sweepSeeds(t, Seeds{1, 60}, func(seed uint64, trace io.Writer) Result {
		c, d := Generate(seed), dice{rand.New(rand.NewPCG(seed, 2))}
		if d.oneIn(2) {
			c.Shape.Grapher.CompactInterval, c.Shape.Grapher.CompactFanIn, c.Shape.Grapher.RemovalGrace = sec, 2, 0
		}
		cl := newCluster(c, trace)
		defer cl.world.Close()
		cl.injector.Apply(c.Faults)
		v, runs := newVault(cl), 0
		var next func()
		next = func() {
			if runs++; runs > 8 {
				return
			}
			harass(d, cl.world, v.disk, func() *sim.Process { return v.process }, v.host)
			v.start()
			v.process.OnExit(func() { cl.world.After(oneOf(d, 50*ms, sec, 3*sec), next) })
		}
		cl.world.After(oneOf(d, 100*ms, sec, 3*sec), next)
		if err := cl.run(); err != nil || cl.beyondRepair() {
			return cl.result(err)
		}
		s := &stage{cl, d}
		return cl.result(s.amend(func() {
			runs = 8
			s.until("the last run has ended", func() bool { return v.process == nil })
			v.disk.FailIf(nil)
			s.Shape.RetryFor = 2 * time.Minute // for a visor that is gone for good, and for what NFS hides
			s.backUp(v)
			s.expectTidy(v)
		}))
	})
}

// amend adds steps to a run that has settled.
func (s *stage) amend(steps func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			c, ok := r.(curtain)
			if err = c.error; !ok {
				panic(r)
			}
		}
	}()
	steps()
	return nil
}

func (s *stage) backUp(v *vault) {
	v.start()
	s.finishBackup(v)
}

func (s *stage) finishBackup(v *vault) {
	s.until("the backup has ended", func() bool { return v.process == nil })
}

// expectTidy wants the last run to have succeeded, and to have left only what it names.
func (s *stage) expectTidy(v *vault) {
	s.expect(v.err == nil && v.result.Untidy == nil, "the backup has failed: %v, %v", v.err, v.result.Untidy)
	const markInventoryAndLog = 3
	files := filesUnder(v.disk.FS(), ".")
	s.expect(len(files) == int(v.result.Size().Files)+markInventoryAndLog, "it names %d files, and has %q", v.result.Size().Files, files)
}

// pauseBackup begins a run, and holds it up once it has listed the story's files.
func (s *stage) pauseBackup(v *vault) {
	v.start()
	s.untilRead("vault", "a listing", reply(wire.Files))
	v.process.Pause(4 * sec)
}

func TestSimABackupTurnsToAMergedFile(t *testing.T) {
	play(t, onRequest, func(s *stage) {
		s.archiveOneByOne(4)
		v := newVault(s.cluster)
		s.pauseBackup(v)
		s.do(carol, appendOne, flush) // whose id is newer than the run
		s.try(bob, compact)
		s.expectFiles(1)
		s.finishBackup(v)
		s.expectTidy(v)
		s.expect(v.result.Copied.Files == 1, "it has copied %+v", v.result.Copied)

		s.do(alice, appendOne)
		s.backUp(v)
		s.expectTidy(v)
		s.expect(v.result.Copied.Files < v.result.Size().Files, "it has copied all again: %+v", v.result.Copied)
	})
}

func TestSimABackupDropsAStoryThatIsMadeAgain(t *testing.T) {
	play(t, onRequest, func(s *stage) {
		s.archiveOneByOne(2)
		v := newVault(s.cluster)
		s.backUp(v)
		s.archiveOneByOne(2)
		s.pauseBackup(v)
		s.do(bob, destroy)
		s.makeAgain()
		s.finishBackup(v)
		s.expectTidy(v)
		stories := v.result.Inventory.Stories
		s.expect(len(stories) == 1 && stories[0].Incarnation == s.incarnation(Stories[fans]) && v.result.Size().Files == 0, "it has %v", stories)
	})
}

func TestSimABackupThatCannotBeWholeFails(t *testing.T) {
	for want, harm := range map[string]func(s *stage, file string){
		"is missing": func(s *stage, file string) { s.check(s.archive().FS().Remove(file)) },
		"damaged": func(s *stage, file string) {
			disk := s.archive().FS()
			content := contentOf(disk, file)
			f, err := disk.Edit(file)
			s.check(err)
			at := strings.LastIndex(string(content), "1-2 1-2")
			_, err = f.WriteAt([]byte{content[at] ^ 1}, int64(at))
			s.check(errors.Join(err, f.Sync(), f.Close()))
		},
		"cannot flush": func(s *stage, _ string) {
			for _, keeper := range numbered("keeper", s.Shape.Keepers) {
				s.hit(faults.Crash, keeper, 20*sec)
			}
		},
	} {
		t.Run(want, func(t *testing.T) {
			play(t, func(s *Shape, d dice) { onRequest(s, d); s.RetryFor = 10 * sec }, func(s *stage) {
				s.archiveOneByOne(1)
				v := newVault(s.cluster)
				s.backUp(v)
				s.archiveOneByOne(1)
				files := s.liveFiles(fans)
				harm(s, files[len(files)-1].Path)
				s.archiveDamaged = want != "cannot flush"
				s.backUp(v)
				s.expect(v.err != nil && strings.Contains(v.err.Error(), want), "it says: %v", v.err)
				b, err := backup.Read(v.disk.Durable())
				s.expect(err == nil && b.Inventory.Epoch.Number == 1, "the first backup is gone: %v", err)
			})
		})
	}
}

func TestSimARestoreIsFinishedWhereverItStops(t *testing.T) {
	play(t, onRequest, func(s *stage) {
		s.archiveOneByOne(5)
		s.do(bob, appendOne.on(other))
		v := newVault(s.cluster)
		s.backUp(v)
		s.check(v.err)
		b := v.result.Backup

		catalog, target := s.world.NewCatalog(), v.host.NewDisk()
		s.world.NewHost("heir").Start("heir", func(p *sim.Process) {
			_, err := visor.Start(p, s.Shape.Visor, p.Connect(catalog))
			s.world.Fail(err)
		})
		epoch := func() *wire.Epoch { return stored[wire.CatalogRoot](catalog.Direct(), "root").GetEpoch() }
		for tries := 0; epoch() == nil || epoch().Founding; tries++ {
			var process *sim.Process
			var err error
			if target.FailIf(nil); tries < 5 {
				harass(s.dice, s.world, target, func() *sim.Process { return process }, v.host)
			}
			process = v.host.Start("vault", func(p *sim.Process) {
				heir := session.New(p, session.Options{Visors: []env.Addr{"heir/" + wire.VisorEndpoint}, RetryFor: time.Minute})
				site := rebuild.Site{Env: p, Session: heir, Archive: archive.Directory{FS: p.Mount(target)}, GraphersStopped: true}
				_, _, err = backup.Restore(site, p.Mount(v.disk), b, backup.RestoreOptions{})
				p.Crash()
			})
			s.until("the restore has ended", func() bool { return !process.Alive() })
			s.expect(err == nil || tries < 5, "the restore fails: %v", err)
			s.sleep(sec)
		}

		root := stored[wire.CatalogRoot](catalog.Direct(), "root")
		s.expect(root.Clients > s.root().Clients+1e9 && root.Incarnations > s.root().Incarnations+1e9, "the counters are too low: %v", root)
		x := manifest.NewIndex(root.Cluster, root.Epoch.Number)
		_, err := archive.CatchUp(archive.Directory{FS: target.Durable()}, x)
		s.expect(err == nil && x.Live() == int(b.Size().Files), "the manifest has %d files of %d: %v", x.Live(), b.Size().Files, err)
		for f := range b.All() {
			s.expect(slices.Equal(contentOf(target.Durable(), f.Path), contentOf(v.disk.FS(), f.Path)), "%s is not durable", f.Path)
		}
	})
}
