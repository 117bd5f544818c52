package config

import (
	_ "embed"
	"slices"
	"strings"
	"testing"
	"time"
)

//go:embed testdata/chronolog.json
var chronoLogFile string

// edited returns the sample with each old text replaced by the one after it.
func edited(t *testing.T, oldNew ...string) sources {
	t.Helper()
	for pair := range slices.Chunk(oldNew, 2) {
		if !strings.Contains(chronoLogFile, pair[0]) {
			t.Fatalf("the sample has no %s", pair[0])
		}
	}
	return sources{file: strings.NewReplacer(oldNew...).Replace(chronoLogFile)}
}

func chronoLogConfig() Config {
	c := Default()
	c.Keeper.Group, c.Grapher.Group, c.Player.Group = 12, 12, 12
	c.Keeper.Window, c.Keeper.TailCapacity = 4*time.Second, 2000
	c.Grapher.Acceptance, c.Grapher.ReportInterval = 45*time.Second, 2*time.Second
	c.Player.ScanInterval, c.Player.ArchiveWindow, c.ArchiveDir = 3*time.Second, 20*time.Second, "/srv/stories"
	return c
}

func TestChronoLogFileLoadsWithOneWarning(t *testing.T) {
	cfg, warnings, err := edited(t).load(t)
	if err != nil || cfg != chronoLogConfig() {
		t.Fatalf("got %+v, %v", cfg, err)
	}
	want := "c.yaml: these ChronoLog settings do not apply and are ignored: clock; authentication; chrono_visor; " +
		"in chrono_keeper: KeeperRecordingService, DataStoreInternals.max_story_chunk_size, " +
		"DataStoreInternals.watermark_report_interval_secs, Extractors, ExtractionModule.extraction_stream_count, " +
		"ExtractionModule.extractors.onward.receiving_endpoint; " +
		"in chrono_grapher: ExtractionModule.extractors.sheets (csv_extractor); " +
		"in chrono_player: DataStoreInternals.acceptance_window_secs"
	if !slices.Equal(warnings, []string{want}) {
		t.Errorf("got %q\nwant %q", warnings, want)
	}
}

func TestChronoLogFileServesEachDaemon(t *testing.T) {
	want := chronoLogConfig()
	want.Keeper.MemoryCap, want.Grapher.MemoryCap, want.Player.MemoryCap = 256<<20, 256<<20, 256<<20
	for d, archive := range map[Daemon]string{Visor: "", Keeper: "", Grapher: want.ArchiveDir, Player: want.ArchiveDir} {
		want.Daemon, want.ArchiveDir, want.Visor.KeeperCopies = d, archive, 2
		if cfg, _, err := d.Load("testdata/chronolog.json", nil, nil); err != nil || cfg != want {
			t.Errorf("%s: got %+v, %v", d, cfg, err)
		}
	}
}

func TestChronoLogFileInOtherForms(t *testing.T) {
	for name, s := range map[string]sources{
		"escaped slashes": edited(t, "/", `\/`),
		"tabs and CRLF":   edited(t, "  ", "\t", "\n", "\r\n"),
		"one line":        edited(t, "\n", "", " ", ""),
		"lower case":      {file: strings.ToLower(chronoLogFile)},
		"a dotted label":  edited(t, `"files"`, `"files.v2"`),
		"both generations": edited(t, `"chrono_grapher": {`,
			`"chrono_grapher": {"Extractors": {"story_files_dir": "/srv/stories"},`),
	} {
		if cfg, warnings, err := s.load(t); err != nil || cfg != chronoLogConfig() || len(warnings) != 1 {
			t.Errorf("%s: got %+v, %q, %v", name, cfg, warnings, err)
		}
	}
	old := sources{file: `{"chrono_grapher": {"Extractors": {"story_files_dir": "/old"}}}`}
	if cfg := old.mustLoad(t); cfg.ArchiveDir != "/old" {
		t.Errorf("Extractors puts the archive in %q", cfg.ArchiveDir)
	}
}

