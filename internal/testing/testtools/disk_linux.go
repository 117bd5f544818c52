package testtools

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// isolatedVariable marks the run of a test that has mounts of its own.
const isolatedVariable = "TEST_HAS_OWN_MOUNTS"

// WithSmallDisk calls test with a directory on a file system of that many MiB,
// which only the test and the programs it starts can see. That needs namespaces,
// so t, a top-level test, runs again in a process of its own. It is skipped
// where the system does not allow that.
func WithSmallDisk(t *testing.T, sizeMiB int, test func(dir string)) {
	t.Helper()
	if os.Getenv(isolatedVariable) == "" {
		rerunWithOwnMounts(t)
		return
	}
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%dm", sizeMiB)); err != nil {
		t.Skipf("cannot mount a small disk: %v", err)
	}
	t.Cleanup(func() {
		if err := syscall.Unmount(dir, syscall.MNT_DETACH); err != nil {
			t.Errorf("unmounting %s: %v", dir, err)
		}
	})
	test(dir)
}

func rerunWithOwnMounts(t *testing.T) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := cmd.CombinedOutput()
	ended := func(result string) bool { return strings.Contains(string(output), "--- "+result+": "+t.Name()+" ") }
	if cmd.Process == nil || ended("SKIP") {
		t.Skipf("this system gives a test no disk of its own: %v\n%s", err, output)
	}
	t.Logf("%s", output)
	if err != nil || !ended("PASS") {
		t.Errorf("the run with its own mounts did not pass: %v", err)
	}
}
