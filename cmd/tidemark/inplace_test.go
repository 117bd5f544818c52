package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/hdf5"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

// scriptRows runs one of the scripts that know only ChronoLog's formats, and returns
// each chronicle's events.
func scriptRows(t *testing.T, script, dir string) map[string][]hdf5.Row {
	t.Helper()
	type printed struct {
		Chronicle, Story string
		Time, Client     uint64
		Index            uint32
		Data             []byte `json:"data_base64"`
	}
	rows := map[string][]hdf5.Row{}
	for _, e := range decodeLines[printed](t, string(testtools.Run(t, testtools.Python(t), filepath.Join("testdata", script), dir))) {
		rows[e.Chronicle] = append(rows[e.Chronicle], hdf5.Row{StoryID: hdf5.StoryID(e.Chronicle, e.Story), Time: e.Time, Client: e.Client, Index: e.Index, Payload: e.Data})
	}
	for chronicle := range rows {
		rows[chronicle] = inReplayOrder(rows[chronicle])
	}
	return rows
}

// inReplayOrder takes rows that are in order of their stories.
func inReplayOrder(rows []hdf5.Row) []hdf5.Row {
	order := func(a, b hdf5.Row) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Client, b.Client), cmp.Compare(a.Index, b.Index), bytes.Compare(a.Payload, b.Payload))
	}
	slices.SortStableFunc(rows, order)
	return slices.CompactFunc(rows, func(a, b hdf5.Row) bool { return a.StoryID == b.StoryID && order(a, b) == 0 })
}

func (s *sandbox) replayedRows(chronicle string, args ...string) []hdf5.Row {
	s.t.Helper()
	return printedRows(s.t, chronicle, s.run(append([]string{"replay", chronicle, "-o", "json"}, args...)...))
}

// fingerprints has the time and the hash of each file in an archive, but for the
// inventory, which a grapher writes when it likes.
func fingerprints(t *testing.T, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.Contains(path, "%catalog") || strings.Contains(path, "%tmp") {
			return err
		}
		content, err := os.ReadFile(path)
		check(t, err)
		info, err := entry.Info()
		check(t, err)
		all[path] = fmt.Sprint(info.ModTime(), sha256.Sum256(content))
		return nil
	}))
	return all
}

// importsOnce imports an archive twice, and checks that the second time changes nothing.
func (s *sandbox) importsOnce(dir string, events int) {
	s.t.Helper()
	if got := s.run("archive", "import", dir); !strings.HasPrefix(got, fmt.Sprintf("imported %s ", counted(uint64(events), "event"))) {
		s.t.Errorf("the import of %d events printed %q", events, got)
	}
	before := fingerprints(s.t, s.path("data/archive"))
	if got := s.run("archive", "import", dir); !strings.HasPrefix(got, "imported 0 events ") {
		s.t.Errorf("the second import printed %q", got)
	}
	s.run("flush")
	if len(before) == 0 || !maps.Equal(fingerprints(s.t, s.path("data/archive")), before) {
		s.t.Errorf("the second import has changed the archive's %d files", len(before))
	}
}

func TestChronoLogsArchiveReplaysInPlaceAndImports(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	want, events := scriptRows(t, "chronolog_archive.py", s.path("theirs")), 0
	before := fingerprints(t, s.path("theirs"))
	for chronicle, rows := range want {
		sameRows(t, chronicle+" in place", s.replayedRows(chronicle, "--archive", "theirs/"), rows)
		events += len(rows)
	}
	s.start("replay", "rack7", "gone", "--archive", "theirs").exits(exitFailed, `no story "gone"`, "1.log: its last line", `the op "checkpoint" is unknown`)
	s.start("replay", "scrapped", "--archive", "theirs").exits(exitFailed, "no story in chronicle")
	sameLines(t, "a range", s.run("replay", "rack7", "plain", "--match", "ag*", "--archive", "theirs", "--since", "1700000041", "--until", "1700000070", "-n", "3", "-o", "raw"),
		"second life 1\nin the other log 2\nsecond life 2\n")

	s.serve()
	s.importsOnce("theirs", events)
	for chronicle, rows := range want {
		sameRows(t, chronicle+" imported", s.replayedRows(chronicle), rows)
	}
	sameRows(t, "our archive in place", s.replayedRows("rack7", "--archive", "data/archive"), want["rack7"])
	if !maps.Equal(fingerprints(t, s.path("theirs")), before) {
		t.Error("the archive that was read has changed")
	}

	files, err := filepath.Glob(s.path("theirs/rack7/fans/*.2.*"))
	check(t, err)
	check(t, os.Truncate(files[0], 100))
	s.start("replay", "rack7", "--archive", "theirs").exits(exitPartial, filepath.Base(files[0]), "cut short")
	s.start("archive", "import", "theirs", "rack7", "fans").exits(exitPartial, filepath.Base(files[0]), "1 file not read")
	s.write("theirs/%manifest/3.log", "{\"op\":\"open\"}\nrubbish\n")
	s.start("replay", "x", "--archive", "theirs").exits(exitPartial, "3.log, line 2")
	s.remove("theirs/%manifest/3.log", "theirs/%manifest/2.log")
	s.start("replay", "rack7", "--archive", "theirs").exits(exitPartial, "2.log is missing")
}

