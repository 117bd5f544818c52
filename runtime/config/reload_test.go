package config

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestReloadTakesOnlyWhatCanChange(t *testing.T) {
	const live = "keeper.retention_cap_mb=0.5 player.keeper_timeout_secs=1.1"
	running, next := Default(), sources{sets: live + " grapher.story_chunk_duration_secs=5 player.story_files_dir=/a/"}.mustLoad(t)
	const wantDeferred = `[grapher.story_chunk_duration_secs from 30 to 5 grapher.hdf5_archive_dir from none to "/a"]`
	for _, wantTaken := range []string{"[keeper.retention_cap_mb from 4096 to 0.5 player.keeper_timeout_secs from 5 to 1.1]", "[]"} {
		if taken, deferred := running.Reload(next); fmt.Sprint(taken) != wantTaken || fmt.Sprint(deferred) != wantDeferred {
			t.Errorf("took %v and deferred %v", taken, deferred)
		}
		if want := (sources{sets: live}).mustLoad(t); running != want {
			t.Errorf("got %+v, want %+v", running, want)
		}
	}
}

func TestManualMarksTheReloadableKeys(t *testing.T) {
	manual, err := os.ReadFile("../../docs/reference/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	var marked []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+\\.\\w+)` \\| \\S+ \\| yes \\|").FindAllStringSubmatch(string(manual), -1) {
		marked = append(marked, row[1])
	}
	slices.Sort(marked)
	if !slices.Equal(marked, reloadable) {
		t.Errorf("the manual marks\n%s\nand the list has\n%s", strings.Join(marked, " "), strings.Join(reloadable, " "))
	}
}
