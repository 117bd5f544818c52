package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

const noDelay = "keeper.archive_visibility_delay_secs=0"

func TestBenchMeasuresARunningServerAndLeavesNothing(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve("--set", noDelay)
	out := s.run("bench", "--server", s.server, "--events", "5000", "--rounds", "2")
	if !strings.Contains(out, "durable appends") || !strings.Contains(out, "from the archive") || s.run("ls") != "" {
		t.Errorf("bench printed:\n%s\nand left %q", out, s.run("ls"))
	}
	s.start("bench", "--size", "4").exits(exitUsage, "--size must be")
	s.start("bench", "--set", "keeper.typo=1").exits(exitFailed, "did not start", "typo")
}

func TestBenchMeasuresValkeyInTheSameRun(t *testing.T) {
	t.Parallel()
	s, valkey := newSandbox(t), testtools.Program(t, "valkey-server")
	var r benchReport
	check(t, json.Unmarshal([]byte(s.run("bench", "--valkey", valkey, "--events", "50000", "--rounds", "1", "--set", noDelay, "-o", "json")), &r))
	for _, got := range append(r.Tidemark, r.Valkey...) {
		if got.Append <= 0 || got.Replay <= 0 || got.PeakBytes < 1<<20 {
			t.Errorf("a figure is missing from %+v", got)
		}
	}
	if left, _ := filepath.Glob(s.path("tidemark-bench-*")); len(r.Tidemark) != 1 || len(r.Valkey) != 1 || len(left) > 0 {
		t.Errorf("got %+v, and %v is left", r, left)
	}
}