func TestChronoLogsFlatFilesReplayInPlaceAndImport(t *testing.T) {
	t.Parallel()
	type expected struct {
		StoryID uint64 `json:"story_id"`
		Time    uint64
		Client  uint64 `json:"client_id"`
		Index   uint32
		Payload []byte `json:"payload_b64"`
	}
	for _, layout := range []string{"rows40", "rows48"} {
		dir, s := testtools.Data(t, "chronolog/"+layout), newSandbox(t)
		text, err := os.ReadFile(filepath.Join(dir, "expected.jsonl"))
		check(t, err)
		var want []hdf5.Row
		for _, e := range decodeLines[expected](t, string(text)) {
			want = append(want, hdf5.Row(e))
		}
		want = inReplayOrder(want)
		sameRows(t, layout+" in place", s.replayedRows("host01", "--archive", dir), want)
		server := s.serve()
		s.importsOnce(dir, len(want))
		sameRows(t, layout+" imported", s.replayedRows("host01"), want)
		server.kill()
	}
}

// writeFlat adds a file to the flat archive "flat", whose rows are of the chronicle "c".
func (s *sandbox) writeFlat(story, suffix string, rows ...hdf5.Row) {
	s.t.Helper()
	for i := range rows {
		rows[i].StoryID = hdf5.StoryID("c", story)
	}
	var content bytes.Buffer
	_, err := hdf5.Write(&content, slices.Values(rows))
	check(s.t, cmp.Or(err, os.MkdirAll(s.path("flat"), 0o700)))
	s.write(fmt.Sprintf("flat/c.%s.%d.vlen%s.h5", story, rows[0].Time/30e9*30, suffix), content.String())
}

func rowAt(second uint64, payload string) hdf5.Row {
	return hdf5.Row{Time: second * 1e9, Payload: []byte(payload)}
}

func TestFollowingAFlatArchive(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.writeFlat("s", "", rowAt(31, "a"), rowAt(33, "b"))
	follower := s.start("replay", "c", "--archive", "flat", "-f", "-n", "1", "-o", "raw", "--set", "player.archive_scan_interval_secs=0.02", "--set", "player.archive_window_secs=0")
	follower.awaits(&follower.stdout, "b\n")
	s.writeFlat("s", ".1", rowAt(31, "a"), rowAt(32, "late"), rowAt(33, "b"))
	follower.awaits(&follower.stdout, "late\n")
	s.writeFlat("s", "", rowAt(60, "c"))
	follower.awaits(&follower.stdout, "c\n")
	sameLines(t, "followed", follower.signal(syscall.SIGINT).exits(exitDone).stdout.String(), "b\nlate\nc\n")

	s.start("replay", "c", "--archive", "flat", "--server", noServer).exits(exitUsage, "no use for --server")
	s.start("replay", "c", "--archive", "").exits(exitUsage, "empty")
	s.start("replay", "c", "--archive", "flat", "--match", "[").exits(exitUsage, "malformed")
	s.start("replay", "c", "--archive", ".").exits(exitFailed, "is no archive")
	s.start("archive", "import", "absent", "--data", "data").exits(exitFailed, "does not exist")
}

