package scenarios

import (
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/offline/rebuild"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

func (s *stage) rebuild() error {
	p := s.clients[reader].process
	return s.as(reader, func(c *session.Session) error {
		_, err := rebuild.Rebuild(rebuild.Site{Env: p, Session: c, Archive: archive.Directory{FS: p.Mount(s.archive())}}, rebuild.Options{})
		return err
	})
}

func (s *stage) loseManifest() {
	disk := archive.Directory{FS: s.archive().FS()}
	names, err := disk.List(manifest.Dir)
	s.check(err)
	s.check(disk.Remove(manifest.Dir, names...))
	for _, player := range numbered("player", s.Shape.Players) {
		s.hit(faults.Crash, player, 0) // or else it would remember
	}
}

func TestSimALostManifestIsRebuiltWhileAGrapherSleeps(t *testing.T) {
	const nap = time.Minute
	// Each leaves a grapher about to do something, and three events acknowledged.
	for name, interrupt := range map[string]func(*stage){
		"about to record a file": func(s *stage) {
			s.do(alice, appendOne)
			s.give(alice, flush)
			s.untilDisk(filesHost, sim.OpRename, ".h5.tmp")
		},
		"about to record a merged file": func(s *stage) {
			s.archiveOneByOne(1)
			s.give(bob, compact)
			s.until("the merged file is there", func() bool { return len(s.files(filesHost, ".h5")) == 4 })
		},
		"about to remove its inputs": func(s *stage) {
			s.archiveOneByOne(1)
			s.give(bob, compact)
			s.untilDisk(filesHost, sim.OpSync, ".log")
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *Shape, d dice) { onRequest(s, d); s.SecondGrapher = false }, func(s *stage) {
				s.archiveOneByOne(2)
				err := s.rebuild()
				s.expect(err != nil && strings.Contains(err.Error(), "stop every grapher"), "a grapher is running: %v", err)
				interrupt(s)
				s.machine(grapherHost).process.Pause(nap)
				wakes := s.world.Now() + nap
				s.sleep(5 * sec)
				s.loseManifest()
				s.expectPartial(fans)

				s.check(s.rebuild())
				s.expect(s.world.Now() < wakes, "the grapher should still be asleep")
				s.expectComplete(fans, 3)
				s.do(carol, appendOne)
				s.sleep(wakes - s.world.Now() + 10*sec)
				s.expectComplete(fans, 4)

				s.hit(faults.Crash, grapherHost, 0)
				s.do(carol, flush)
				s.expectComplete(fans, 4)
			})
		})
	}
}

// The keeper would believe the grapher's reports, and the base log lack its files.
func TestSimARebuildWaitsForAKeeperThatMayBeWithASilentGrapher(t *testing.T) {
	play(t, func(s *Shape, _ dice) { s.SecondGrapher = false }, func(s *stage) {
		keeper := s.keeperOf(s.do(alice, appendOne))
		s.cutOffFromVisors(grapherHost, 30*sec)
		s.cutOffFromVisors(keeper, 30*sec)
		s.sleep(6 * sec)
		err := s.rebuild()
		s.expect(err != nil && strings.Contains(err.Error(), "does not answer"), "want a refusal: %v", err)
		s.expect(s.root().Epoch == nil, "it should have changed nothing: %v", s.root())
	})
}
