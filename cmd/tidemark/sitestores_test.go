package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/internal/local"
)

// loseCatalog takes a local cluster's, and starts it as the manual says. It returns the
// flags that name the keepers' old directories.
func (s *sandbox) loseCatalog() (keepers []string) {
	for _, dir := range s.glob("tidemark-cluster/visor-*") {
		check(s.t, os.RemoveAll(dir))
	}
	for _, dir := range s.glob("tidemark-cluster/keeper-*") {
		old := "old-" + filepath.Base(dir)
		check(s.t, os.Rename(dir, s.path(old)))
		keepers = append(keepers, "--keeper", old)
	}
	s.startCluster("--without-graphers")
	return keepers
}

func TestAnArchiveInStoresOutlivesItsCatalog(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.startStores(3)
	s.run("class", "set", "c", "3")
	s.run("create", "c", "empty", "--retain", "30d")
	s.appendLines("kept", numberedLines(0, 100))
	s.appendLines("gone", "dead\n")
	s.run("flush")
	s.run("destroy", "c", "gone", "--yes")
	s.awaitPieces("3", 1)
	eventually(t, "the inventory", func() bool {
		return slices.ContainsFunc(s.glob("tidemark-cluster/store-*/%manifest/*.inventory.*"), func(file string) bool {
			text, _ := os.ReadFile(file) // it may have made way for a newer
			return strings.Contains(string(text), `"incarnations":3`) && !strings.Contains(string(text), `"gone"`)
		})
	})
	s.wantOutput("ok: 1 sound file with 100 events", "archive", "verify")
	s.run("backup", "backup")
	s.appendLines("kept", numberedLines(100, 110))
	s.appendLines("unarchived", "only in the WAL\n")
	want := s.run("replay", "c", "-o", "json")
	s.killCluster(func(local.Daemon) bool { return true })

	keepers := s.loseCatalog()
	s.start("create", "c").exits(exitFailed, "the archive of another catalog", "tidemark archive rebuild")
	s.start("restore", "backup").exits(exitFailed, "tidemark archive rebuild")
	s.start("archive", "verify").exits(exitFailed, "tidemark archive rebuild")
	s.start("archive", "rebuild").exits(exitFailed, "no --keeper names it", "does every store run")
	s.wantOutput("rebuilt 3 stories", append([]string{"archive", "rebuild"}, keepers...)...)
	s.startCluster()
	sameLines(t, "the replay", s.run("replay", "c", "-o", "json"), want)
	sameLines(t, "the stories", s.run("ls", "c"), "empty\nkept\nunarchived\n")
	s.wantOutput("30d", "retain", "c", "empty")
	s.appendLines("gone", "reborn\n")
	s.run("flush")
	s.awaitPieces("3", 4)
	s.wantOutput("ok: 4 sound files with 112 events", "archive", "verify")
	s.run("status", "--check")

	s.run("cluster", "stop")
	s.remove("tidemark-cluster")
	s.startCluster(strings.Fields(fmt.Sprint(s.lastingPorts(8), " --without-graphers --visors 1 --keepers 2 --graphers 1 --players 1 --stores 3"))...)
	s.start("restore", "backup").exits(exitDone, "restored")
	s.awaitPieces("3", 1)
	s.startCluster()
	sameLines(t, "the restored story", s.run("replay", "c", "kept", "-o", "raw"), numberedLines(0, 100))
	s.wantOutput("ok: 1 sound file", "archive", "verify")
}

// Its stores have no inventory, so only the keepers' logs still know of what was destroyed or has expired.
func TestReleasedStoreClusterOutlivesItsCatalog(t *testing.T) {
	forEachRelease(t, func(t *testing.T, s *sandbox) {
		rebuild := append([]string{"archive", "rebuild"}, s.loseCatalog()...)
		s.start(rebuild...).exits(exitFailed, "lab/destroyed: missing", "may have been destroyed", "--accept-loss")
		s.start(append(rebuild, "--accept-loss")...).exits(exitDone, "no inventory", "class ls")
		s.startCluster()
		for _, story := range sampleStories {
			if story.name == "trimmed" { // its floor has gone with the catalog, and the file below that had yet to be removed
				story.archived = []int{1, 2}
			}
			if want := story.lines(story.archived, story.unarchived); want != "" {
				sameLines(t, story.name, s.run("replay", story.chronicle, story.name, "-o", "raw"), want)
			}
		}
		sameLines(t, "the chronicles", s.run("ls"), "lab\nops\n")
		sameLines(t, "the stories", s.run("ls", "lab"), "archived\nboth\nreborn\nunarchived\n")
		s.wantOutput("@4+1", "class", "ls")
		s.wantOutput("ok: ", "archive", "verify")
		s.run("status", "--check")
	}, "stores")
}
