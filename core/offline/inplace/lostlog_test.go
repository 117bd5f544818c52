package inplace

import (
	"bytes"
	"io"
	"testing"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
)

// keepLines cuts a log down to its first lines.
func (s *site) keepLines(log string, lines int) {
	f := must(s.fs.Open(manifest.Path(log)))
	text := must(io.ReadAll(io.NewSectionReader(f, 0, must(f.Size()))))
	ok(f.Close())
	ok(s.fs.Remove(manifest.Path(log)))
	s.put(manifest.Path(log), bytes.Join(bytes.SplitAfter(text, []byte("\n"))[:lines], nil))
}

func TestALostLogOrEndOfALogIsAFault(t *testing.T) {
	for name, c := range map[string]struct {
		harm     func(*site)
		left     []uint64
		warnings []string
	}{
		"one log":   {func(s *site) { ok(s.fs.Remove(manifest.Path("1-1"))) }, []uint64{1}, []string{"1-1.log is missing"}},
		"last line": {func(s *site) { s.keepLines("1-1", 2) }, []uint64{1, 2}, []string{"1-1.log ends after 2 of at least 3"}},
		"all lines": {
			func(s *site) { s.keepLines("1", 0); s.keepLines("1-1", 0) }, nil,
			[]string{"1-1.log ends after 0", "1.log ends after 0"},
		},
		"all logs": {
			func(s *site) { ok(s.fs.Remove(manifest.Path("1"))); ok(s.fs.Remove(manifest.Path("1-1"))) }, nil,
			[]string{"1.log is missing", "1-1.log is missing"},
		},
		"a whole epoch": {
			func(s *site) { s.grapher("e1").publish(lifeOf("s", 1), 4); ok(s.fs.Remove(manifest.Path("e1"))) }, nil,
			[]string{"e1.log is missing", "1.json is missing"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, life := newSite(t, 1), lifeOf("s", 1)
			s.grapher("1").publish(life, 1)
			second := s.grapher("1-1")
			second.publish(life, 2)
			second.publish(life, 3)
			s.same("before", s.replay(queryOf("c", "s")), labels(1, 2, 3))
			s.warned()
			c.harm(s)
			s.same("after", s.replay(queryOf("c", "s")), labels(c.left...))
			s.warned(c.warnings...)
		})
	}
}

func TestWithoutAListALostLogShowsByItsFiles(t *testing.T) {
	s, life := newSite(t, 1), lifeOf("s", 1)
	s.grapher("1").publish(life, 1, 2)
	s.grapher("1-1").publish(life, 2) // as a crash leaves it, once its log is gone
	s.grapher("1-2").publish(life, 2, 3)
	store := archive.Directory{FS: s.fs}
	ok(store.Remove(archive.LogListDir, must(store.List(archive.LogListDir))...))

	ok(s.fs.Remove(manifest.Path("1-1")))
	s.same("with each event in a live file", s.replay(queryOf("c", "s")), labels(1, 2, 3))
	s.warned()
	ok(s.fs.Remove(manifest.Path("1-2")))
	s.same("with one that is in none", s.replay(queryOf("c", "s")), labels(1, 2))
	s.warned("c/s has files that no record names")
}
