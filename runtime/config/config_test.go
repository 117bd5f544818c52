package config

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/settings"
)

// sources is what a test gives Load. The lists are separated by spaces.
type sources struct{ file, environ, sets string }

func (s sources) load(t *testing.T) (Config, []string, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("c.yaml", []byte(s.file), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load("c.yaml", strings.Fields(s.environ), strings.Fields(s.sets))
}

func (s sources) mustLoad(t *testing.T) Config {
	t.Helper()
	cfg, warnings, err := s.load(t)
	if err != nil || warnings != nil {
		t.Fatalf("%+q: error %v, warnings %q", s, err, warnings)
	}
	return cfg
}

func TestNothingSetGivesTheDefaults(t *testing.T) {
	if cfg, warnings, err := Load("", nil, nil); cfg != Default() || warnings != nil || err != nil {
		t.Errorf("got %+v, %q, %v", cfg, warnings, err)
	}
	for _, s := range []sources{
		{}, {file: "\ufeff"}, {file: "# nothing\r\n"}, {file: "---\n"}, {file: "{}"}, {file: "keeper:\nplayer: {}\n"},
		{environ: "TIDEMARK_SERVER=a:1 TIDEMARK_TOKEN=x TIDEMARK_TOOLS=x TIDEMARK_TEST_DATA=x TIDEMARK_SIM_SEED=1 KEEPER_X=1"},
		{environ: "TIDEMARK_SERVE_KEEPERS="},
	} {
		if cfg := s.mustLoad(t); cfg != Default() {
			t.Errorf("%+q: got %+v", s, cfg)
		}
	}
}

func TestLaterSourcesWin(t *testing.T) {
	got := sources{
		file:    "keeper: {tail_capacity: 1, max_future_secs: 1, wal_cap_mb: 1.5}",
		environ: "TIDEMARK_KEEPER_TAIL_CAPACITY=2 TIDEMARK_KEEPER_MAX_FUTURE_SECS=0.29",
		sets:    "keeper.tail_capacity=3 keeper.tail_capacity=4",
	}.mustLoad(t)
	want := Default()
	want.Keeper.TailCapacity, want.Keeper.MaxFuture, want.Keeper.WALCap = 4, 290*time.Millisecond, 1536*settings.KiB
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := Default()
	want.Keeper.TailCapacity, want.ArchiveDir = 10, "/a"
	const dir = "player:\n  story_files_dir: /a\n"
	for name, file := range map[string]string{
		"BOM and CRLF":   "\ufeffkeeper:\r\n  tail_capacity: 10\r\nplayer:\r\n  story_files_dir: /a",
		"quoted":         dir + "keeper:\n  tail_capacity: ' 10 '",
		"leading zero":   dir + "keeper:\n  tail_capacity: 010",
		"case and dash":  dir + "Keeper:\n  Tail-Capacity: 10.0",
		"dotted":         dir + "keeper.tail_capacity: 10",
		"two documents":  dir + "---\nkeeper:\n  tail_capacity: 10",
		"alias":          "player: {story_files_dir: &d /a}\ngrapher: {hdf5_archive_dir: *d}\nkeeper: {<<: {tail_capacity: 10}}",
		"JSON with tabs": "{\n\t\"keeper\":{\"tail_capacity\":1e1},\n\t\"player\": {\n\t\t\"story_files_dir\": \"/a\"}\n}",
		"both dirs":      dir + "grapher.hdf5_archive_dir: /a\nkeeper.tail_capacity: 10",
	} {
		if got := (sources{file: file}).mustLoad(t); got != want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestMemoryIsShared(t *testing.T) {
	for sets, want := range map[string][3]settings.Bytes{
		"": {128, 192, 64},
		"serve.memory_cap_mb=1024 serve.keepers=4":                        {64, 384, 128},
		"serve.keepers=2 keeper.memory_cap_mb=256 player.memory_cap_mb=1": {256, 192, 1},
	} {
		c := sources{sets: sets}.mustLoad(t)
		got := [3]settings.Bytes{c.Keeper.MemoryCap / settings.MiB, c.Grapher.MemoryCap / settings.MiB, c.Player.MemoryCap / settings.MiB}
		if got != want {
			t.Errorf("%q: got %v MiB, want %v", sets, got, want)
		}
	}
}

func TestErrors(t *testing.T) {
	for s, want := range map[sources]string{
		{file: "\nkeepr:\n  a: 1"}:                        `c.yaml:2: unknown section "keepr"; did you mean keeper?`,
		{file: "keeper:\n  tail_capcity: 1"}:              `c.yaml:2: unknown key "keeper.tail_capcity"; did you mean keeper.tail_capacity?`,
		{file: "keeper:\ntail_capacity: 1"}:               "c.yaml:2: tail_capacity is outside a section",
		{file: "keeper:\n  tail_capacity:1"}:              "c.yaml:2: keeper is a section",
		{file: "keeper:\n  tail_capacity:\n"}:             "c.yaml:2: keeper.tail_capacity needs a single value",
		{file: "keeper:\n  tail_capacity: [1]"}:           "needs a single value",
		{file: "keeper:\n\ttail_capacity: 1"}:             "c.yaml: not valid YAML or JSON: line 2",
		{file: "serve:\n keepers: 1\n Keepers: 2"}:        "is also set at c.yaml:2",
		{file: "serve:\n keepers: 1\n keepers: 2"}:        "already defined at line 2",
		{file: "- keeper"}:                                "c.yaml:1: expected sections",
		{file: "keeper:\n  wal_cap_mb: 1,5"}:              `c.yaml:2: keeper.wal_cap_mb is "1,5"; give a number of MiB`,
		{environ: "TIDEMARK_SERVE_KEEPER=2"}:              `TIDEMARK_SERVE_KEEPER: unknown key "serve.keeper"; did you mean serve.keepers?`,
		{sets: "grapher.tail_capacity=1"}:                 "did you mean keeper.tail_capacity?",
		{sets: "player.memory=1"}:                         "did you mean player.memory_cap_mb?",
		{sets: "keeper=1"}:                                "keeper is a section",
		{sets: "serve.keepers"}:                           "has no value",
		{sets: "serve.keepers=1.5"}:                       `--set: serve.keepers is "1.5"; give a whole number from 1 to 64`,
		{sets: "keeper.story_chunk_duration_secs=0"}:      "seconds from 0.001",
		{sets: "keeper.story_chunk_duration_secs=10s"}:    "give a number of seconds",
		{sets: "keeper.recording_group=0"}:                "from 1 to 4294967295",
		{sets: "keeper.recording_group=2"}:                "keeper.recording_group=2 (from --set), grapher.recording_group at its default",
		{sets: "visor.keeper_copies=4"}:                   "a whole number from 1 to 3",
		{sets: "transport=verbs"}:                         `transport is "verbs"; give auto, rdma or tcp`,
		{sets: "keeper.transport=tcp"}:                    "transport stands outside the sections",
		{file: "transprot: tcp"}:                          "did you mean the key transport?",
		{sets: keyWriteDir + "=/a " + keyReadDir + "=/b"}: "differ",
	} {
		if _, _, err := s.load(t); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+q: got %v, want %s", s, err, want)
		}
	}
	if _, _, err := Load("absent.yaml", nil, nil); err == nil || !strings.Contains(err.Error(), "absent.yaml") {
		t.Errorf("a missing file: got %v", err)
	}
}

func TestEveryNumberIsBounded(t *testing.T) {
	for key, field := range new(Config).fields() {
		if _, isText := field.(*string); isText && strings.HasPrefix(key, syslogSection) {
			continue
		}
		for _, text := range []string{"-1", "NaN", "Inf", "1e19", "1e999", "", "many"} {
			if _, _, err := Load("", nil, []string{key + "=" + text}); err == nil && field != nil && isBounded(key, text) {
				t.Errorf("%s=%s was accepted", key, text)
			}
		}
	}
}

// isBounded is false for a key that takes words, and for numbers that the planner brings into range.
func isBounded(key, text string) bool {
	if strings.HasPrefix(key, "planner.") {
		return text != "-1" && text != "1e19"
	}
	return key != "store.labels" && key != "store.location"
}

func TestWarnings(t *testing.T) {
	for s, want := range map[sources]string{
		{file: "keeper: {tail_retention_secs: 60}"}:       "c.yaml:1: keeper.tail_retention_secs is obsolete",
		{sets: "keeper.watermark_resend_timeout_secs=90"}: "(90) is not above",
		{environ: "TIDEMARK_SERVER_KEEPERS=2"}:            "did you mean TIDEMARK_SERVE_KEEPERS?",
	} {
		if _, warnings, err := s.load(t); err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], want) {
			t.Errorf("%+q: got %q, %v, want %s", s, warnings, err, want)
		}
	}
}

