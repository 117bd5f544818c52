package scenarios

import (
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/visor"
	"github.com/tidemark-log/tidemark/core/wire"

	"github.com/tidemark-log/tidemark/core/health"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/faults"
)

// problems returns the texts of those of a kind.
func (s *stage) problems(kind health.Kind) (texts []string) {
	s.check(s.as(reader, func(c *session.Session) error {
		report, err := health.Examine(c)
		if err != nil {
			return err
		}
		for _, p := range report.Problems {
			if p.Kind == kind {
				texts = append(texts, p.Text)
			}
		}
		return nil
	}))
	return texts
}

func (s *stage) hasProblem(kind health.Kind, words ...string) bool {
	return slices.ContainsFunc(s.problems(kind), func(text string) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	})
}

func (s *stage) expectAlarm(kind health.Kind, words ...string) {
	s.expect(s.hasProblem(kind, words...), "want a problem with %q, got %q", words, s.problems(kind))
}

func (s *stage) untilNoProblem(kind health.Kind) {
	s.eventually("no problem of the kind "+string(kind)+" is left", func() bool { return len(s.problems(kind)) == 0 })
}

// spoilFirstFile damages or removes a file whose events no keeper has any more, and returns how to undo that.
func (s *stage) spoilFirstFile() (path string, putBack func()) {
	s.archiveOneByOne(3)
	s.untilKeepersAreEmpty()
	disk, path := s.archive(), s.liveFiles(fans)[0].Path
	content, dir := contentOf(disk.FS(), path), path[:strings.LastIndexByte(path, '/')]
	s.archiveDamaged = true
	if s.oneIn(2) {
		s.check(disk.FlipBit(path, 8))
	} else {
		s.check(disk.FS().Remove(path))
		s.check(disk.FS().SyncDir(dir))
	}
	return path, func() {
		_ = disk.FS().Remove(path) // it may be gone already
		f, err := disk.FS().Create(path)
		s.check(err)
		s.check(errOf(f.WriteAt(content, 0)))
		s.check(f.Sync())
		s.check(f.Close())
		s.check(disk.FS().SyncDir(dir))
		s.archiveDamaged = false
	}
}

func TestSimAFileThatAReplayCannotReadIsAProblemUntilItIsPutBack(t *testing.T) {
	rarely(t, onRequest, func(s *stage) {
		path, putBack := s.spoilFirstFile()
		s.expect(len(s.problems(health.File)) == 0, "nothing has read the file yet")
		s.expectPartial(fans)
		s.expectAlarm(health.File, path, "backup")
		s.hit(faults.Blackout, "visor1", 0)
		s.sleep(10 * sec)
		s.expectAlarm(health.File, path)
		putBack()
		s.untilNoProblem(health.File)
		s.expectComplete(fans, 3)
	})
}

func TestSimAFileThatTheCuratorCannotReadIsAProblemUntilItsStoryIsDestroyed(t *testing.T) {
	rarely(t, onRequest, func(s *stage) {
		path, _ := s.spoilFirstFile()
		s.try(bob, compact)
		s.expectAlarm(health.File, path)
		s.do(alice, destroy)
		s.untilNoProblem(health.File)
		s.archiveDamaged = false
	})
}

func TestSimADamagedFileIsNoProblemOnceItHasExpired(t *testing.T) {
	rarely(t, onRequest, func(s *stage) {
		path, _ := s.spoilFirstFile()
		s.expectPartial(fans)
		s.expectAlarm(health.File, path)
		s.try(bob, Step{Op: Retain, Span: sec})
		s.sleep(5 * sec)
		s.try(bob, compact)
		s.untilNoProblem(health.File)
		s.archiveDamaged = false
	})
}

// A player may read a record that is not synced yet, and report its file, which the grapher removes when the sync fails.
func TestSimAFileIsNoProblemOnceItsRecordHasNotLasted(t *testing.T) {
	playSeeds(t, Seeds{1, 4}, nil, func(s *stage) {
		s.archiveOneByOne(1)
		f, name := s.liveFiles(fans)[0], Stories[fans]
		f.Path, f.Seq = f.Path+"-unsynced", f.Seq+100
		key, report := "damage/"+f.Path, f.Damaged(lifeKey{name, s.incarnation(name)}.inManifest(), fs.ErrNotExist)
		_, err := s.catalog.Direct().Commit(key, 0, []env.Write{{Op: env.Put, Key: key, Value: visor.AppendChecksum(key, wire.Marshal(report))}})
		s.check(err)
		s.expectAlarm(health.File, "does not exist")
		s.untilNoProblem(health.File)
	})
}