func TestChronoLogFileJoinsOtherSources(t *testing.T) {
	s := edited(t, `"clock"`, `"serve": {"keepers": 2}, "clock"`)
	s.environ, s.sets = "TIDEMARK_KEEPER_TAIL_CAPACITY=7", "player.archive_scan_interval_secs=1"
	cfg, _, err := s.load(t)
	if err != nil || cfg.Serve.Keepers != 2 || cfg.Keeper.TailCapacity != 7 || cfg.Player.ScanInterval != time.Second {
		t.Errorf("got %+v, %v", cfg, err)
	}
}

func TestChronoLogWarnings(t *testing.T) {
	for s, want := range map[sources]string{
		edited(t, singleExtractor, dualExtractor):                "c.yaml:19: " + dualExtractor + " acts as " + singleExtractor,
		edited(t, "max_story_chunk_size", "tail_retention_secs"): "c.yaml:9: keeper.tail_retention_secs is obsolete",
		edited(t, "archive_window_secs", "tail_retention_secs"):  "c.yaml:47: keeper.tail_retention_secs is obsolete",
		edited(t, "/srv/stories", "/tmp"):                        "c.yaml:36: the archive is in /tmp",
	} {
		_, warnings, err := s.load(t)
		if err != nil || len(warnings) != 2 || !strings.Contains(strings.Join(warnings, "\n"), want) {
			t.Errorf("got %q, %v, want %s", warnings, err, want)
		}
	}
}

func TestChronoLogErrors(t *testing.T) {
	const archive, read = `"hdf5_archive_dir": "/srv/stories"`, `"story_files_dir": "/srv/stories"`
	for _, c := range []struct{ old, edit, want string }{
		{"/srv/stories", "@PREFIX@/out", `:36: chrono_grapher.ExtractionModule.extractors.files.hdf5_archive_dir is "@PREFIX@/out", which is a template's placeholder`},
		{read, `"story_files_dir": "/path/to/files"`, `:45: chrono_player.ArchiveReaders.story_files_dir is "/path/to/files", which is a`},
		{"2000", "@TAIL@", ":11: @TAIL@ is a template's placeholder"},
		{"2000", "${TAIL}", ":11: ${TAIL} is a template's placeholder"},
		{"2000", "-1", `:11: keeper.tail_capacity is "-1"; give a whole number`},
		{"2000", "{}", ":11: keeper.tail_capacity needs a single value"},
		{read, `"story_files_dir": "/tmp"`, "c.yaml:36) and player.story_files_dir=/tmp (from c.yaml:45) differ"},
		{`"csv_extractor", "csv_`, `"hdf5_extractor", "hdf5_`, `is "/srv/stories", but c.yaml:33 puts the archive in "/srv/csv"`},
		{"12,\n    \"Keeper", "13,\n    \"Keeper", "groups differ: keeper.recording_group=13 (from c.yaml:6)"},
		{`"clock"`, `"keeper": {"tail_capacity": 1}, "clock"`, ":11: keeper.tail_capacity is also set at c.yaml:2"},
		{"tail_capacity", "tail_capcity", `:11: unknown key "chrono_keeper.DataStoreInternals.tail_capcity"; did you mean tail_capacity?`},
		{"ArchiveReaders", "ArchiveReader", "did you mean ArchiveReaders?"},
		{"chrono_player", "chronoplayer", `:41: unknown section "chronoplayer"; did you mean chrono_player?`},
		{"hdf5_extractor", "hdf_extractor", `:35: unknown extractor type "hdf_extractor"; did you mean hdf5_extractor?`},
		{`"type": "hdf5_extractor",`, "", `:34: chrono_grapher.ExtractionModule.extractors.files has no "type"`},
		{archive, `"dir": "/srv"`, `has no "hdf5_archive_dir"`},
		{`{"acceptance_window_secs": 99}`, "99", ":43: chrono_player.DataStoreInternals is a block"},
		{`"tail_capacity"`, `/* ours */ "tail_capacity"`, ":11: JSON has no comments"},
		{"2000,", "2000, // ours", ":11: // begins a comment"},
	} {
		if _, _, err := edited(t, c.old, c.edit).load(t); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.edit, err, c.want)
		}
	}
}
