//go:build linux

package catalog

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

func sockets(t *testing.T) (open []string) {
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	must(t, err)
	for _, path := range descriptors {
		if target, _ := os.Readlink(path); strings.HasPrefix(target, "socket:") {
			open = append(open, target)
		}
	}
	return open
}

func TestOpensNoSocket(t *testing.T) {
	before := sockets(t)
	c := embedded(t, t.TempDir())
	lease, err := c.Grant(time.Hour)
	must(t, err)
	must(t, c.Renew(lease))
	must(t, put(c, "k", "v", lease))
	if after := sockets(t); !slices.Equal(after, before) {
		t.Errorf("the sockets were %v, and are %v", before, after)
	}
}

// smallDisk mounts a disk that only this test sees. For that the test runs again
// in namespaces of its own; in the first run, smallDisk returns "".
func smallDisk(t *testing.T) string {
	const variable = "CATALOG_TEST_DISK"
	if dir := os.Getenv(variable); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=32m"); err != nil {
			t.Skipf("cannot mount a small disk: %v", err)
		}
		return dir
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"="+t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := cmd.CombinedOutput()
	if cmd.Process == nil || strings.Contains(string(output), "--- SKIP") {
		t.Skipf("this system gives a test no disk of its own: %v\n%s", err, output)
	}
	if err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
	return ""
}

func TestFullDiskRefusesChangesUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	if disk == "" {
		return
	}
	wantFull := func(_ any, err error) {
		t.Helper()
		if !errors.Is(err, env.ErrNoSpace) {
			t.Fatalf("got %v, want %v", err, env.ErrNoSpace)
		}
	}
	c := embedded(t, filepath.Join(disk, "catalog"))
	must(t, put(c, "k", "before", 0))
	c.etcd.Server.Backend().ForceCommit() // or it would race with the filler

	filler := filepath.Join(disk, "filler")
	free, err := c.home.dir.Free()
	must(t, err)
	must(t, os.WriteFile(filler, make([]byte, free-reserveBytes/2), 0o600))
	wantFull(nil, put(c, "k", "refused", 0))
	wantFull(c.Grant(time.Hour))
	wantFull(Embed(filepath.Join(disk, "another"), nil))
	if got := string(get(t, c, "k").Value); got != "before" {
		t.Errorf("read %q from a full disk", got)
	}

	must(t, os.Remove(filler))
	must(t, put(c, "k", "after", 0))
}
