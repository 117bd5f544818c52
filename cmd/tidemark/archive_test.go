package main

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/hdf5"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

// printedRows parses -o json with nothing of ours but the story's hash.
func printedRows(t *testing.T, chronicle, output string) (rows []hdf5.Row) {
	t.Helper()
	type printed struct {
		Time   time.Time
		Story  string
		Client uint64 `json:",string"`
		Index  uint32
		Data   string
		Binary []byte `json:"data_base64"`
	}
	for _, e := range decodeLines[printed](t, output) {
		rows = append(rows, hdf5.Row{
			StoryID: hdf5.StoryID(chronicle, e.Story), Time: uint64(e.Time.UnixNano()), Client: e.Client, Index: e.Index,
			Payload: append(e.Binary, e.Data...),
		})
	}
	return rows
}

func sameRows(t *testing.T, what string, got, want []hdf5.Row) {
	t.Helper()
	if diff := testtools.DiffRows(got, want); diff != "" {
		t.Errorf("%s: %s", what, diff)
	}
}

// drawnRows have times that tie, crowd and lie years apart, and payloads from
// nothing to more than a heap collection holds.
var drawnRows = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) hdf5.Row {
	const march2024 = 1_709_251_200e9
	times := rapid.OneOf(rapid.Uint64Range(0, march2024), rapid.Uint64Range(march2024, march2024+100e9), rapid.Just[uint64](march2024))
	payload := rapid.SliceOfN(rapid.Byte(), 0, 40).Draw(t, "payload")
	if rapid.IntRange(0, 99).Draw(t, "size") == 42 {
		payload = bytes.Repeat(append(payload, 0xff), 70_000/(len(payload)+1))
	}
	return hdf5.Row{Time: times.Draw(t, "time"), Payload: payload}
}), 100, 400)

// loadDrawn appends in rounds, each flushed to files of its own, and returns
// the times and payloads in the order in which they must replay.
func loadDrawn(s *sandbox, story string, seed int) (want []hdf5.Row) {
	for round := range 3 {
		var input strings.Builder
		rows := drawnRows.Example(seed*3 + round)
		for _, r := range rows {
			at := time.Unix(0, int64(r.Time)).UTC().Format(time.RFC3339Nano)
			fmt.Fprintf(&input, "{\"time\":%q,\"data_base64\":%q}\n", at, base64.StdEncoding.EncodeToString(r.Payload))
		}
		s.write("input", input.String())
		s.run("append", "c", story, "input", "--format", "events")
		s.run("flush", "c", story)
		want = append(want, rows...)
	}
	slices.SortStableFunc(want, func(a, b hdf5.Row) int { return cmp.Compare(a.Time, b.Time) })
	return want
}

func TestLibhdf5AgreesWithReplay(t *testing.T) {
	t.Parallel()
	for _, layout := range []string{"columns", "columns-zstd", "chronolog"} {
		t.Run(layout, func(t *testing.T) {
			t.Parallel()
			compareWithLibhdf5(t, layout)
		})
	}
}

func compareWithLibhdf5(t *testing.T, layout string) {
	h5dumps, h5py, s := testtools.H5Dumps(t), testtools.H5pyRows, newSandbox(t)
	if layout == "columns-zstd" {
		h5dumps, h5py = nil, testtools.PluginRows
	}
	s.serve(noVisibilityDelay...)
	s.run("archive", "layout", layout)
	var replayed []hdf5.Row
	for seed, story := range []string{"plain", "a/b%c", "..", "", "x.y", "größe"} {
		want := loadDrawn(s, story, seed)
		got := printedRows(t, "c", s.run("replay", "c", story, "-o", "json"))
		if !slices.EqualFunc(got, want, func(a, b hdf5.Row) bool { return a.Time == b.Time && bytes.Equal(a.Payload, b.Payload) }) {
			t.Fatalf("story %q replays %d events that are not the %d appended", story, len(got), len(want))
		}
		replayed = append(replayed, got...)
	}
	byKey := func(rows []hdf5.Row) []hdf5.Row {
		return slices.SortedFunc(slices.Values(rows), func(a, b hdf5.Row) int {
			return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Client, b.Client), cmp.Compare(a.Index, b.Index))
		})
	}
	replayed = byKey(replayed)

	files, err := filepath.Glob(s.path("data/archive/c/*/*"))
	check(t, err)
	listed := strings.Fields(s.run("archive", "ls", "-o", "paths"))
	t.Logf("%d events in %d files, read by %q and h5py", len(replayed), len(files), h5dumps)
	if len(listed) != len(files) {
		t.Errorf("archive ls has %d files, and the directory %d", len(listed), len(files))
	}
	sameRows(t, "archive cat", byKey(printedRows(t, "c", s.run(append([]string{"archive", "cat", "-o", "json"}, listed...)...))), replayed)
	for i := 0; i < len(replayed) && layout != "chronolog"; i++ {
		replayed[i].StoryID = 0 // No column has it.
	}
	for _, h5dump := range h5dumps {
		sameRows(t, h5dump, byKey(slices.Concat(testtools.H5DumpRows(t, h5dump, files...)...)), replayed)
	}
	sameRows(t, "h5py", byKey(slices.Concat(h5py(t, files...)...)), replayed)
}

