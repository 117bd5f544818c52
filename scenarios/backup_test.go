package scenarios

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/offline/backup"
	"github.com/tidemark-log/tidemark/core/offline/rebuild"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/visor"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// Few of the random seeds have backups, and fewer of those an eager curator.
func TestSimBackupsAmidRandomFaults(t *testing.T) {
	sweepSeeds(t, Seeds{1, 40}, func(seed uint64, trace io.Writer) Result {
		c := Generate(seed)
		for next := seed << 32; len(c.Backups.Runs) == 0; next++ {
			c.Backups = drawBackups(next)
		}
		if seed%2 == 0 {
			c.Shape.Grapher.CompactInterval, c.Shape.Grapher.CompactFanIn, c.Shape.Grapher.RemovalGrace = sec, 2, 0
		}
		return Run(c, trace)
	})
}

func (s *stage) backUp(v *vault) {
	v.start(BackupRun{})
	s.finishBackup(v)
}

func (s *stage) finishBackup(v *vault) {
	s.until("the backup has ended", func() bool { return v.process == nil })
}

// pauseBackup begins a run, and holds it up once it has listed the story's files.
func (s *stage) pauseBackup(v *vault) {
	v.start(BackupRun{})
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
		s.check(v.checkTidy())
		s.expect(v.result.Copied.Files == 1, "it has copied %+v", v.result.Copied)

		s.do(alice, appendOne)
		s.backUp(v)
		s.check(v.checkTidy())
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
		s.check(v.checkTidy())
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
			at := len(content) / 2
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
				history, err := backup.Open(v.disk.Durable())
				s.expect(err == nil && len(history.Runs()) == 1, "the first run should be the only one: %v", err)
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
				arrange(oneOf(s.dice, mishaps...), s.IntN(150), s.world, v.host, target, func() *sim.Process { return process })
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
