//go:build linux

package catalog

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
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

func TestFullDiskRefusesChangesUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	testtools.WithSmallDisk(t, 32, func(disk string) { fillAndFree(t, disk) })
}

func fillAndFree(t *testing.T, disk string) {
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
	wantFull(Embed(filepath.Join(disk, "another"), 0, nil))
	if got := string(get(t, c, "k").Value); got != "before" {
		t.Errorf("read %q from a full disk", got)
	}

	must(t, os.Remove(filler))
	must(t, put(c, "k", "after", 0))
}
