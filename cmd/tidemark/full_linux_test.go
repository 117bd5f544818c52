package main

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// isolatedVariable marks the run of a test that has mounts of its own.
const isolatedVariable = "TEST_HAS_OWN_MOUNTS"

func rerunWithOwnMounts(t *testing.T) {
	unshare := []string{"--user", "--map-root-user", "--mount"}
	if out, err := exec.Command("unshare", append(unshare, "mount", "-t", "tmpfs", "tmpfs", t.TempDir())...).CombinedOutput(); err != nil {
		t.Skipf("this system gives a test no disk of its own: %v: %s", err, out)
	}
	cmd := exec.CommandContext(t.Context(), "unshare", append(unshare, os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")...)
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	out, err := cmd.CombinedOutput()
	if t.Logf("%s", out); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Errorf("the run with its own mounts: %v", err)
	}
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	if os.Getenv(isolatedVariable) == "" {
		rerunWithOwnMounts(t)
		return
	}
	s := newSandbox(t)
	check(t, os.Mkdir(s.path("data"), 0o700))
	check(t, syscall.Mount("tmpfs", s.path("data"), "tmpfs", 0, "size=96m"))
	t.Cleanup(func() { check(t, syscall.Unmount(s.path("data"), syscall.MNT_DETACH)) })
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
