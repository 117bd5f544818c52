package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/internal/admin"
)

// wantShown makes sure that the metrics, and the status that the page draws, have the phrases.
func (w site) wantShown(phrases ...string) {
	w.t.Helper()
	for _, path := range []string{"/metrics", "/v1/status"} {
		body := w.curl(path)
		for _, phrase := range phrases {
			if !strings.Contains(body, phrase) {
				w.t.Errorf("%s lacks %q:\n%s", path, phrase, body)
			}
		}
	}
}

func TestADamagedFileIsShownUntilItIsPutBack(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server, _ := s.serveSite(slices.Concat(noVisibilityDelay, quickReplays)...)
	want := s.fillFiles(1, 10)
	s.awaitStatus("the keeper to free what is archived", func(r admin.Status) bool {
		return !slices.ContainsFunc(r.Members, func(m admin.Member) bool { return m.HeldChunks > 0 })
	})
	file := s.filesIn("data/archive")[0]
	sound, err := os.ReadFile(file)
	check(t, err)
	check(t, os.Truncate(file, int64(len(sound)/2)))
	s.start("replay", "web").exits(exitPartial)

	server.kill()
	_, site := s.serveSite()
	s.start("status", "--check").exits(exitFailed, filepath.Base(file), "copy it back from a backup")
	site.wantShown(filepath.Base(file), "copy it back from a backup")

	check(t, os.WriteFile(file, sound, 0o600))
	s.awaitStatus("the alarm to end", func(r admin.Status) bool { return !r.AtRisk })
	if metrics := site.curl("/metrics"); !strings.Contains(metrics, `tidemark_cluster_problems{kind="file"} 0`) {
		t.Errorf("the metrics still have the problem:\n%s", metrics)
	}
	sameLines(t, "the story", s.run("replay", "web", "-o", "raw"), want)
}
