package config

import (
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/settings"
)

// reloaded returns the planner's settings, and the warnings, after a start with some and a reload with others.
func reloaded(t *testing.T, atStart, atReload string) (settings.Planner, string) {
	t.Helper()
	running := sources{sets: atStart}.mustLoad(t)
	next, warnings, err := running.LoadAgain("", nil, strings.Fields(atReload))
	if err != nil {
		t.Fatal(err)
	}
	if _, deferred := running.Reload(next); deferred != nil {
		t.Errorf("a restart is needed for %v", deferred)
	}
	return running.Visor.Planner, strings.Join(warnings, "\n")
}

func wantRefused(t *testing.T, s sources, phrase string) {
	t.Helper()
	if _, _, err := s.load(t); err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("%+q: got %v, want %s", s, err, phrase)
	}
}

func TestAReloadUsesTheNearestBoundAndLogsBothValues(t *testing.T) {
	p, log := reloaded(t, "", "planner.chunks_loop_min_time=5 planner.chunks_loop_max_cps=2e7 planner.replications_delay_init=-3")
	if p.LoopMinTime != time.Minute || p.LoopMaxRate != 1e7 || p.InitialDelay != 0 {
		t.Errorf("got %+v", p)
	}
	for _, want := range []string{"is 5, which is out of range: using 60", "is 20000000, which is out of range: using 10000000"} {
		if !strings.Contains(log, want) {
			t.Errorf("the log lacks %q:\n%s", want, log)
		}
	}
}

func TestShortCapListsLoadAsOutdated(t *testing.T) {
	for text, want := range map[string]settings.Caps{
		"3": {3, 3, 3, 3, 3}, "1,4,2,3": {1, 4, 2, 3, 4}, "1.25, 2,3,4,5": {1.25, 2, 3, 4, 5}, "[5, 4, 3, 2, 1]": {5, 4, 3, 2, 1},
	} {
		cfg, warnings, err := sources{file: "planner:\n  CHUNKS_READ_REP_LIMIT: " + text}.load(t)
		outdated := len(warnings) == 1 && strings.Contains(warnings[0], "outdated")
		if err != nil || cfg.Visor.Planner.ReadCaps != want || outdated != (strings.Count(text, ",") < 4) {
			t.Errorf("%s: got %v, %q, %v", text, cfg.Visor.Planner.ReadCaps, warnings, err)
		}
	}
}

func TestABadCapListIsFatalAtStartAndKeptOutOfAReload(t *testing.T) {
	wantRefused(t, sources{file: "planner: {chunks_write_rep_limit: '1,2'}"}, "c.yaml:1: planner.chunks_write_rep_limit")
	p, log := reloaded(t, "planner.chunks_write_rep_limit=5,4,3,2,1", "planner.chunks_write_rep_limit=1,2 planner.repair_strict=yes")
	if p.WriteCaps != (settings.Caps{5, 4, 3, 2, 1}) || !p.Strict || !strings.Contains(log, "keeping 5,4,3,2,1") {
		t.Errorf("got %+v, %s", p, log)
	}
}

func TestDeletionLimitsFollowEachOther(t *testing.T) {
	wantRefused(t, sources{sets: "planner.chunks_soft_del_limit=0"}, "nothing would ever be deleted")
	for sets, want := range map[string][2]int{
		"planner.chunks_soft_del_limit=4": {4, 12},
		"planner.chunks_hard_del_limit=6": {6, 6},
		"planner.chunks_soft_del_limit=0": {7, 9},
	} {
		p, _ := reloaded(t, "planner.chunks_soft_del_limit=7 planner.chunks_hard_del_limit=9", sets)
		if soft, hard := p.DeleteLimits(); [2]int{soft, hard} != want {
			t.Errorf("%s: got %d and %d, want %v", sets, soft, hard, want)
		}
	}
}

func TestTheArchiveIsOfOneKind(t *testing.T) {
	for _, s := range []sources{{file: "archive: Stores"}, {environ: "TIDEMARK_ARCHIVE=stores"}, {sets: "archive=stores"}} {
		if got := s.mustLoad(t).Archive; got != InStores {
			t.Errorf("%+q: got %s", s, got)
		}
	}
	wantRefused(t, sources{file: "archive: stores", sets: "player.story_files_dir=/a"}, "name two archives")
	wantRefused(t, sources{file: "archive: /srv/archive"}, "a directory's path goes in grapher.hdf5_archive_dir")
	wantRefused(t, sources{sets: "grapher.archive=stores"}, "outside the sections")
	wantRefused(t, sources{sets: "visor.repair_strict=true"}, "did you mean planner.repair_strict?")
	wantRefused(t, sources{sets: "store.labels=A1"}, "store.labels")
}