func TestArchiveCatReadsChronoLogFiles(t *testing.T) {
	t.Parallel()
	type expected struct {
		File    string
		StoryID uint64 `json:"story_id"`
		Time    uint64
		Client  uint64 `json:"client_id"`
		Index   uint32
		Payload []byte `json:"payload_b64"`
	}
	s := newSandbox(t)
	for _, layout := range []string{"rows40", "rows48"} {
		dir := testtools.Data(t, "chronolog/"+layout)
		text, err := os.ReadFile(filepath.Join(dir, "expected.jsonl"))
		check(t, err)
		want := map[string][]hdf5.Row{}
		for _, e := range decodeLines[expected](t, string(text)) {
			want[e.File] = append(want[e.File], hdf5.Row{StoryID: e.StoryID, Time: e.Time, Client: e.Client, Index: e.Index, Payload: e.Payload})
		}
		files, err := filepath.Glob(filepath.Join(dir, "*.h5"))
		check(t, err)
		if len(files) == 0 || len(files) != len(want) {
			t.Fatalf("%s has %d files, and rows are expected of %d", dir, len(files), len(want))
		}
		for _, file := range files {
			sameRows(t, file, printedRows(t, "host01", s.run("archive", "cat", file, "-o", "json")), want[filepath.Base(file)])
		}
	}
}

func TestDottedNamesInTheFlatLayout(t *testing.T) {
	stories := storiesByID("/archive/rack.7.fan.rpm.1790713770.vlen.1.h5")
	if got := stories[hdf5.StoryID("rack.7", "fan.rpm")]; got != "fan.rpm" {
		t.Errorf("the story is %q", got)
	}
}

func TestDamagedArchiveFile(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := s.serve(noVisibilityDelay...)
	for i := range 2 {
		s.write("input", numberedLines(100*i, 100*i+100))
		s.run("append", "c", "s", "input")
		s.run("flush")
	}
	files := strings.Fields(s.run("archive", "ls", "-o", "paths"))
	server.kill()
	damaged, sound := files[0], files[len(files)-1]
	content, err := os.ReadFile(damaged)
	check(t, err)
	soundLines, damagedLines := s.run("archive", "cat", sound, "-o", "raw"), s.run("archive", "cat", damaged, "-o", "raw")

	for name, damage := range map[string]func() error{
		"a changed byte": func() error {
			check(t, os.WriteFile(damaged, content, 0o600))
			s.spoil(damaged)
			return nil
		},
		"cut short": func() error { return os.WriteFile(damaged, content[:len(content)/2], 0o600) },
		"removed":   func() error { return os.RemoveAll(damaged) },
	} {
		check(t, damage())
		status := exitPartial
		if name == "removed" {
			status = exitFailed
		}
		for _, c := range []*child{
			s.start("replay", "c", "-o", "raw", "--data", "data", "--set", "player.keeper_timeout_secs=0.5").exits(exitPartial, filepath.Base(damaged)),
			s.start("archive", "cat", damaged, sound, "-o", "raw").exits(status, damaged),
		} {
			if out := c.stdout.String(); !strings.HasSuffix(out, soundLines) || !strings.Contains(damagedLines, strings.TrimSuffix(out, soundLines)) {
				t.Errorf("%s: %q printed\n%s", name, c.cmd.Args, out)
			}
		}
	}
	s.start("archive", "cat", "input").exits(exitPartial, "input: ", "HDF5")
}
