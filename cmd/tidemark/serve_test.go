package main

import (
	"bufio"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidemark-log/tidemark/internal/admin"
)

func TestTokenAndDataArePrivate(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	s.run("create", "c")
	var tokens int
	check(t, filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != "token" && entry.Name() != "data" {
			return nil // the server's files come and go
		}
		info, err := entry.Info()
		check(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		if entry.Name() == "token" {
			tokens++
		}
		return nil
	}))
	if tokens != 1 {
		t.Errorf("found %d token files", tokens)
	}
}

// blockArchive keeps chronicle c from being archived, with a file where its directory belongs.
func blockArchive(s *sandbox) (unblock func()) {
	s.write("data/archive/c", "")
	return func() { check(s.t, os.Remove(s.path("data/archive/c"))) }
}

func TestSecondSignalStopsADrainThatIsStuck(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := s.serve()
	unblock := blockArchive(s)
	s.write("input", "held\n")
	s.run("append", "c", "s", "input")
	s.start("flush", "--retry-for", "1s").exits(exitFailed, "no progress", "tidemark status")
	s.start("status", "--check").exits(exitFailed, "data is at risk", "grapher")
	if report := decodeLines[admin.Status](t, s.run("status", "-o", "json")); !report[0].AtRisk {
		t.Errorf("the status is %+v", report)
	}

	server.signal(syscall.SIGTERM).awaits(&server.stderr, "stopping")
	server.signal(syscall.SIGINT).exits(exitFailed, "second signal")
	unblock()
	sameLines(t, "the story", s.run("replay", "c", "-o", "raw", "--data", "data"), "held\n")
}

func TestClosedPipeIsQuiet(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("input", numberedLines(0, 20_000))
	s.run("append", "c", "s", "input", "--data", "data")
	file := strings.Fields(s.run("archive", "ls", "--data", "data", "-o", "paths"))
	for _, args := range [][]string{{"replay", "c", "--data", "data"}, append([]string{"archive", "cat"}, file...)} {
		r, w, err := os.Pipe()
		check(t, err)
		cmd := s.command(args...)
		cmd.Stdout = w
		c := launch(t, cmd)
		check(t, w.Close())
		_, err = bufio.NewReader(r).ReadString('\n')
		check(t, err)
		check(t, r.Close())
		sameLines(t, "the messages", c.exits(exitDone).stderr.String(), "")
	}
}

func TestFollowerBeginsWithTheNewest(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	s.write("input", "one\ntwo\n")
	s.run("append", "c", "s", "input")
	follower := s.start("replay", "c", "-f", "-n", "1", "-o", "raw")
	follower.awaits(&follower.stdout, "two\n")
	s.write("input", "2001-01-01 late\n")
	s.run("append", "c", "s", "input", "--time-field", "1")
	follower.awaits(&follower.stdout, "late\n")
	sameLines(t, "the follower", follower.signal(syscall.SIGINT).exits(exitDone).stdout.String(), "two\n2001-01-01 late\n")
}