func TestAnImportTakesAllThatItCan(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve("--set", "grapher.compaction_interval_secs=0.1")
	now := uint64(time.Now().Unix())
	s.writeFlat("brief", "", rowAt(60, "expired"))
	s.writeFlat("brief", "", rowAt(now, "kept"))
	s.run("archive", "import", "flat", "c", "brief")
	s.run("retain", "c", "brief", "1h", "--yes")
	eventually(t, "an expiry", func() bool { return s.run("replay", "c", "brief", "-o", "raw") == "kept\n" })

	s.writeFlat("s", "", rowAt(1, "first"), rowAt(2, strings.Repeat("x", 16<<20+1)), rowAt(3, "second"))
	s.writeFlat("s", "", rowAt(now, "last"), rowAt(now+3000, "ahead"), rowAt(now+3001, "ahead"), hdf5.Row{Time: 1 << 63})
	s.write("flat/c.s.30.vlen.h5", "rubbish")
	s.start("archive", "import", "flat").exits(exitPartial, "retention has expired", "16 MiB", "2 events from", "max_future_secs", "beyond 2262", "c.s.30.vlen.h5", "5 events refused, and 1 file")
	sameLines(t, "archived", s.run("replay", "c", "s", "--archive", "data/archive", "-o", "raw"), "first\nsecond\nlast\n")
}

func TestAnInterruptedImportIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	s.writeFlat("s", "", rowAt(1, "a"), rowAt(3, "c"))
	s.write("data/archive/c", "a file in the directory's place, which holds the flush up")
	interrupted := s.start("archive", "import", "flat")
	s.awaitEvent("c", "s", "c")
	interrupted.signal(syscall.SIGINT).exits(exitFailed, "run it again")

	check(t, os.Remove(s.path("data/archive/c")))
	s.writeFlat("s", ".1", rowAt(2, "b"), rowAt(3, "c"))
	sameLines(t, "the report", s.run("archive", "import", "flat"), "imported 1 event into 1 story; 2 already there\n")
	sameLines(t, "archived", s.run("replay", "c", "--archive", "data/archive", "-o", "raw"), "a\nb\nc\n")
}

func TestChronoLogFindsEveryEventInOurCompactedArchive(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	settings := append([]string{"--set", "grapher.removal_grace_secs=0", "--set", "grapher.compaction_interval_secs=0.1"}, noVisibilityDelay...)
	server, now := s.serve(settings...), time.Now()
	s.run("archive", "layout", "chronolog")
	load := func(age time.Duration, stories ...string) {
		c := s.connect()
		for i := range 3 {
			for _, name := range stories {
				story, err := c.Acquire(t.Context(), "c", name)
				check(t, err)
				check(t, story.AppendAt(t.Context(), now.Add(time.Duration(i)*time.Minute-age), fmt.Appendf(nil, "%s, %v old", name, age)))
				check(t, story.Release(t.Context()))
			}
			check(t, c.Flush(t.Context()))
		}
	}
	// Until a file is removed, ChronoLog still finds its events.
	agrees := func(when string, events, files int) {
		t.Helper()
		eventually(t, "files to be removed "+when, func() bool {
			found, err := filepath.Glob(s.path("data/archive/c/*/*"))
			return err == nil && len(found) <= files
		})
		want := s.replayedRows("c")
		if len(want) != events {
			t.Fatalf("%s there are %d events, want %d", when, len(want), events)
		}
		sameRows(t, "ChronoLog's reading "+when, scriptRows(t, "chronolog_reader.py", s.path("data/archive"))["c"], want)
		sameRows(t, "in place "+when, s.replayedRows("c", "--archive", "data/archive"), want)
	}

	load(100*time.Hour, "a/b", "doomed", "brief")
	s.run("archive", "compact")
	agrees("at first", 9, 3)

	// After a clean stop a log is continued, where a delete could cover an earlier process's files.
	server.kill()
	server = s.serve(settings...)
	load(2*time.Hour, "a/b", "doomed", "brief")
	server.signal(syscall.SIGTERM).exits(exitDone)
	s.serve(settings...)
	s.run("retain", "c", "brief", "50h", "--yes")
	agrees("after restarts and an expiry", 15, 11)

	s.run("destroy", "c", "doomed", "--yes")
	load(time.Hour, "doomed", "brief")
	s.run("archive", "compact")
	agrees("after a destroy", 15, 3)
}