func TestManualListsEveryKeyWithItsDefault(t *testing.T) {
	manual, err := os.ReadFile("../../docs/reference/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	fields := new(Default()).fields()
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+\\.\\w+|transport|archive)` \\| (\\S+) \\|").FindAllStringSubmatch(string(manual), -1) {
		key, documented := row[1], row[2]
		listed = append(listed, key)
		if want := defaultText(fields[key]); documented != want {
			t.Errorf("%s: the manual says %s, and the default is %s", key, documented, want)
		}
	}
	slices.Sort(listed)
	if !slices.Equal(listed, keys) {
		t.Errorf("the manual lists\n%q\nand the keys are\n%q", listed, keys)
	}
}

func defaultText(field any) string {
	if field == nil {
		return "none"
	}
	return format(field)
}

func TestADaemonGoesByItsOwnSection(t *testing.T) {
	sets := strings.Fields("serve.memory_cap_mb=64 keeper.recording_group=2 player.memory_cap_mb=32 " + keyWriteDir + "=/w " + keyReadDir + "=/r")
	for d, want := range map[Daemon]string{Visor: `256 ""`, Keeper: `256 ""`, Grapher: `256 "/w"`, Player: `32 "/r"`} {
		cfg, _, err := d.Load("", []string{"TIDEMARK_TRANSPORT=TCP"}, sets)
		if got := fmt.Sprintf("%d %q", cfg.MemoryCap()/settings.MiB, cfg.ArchiveDir); err != nil || got != want {
			t.Errorf("%s: got %s, %v, want %s", d, got, err, want)
		}
		if cfg.Visor.KeeperCopies != 2 || cfg.Transport != TCP {
			t.Errorf("%s: got %+v", d, cfg)
		}
	}

	running, next := Keeper.defaults(), Keeper.defaults()
	next.Transport, next.Keeper.TailCapacity, next.Player.ScanInterval, next.Grapher.Group = RDMA, 1, 1, 2
	want := "[keeper.tail_capacity from 65536 to 1] [transport from auto to rdma]"
	if got := fmt.Sprint(running.Reload(next)); got != want {
		t.Errorf("a keeper's reload gives %s, want %s", got, want)
	}
}
