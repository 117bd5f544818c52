package main

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

func TestFullDisk(t *testing.T) {
	t.Parallel()
	testtools.WithSmallDisk(t, 96, func(disk string) { fillDataDisk(t, disk) })
}

func fillDataDisk(t *testing.T, disk string) {
	s := newSandbox(t)
	check(t, os.Symlink(disk, s.path("data")))
	server := s.serve()
	overfill(s, func() func() {
		if err := os.WriteFile(s.path("data/filler"), make([]byte, 96<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk: %v", err)
		}
		return func() {
			refused := s.start("create", "other", "--retry-for", "0").exits(exitFailed, "space")
			t.Logf("create says:\n%s", &refused.stderr)
			check(t, os.Remove(s.path("data/filler")))
		}
	}, "space")
	before := s.run("replay", "c")
	server.kill()
	sameLines(t, "after a restart", s.run("replay", "c", "--data", "data"), before)
}

func TestARestartOnAFullDiskDrainsTheWAL(t *testing.T) {
	t.Parallel()
	const diskMiB = 128
	testtools.WithSmallDisk(t, diskMiB, func(disk string) {
		s, lines := newSandbox(t), numberedLines(0, 1000)
		check(t, os.Symlink(disk, s.path("data")))
		check(t, os.Mkdir(s.path("elsewhere"), 0o700))
		elsewhere := []string{"--set", "grapher.hdf5_archive_dir=" + s.path("elsewhere")}
		server := s.serve(elsewhere...)
		s.write("input", lines)
		s.run("append", "c", "s", "input")
		server.kill()
		if err := os.WriteFile(s.path("data/filler"), make([]byte, diskMiB<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk: %v", err)
		}
		s.serve(elsewhere...)
		s.run("flush")
		sameLines(t, "the archive", s.run("replay", "c", "--archive", "elsewhere", "-o", "raw"), lines)
	})
}
