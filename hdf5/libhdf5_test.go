package hdf5_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tidemark-log/tidemark/hdf5"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

func save(t *testing.T, name string, rows []hdf5.Row) string {
	path := filepath.Join(t.TempDir(), name+".h5")
	must(t, os.WriteFile(path, encode(t, slices.Values(rows)), 0o644))
	return path
}

func load(t *testing.T, path string) []byte {
	file, err := os.ReadFile(path)
	must(t, err)
	return file
}

// checkReadersAgree has every reader read a file of each set of rows.
func checkReadersAgree(t *testing.T, cases map[string][]hdf5.Row) {
	names := slices.Sorted(maps.Keys(cases))
	var paths []string
	for _, name := range names {
		path := save(t, name, cases[name])
		wantRows(t, name, scanAll(t, open(t, load(t, path)), 64<<10), cases[name])
		paths = append(paths, path)
	}
	check := func(t *testing.T, reader string, got [][]hdf5.Row) {
		for i, name := range names {
			wantRows(t, reader+" on "+name, got[i], cases[name])
		}
	}
	t.Run("h5py", func(t *testing.T) { check(t, "h5py", testtools.H5pyRows(t, paths...)) })
	t.Run("h5dump", func(t *testing.T) {
		for _, h5dump := range testtools.H5Dumps(t) {
			t.Run("build", func(t *testing.T) {
				t.Parallel()
				check(t, h5dump, testtools.H5DumpRows(t, h5dump, paths...))
			})
		}
	})
}

func TestLibhdf5ReadsEveryShape(t *testing.T) {
	checkReadersAgree(t, map[string][]hdf5.Row{
		"no rows":                   nil,
		"no heap":                   sized(0, 0, 0),
		"some empty payloads":       sized(0, 1, 0, 8, 9, 0),
		"room for only a header":    sized(4096 - 48),
		"no room for a header":      sized(4096 - 40),
		"smallest collection, full": sized(4096 - 32),
		"largest collection, full":  sized(65536-32, 30_000, 65536-48-30_000, 1),
		"above a collection":        sized(3, 65536-31, 70_001, 0, 4),
		"many collections":          sized(slices.Repeat([]int{1, 2, 3, 4, 5, 6, 7, 100}, 1500)...),
	})
}

func TestLibhdf5ReadsLargestPayload(t *testing.T) {
	if testing.Short() {
		t.Skip("h5dump takes seconds to print 16 million numbers")
	}
	checkReadersAgree(t, map[string][]hdf5.Row{"16 MiB": sized(3, 16<<20, 4)})
}

func TestLibhdf5ReadsGeneratedRows(t *testing.T) {
	cases := map[string][]hdf5.Row{}
	for seed := range 25 {
		cases[fmt.Sprint("seed ", seed)] = anyRows.Example(seed)
	}
	checkReadersAgree(t, cases)
}

// rewrite has h5py write rows in several ways, and returns where.
func rewrite(t *testing.T, rows []hdf5.Row, variants ...string) (dir string) {
	dir = t.TempDir()
	testtools.Run(t, testtools.Python(t), append([]string{"testdata/rewrite.py", save(t, "source", rows), dir}, variants...)...)
	return dir
}

func TestReadsWhatLibhdf5Writes(t *testing.T) {
	// Mixed lengths make libhdf5 go back to fill earlier collections.
	random, lengths := rand.New(rand.NewPCG(1, 2)), make([]int, 600)
	for i := range lengths {
		lengths[i] = random.IntN(1 << random.IntN(18))
	}
	rows := sized(lengths...)
	check := func(t *testing.T, path string) {
		f := open(t, load(t, path))
		if f.Checksummed() {
			t.Error("it passes for checksummed")
		}
		for _, bufferBytes := range []int{1 << 10, 64 << 10, 4 << 20} {
			wantRows(t, "all", scanAll(t, f, bufferBytes), rows)
		}
		checkTimes(t, f, rows)
	}
	variants := []string{"rows48", "rows40", "shuffled", "v108", "annotated"}
	dir := rewrite(t, rows, variants...)
	for _, variant := range variants {
		t.Run(variant, func(t *testing.T) { check(t, filepath.Join(dir, variant+".h5")) })
	}
	t.Run("h5repack", func(t *testing.T) {
		repacked := filepath.Join(dir, "repacked.h5")
		testtools.Run(t, testtools.Program(t, "h5repack"), "--latest", "--compact=8", filepath.Join(dir, "rows48.h5"), repacked)
		check(t, repacked)
	})
}

func TestRefusesWhatNoArchiveHolds(t *testing.T) {
	refusals := map[string]string{
		"defaults":     "superblock version 0",
		"no-group":     "/ has no member story_chunks",
		"crowded":      "dense storage",
		"chunked":      "is chunked",
		"gzip":         "filtered",
		"matrix":       "2 dimensions",
		"signed":       `member "eventTime"`,
		"big-endian":   `member "clientId"`,
		"wide-payload": `member "logRecord"`,
		"renamed":      `member "id" at offset 0`,
		"moved":        `member "eventIndex" at offset 28`,
		"packed":       "44 bytes",
	}
	dir := rewrite(t, sized(1, 2, 3, 4, 5), append(slices.Sorted(maps.Keys(refusals)), "unwritten")...)
	for variant, words := range refusals {
		t.Run(variant, func(t *testing.T) {
			_, err := tryOpen(load(t, filepath.Join(dir, variant+".h5")))
			wantError(t, err, hdf5.ErrUnsupported, words)
		})
	}
	_, err := tryOpen(load(t, filepath.Join(dir, "unwritten.h5")))
	wantError(t, err, hdf5.ErrDamaged, "never written")
}

func TestReadsChronoLogFiles(t *testing.T) {
	for _, form := range []string{"rows40", "rows48"} {
		dir := filepath.Join(testtools.Data(t, "chronolog"), form)
		expected := expectedRows(t, filepath.Join(dir, "expected.jsonl"))
		paths, err := filepath.Glob(filepath.Join(dir, "*.h5"))
		if err != nil || len(paths) == 0 || len(paths) != len(expected) {
			t.Fatalf("%s has %d files and expectations of %d, error %v", dir, len(paths), len(expected), err)
		}
		for _, path := range paths {
			f, want := open(t, load(t, path)), expected[filepath.Base(path)]
			wantRows(t, path, scanAll(t, f, 1<<10), want)
			wantRows(t, path, scanAll(t, f, 1<<20), want)
			checkTimes(t, f, want)
		}
	}
}

func expectedRows(t *testing.T, path string) map[string][]hdf5.Row {
	rows := map[string][]hdf5.Row{}
	for text := range bytes.Lines(load(t, path)) {
		var line struct {
			File    string `json:"file"`
			StoryID uint64 `json:"story_id"`
			Time    uint64 `json:"time"`
			Client  uint64 `json:"client_id"`
			Index   uint32 `json:"index"`
			Payload []byte `json:"payload_b64"`
		}
		must(t, json.Unmarshal(text, &line))
		rows[line.File] = append(rows[line.File],
			hdf5.Row{StoryID: line.StoryID, Time: line.Time, Client: line.Client, Index: line.Index, Payload: line.Payload})
	}
	return rows
}
