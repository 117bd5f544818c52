package main

import (
	"os"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/internal/admin"
	"github.com/tidemark-log/tidemark/internal/local"
)

func hasRisk(phrase string, times int) func(admin.Status) bool {
	return func(r admin.Status) bool { return strings.Count(strings.Join(r.Risks, "\n"), phrase) == times }
}

func (s *sandbox) wantEmpty(dir string) {
	s.t.Helper()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		s.t.Errorf("%s should be empty: %v, %v", dir, entries, err)
	}
}

// A rename stands in for a mount, which an open handle does not follow either.
func TestStoresLeaveEmptyMountPointsAlone(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.startStores(2)
	s.appendLines("before", "one\n")
	s.run("flush")
	disks := []string{s.disk(1), s.disk(2)}
	unmount := func(disk string) {
		check(t, os.Rename(disk, disk+".real"))
		check(t, os.Mkdir(disk, 0o700))
	}
	s.killCluster(func(d local.Daemon) bool { return d.Name() == "store-1" })
	unmount(disks[0])
	s.restartStore(disks[0])
	unmount(disks[1]) // under its running store
	s.appendLines("during", "two\n")
	s.awaitStatus("both disks to be refused", hasRisk("it is empty, and the catalog remembers disk", 2))
	s.start("status", "--check").exits(exitFailed, "mount that disk there", "tidemark store replace")

	for _, disk := range disks {
		s.wantEmpty(disk)
		check(t, os.Remove(disk))
		check(t, os.Rename(disk+".real", disk))
	}
	s.awaitStatus("the disks to be in use again", func(r admin.Status) bool { return !r.AtRisk })
	s.run("flush")
	sameLines(t, "the chronicle", s.run("replay", "c", "-o", "raw"), "one\ntwo\n")
	s.start("store", "replace", s.storeOn(disks[0]).ID).exits(exitFailed, "no such disk out of use")
}
