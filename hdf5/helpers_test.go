package hdf5_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"flag"
	"io"
	"iter"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/hdf5"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

// TestMain makes runs repeatable. Pass -rapid.seed=0 to explore.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	os.Exit(m.Run())
}

// tb is what testing.T and rapid.T have in common.
type tb interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t tb, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantRows(t tb, what string, got, want []hdf5.Row) {
	t.Helper()
	if diff := testtools.DiffRows(got, want); diff != "" {
		t.Fatalf("%s: %s", what, diff)
	}
}

func encode(t tb, rows iter.Seq[hdf5.Row]) []byte {
	t.Helper()
	var file bytes.Buffer
	size, err := hdf5.Write(&file, rows)
	if err != nil || size != int64(file.Len()) {
		t.Fatalf("Write = %d, %v, having written %d bytes", size, err, file.Len())
	}
	return file.Bytes()
}

func open(t tb, file []byte) *hdf5.File {
	t.Helper()
	f, err := tryOpen(file)
	must(t, err)
	return f
}

func tryOpen(file []byte) (*hdf5.File, error) {
	return hdf5.Open(bytes.NewReader(file), int64(len(file)))
}

func scanAll(t tb, f *hdf5.File, bufferBytes int) []hdf5.Row {
	t.Helper()
	rows, err := testtools.ScanRows(f.Scan(0, f.Len(), bufferBytes))
	must(t, err)
	return rows
}

// drain scans to the end without keeping anything.
func drain(s *hdf5.Scanner) (count int64, _ error) {
	for {
		rows, err := s.Next()
		if err == io.EOF {
			return count, nil
		}
		if err != nil {
			return count, err
		}
		count += int64(len(rows))
	}
}

func noise(seed uint64, n int) []byte {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	p := make([]byte, n)
	_, _ = rand.NewChaCha8(key).Read(p) // never fails
	return p
}

// sized returns rows with payloads of these lengths, at times 0, 10, 20 and so on.
func sized(lengths ...int) []hdf5.Row {
	rows := make([]hdf5.Row, len(lengths))
	for i, n := range lengths {
		rows[i] = hdf5.Row{StoryID: 1<<63 + 5, Time: 10 * uint64(i), Client: 77, Index: uint32(i), Payload: noise(uint64(i), n)}
	}
	return rows
}

// uniform yields rows like those of sized, but with one payload between them.
func uniform(count, length int) iter.Seq[hdf5.Row] {
	payload := noise(0, length)
	return func(yield func(hdf5.Row) bool) {
		for i := range count {
			if !yield(hdf5.Row{Time: 10 * uint64(i), Client: 77, Index: uint32(i), Payload: payload}) {
				return
			}
		}
	}
}

// anyRows favours repeated keys, and lengths near the limits of a collection.
var anyRows = rapid.Custom(func(t *rapid.T) []hdf5.Row {
	number := rapid.OneOf(rapid.Uint64Range(0, 3), rapid.Uint64(), rapid.Just[uint64](math.MaxUint64))
	length := rapid.OneOf(rapid.IntRange(0, 20), rapid.IntRange(0, 300), rapid.IntRange(0, 3000),
		rapid.IntRange(4000, 4100), rapid.OneOf(rapid.IntRange(0, 100_000), rapid.IntRange(65_450, 65_550)))
	rows := rapid.SliceOf(rapid.Custom(func(t *rapid.T) hdf5.Row {
		return hdf5.Row{
			StoryID: number.Draw(t, "story"),
			Time:    number.Draw(t, "time"),
			Client:  number.Draw(t, "client"),
			Index:   uint32(number.Draw(t, "index")),
			Payload: noise(rapid.Uint64().Draw(t, "seed"), length.Draw(t, "length")),
		}
	})).Draw(t, "rows")
	slices.SortStableFunc(rows, func(a, b hdf5.Row) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Client, b.Client), cmp.Compare(a.Index, b.Index))
	})
	return rows
})

// reseal mends the metadata checksums of a file laid out by Write, so that a
// change to it gets through to the parsers.
func reseal(file []byte) []byte {
	seal := func(start, end int) {
		if end+4 <= len(file) {
			binary.LittleEndian.PutUint32(file[end:], hdf5.Lookup3(file[start:end]))
		}
	}
	seal(0, 44)
	for at := 48; at+8 <= len(file) && string(file[at:at+4]) == "OHDR"; {
		end := at + 8 + int(binary.LittleEndian.Uint16(file[at+6:]))
		seal(at, end)
		at = end + 4
	}
	return file
}

func replaced(file []byte, old, new string) []byte {
	return reseal(bytes.Replace(file, []byte(old), []byte(new), 1))
}

// unchecked hides a file's checksums, so that it reads as another writer's.
func unchecked(file []byte) []byte { return replaced(file, "tidemark_", "somebody_") }
