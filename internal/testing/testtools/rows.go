package testtools

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/hdf5"
)

const rowsPath = "/story_chunks/data.vlen_bytes"

// For each file it prints a count, and for each row five numbers and the payload.
const h5pyScript = `
import io, struct, sys, h5py
out = sys.stdout.buffer
for name in sys.argv[1:]:
    with h5py.File(name, "r") as f:
        if "events" in f:
            time, client, index, length, data = (f["events"][c][:] for c in ("time", "client", "index", "length", "data"))
            out.write(struct.pack("<Q", len(time)))
            data = io.BytesIO(data.tobytes())
            for row in zip(time, client, index, length):
                out.write(struct.pack("<5Q", 0, *row) + data.read(row[3]))
            assert not data.read()
            continue
        rows = f["` + rowsPath + `"][:]
    out.write(struct.pack("<Q", len(rows)))
    for row in rows:
        payload = row["logRecord"].tobytes()
        key = (row[m] for m in ("storyId", "eventTime", "clientId", "eventIndex"))
        out.write(struct.pack("<5Q", *key, len(payload)) + payload)
`

// H5pyRows returns the rows of each file as h5py reads them. Python is slow to
// start, so pass all files at once. Rows from columns have no StoryID.
func H5pyRows(t testing.TB, files ...string) [][]hdf5.Row {
	t.Helper()
	return pythonRows(t, Python(t), h5pyScript, files)
}

// PluginRows is H5pyRows with the package hdf5plugin, which has the filter for Zstandard.
func PluginRows(t testing.TB, files ...string) [][]hdf5.Row {
	t.Helper()
	return pythonRows(t, PluginPython(t), "import hdf5plugin"+h5pyScript, files)
}

func pythonRows(t testing.TB, python, script string, files []string) [][]hdf5.Row {
	t.Helper()
	out := bytes.NewBuffer(Run(t, python, append([]string{"-c", script}, files...)...))
	number := func() (v uint64) {
		if err := binary.Read(out, binary.LittleEndian, &v); err != nil {
			t.Fatalf("h5py's output: %v", err)
		}
		return v
	}
	all := make([][]hdf5.Row, len(files))
	for i := range all {
		for range number() {
			r := hdf5.Row{StoryID: number(), Time: number(), Client: number(), Index: uint32(number())}
			r.Payload = append(r.Payload, out.Next(int(number()))...)
			all[i] = append(all[i], r)
		}
	}
	return all
}

// H5DumpRows returns the rows of each file as one of [H5Dumps] prints them.
func H5DumpRows(t testing.TB, h5dump string, files ...string) [][]hdf5.Row {
	t.Helper()
	all := make([][]hdf5.Row, len(files))
	for i, file := range files {
		if strings.HasSuffix(file, ".cols.h5") {
			all[i] = dumpColumns(t, h5dump, file)
			continue
		}
		var err error
		all[i], err = parseDump(Run(t, h5dump, "--noindex", "--width=0", "--dataset="+rowsPath, file))
		if err != nil {
			t.Fatalf("%s %s: %v", h5dump, file, err)
		}
	}
	return all
}

func dumpColumns(t testing.TB, h5dump, file string) (rows []hdf5.Row) {
	t.Helper()
	// With no dataset named, it reads all of the file, and prints its datasets by name.
	var columns [][]uint64
	for _, section := range bytes.Split(Run(t, h5dump, "--noindex", "--width=0", file), []byte("DATA {"))[1:] {
		text, _, _ := bytes.Cut(section, []byte("}"))
		var values []uint64
		eachNumber(text, func(v uint64) { values = append(values, v) })
		columns = append(columns, values)
	}
	client, data, index, length, time := columns[0], columns[1], columns[2], columns[3], columns[4]
	for i, n := range length {
		r := hdf5.Row{Time: time[i], Client: client[i], Index: uint32(index[i])}
		for _, b := range data[:n] {
			r.Payload = append(r.Payload, byte(b))
		}
		rows, data = append(rows, r), data[n:]
	}
	return rows
}

// parseDump reads "DATA { {1, 2, 3, 4, (104, 105)}, {...} }".
func parseDump(dump []byte) (rows []hdf5.Row, _ error) {
	_, data, found := bytes.Cut(dump, []byte("DATA {"))
	if !found {
		return nil, errors.New("the dump has no data")
	}
	for {
		text, rest, _ := bytes.Cut(data, []byte("}"))
		if !bytes.Contains(text, []byte("{")) {
			return rows, nil
		}
		key, payload, _ := bytes.Cut(text, []byte("("))
		var k []uint64
		eachNumber(key, func(v uint64) { k = append(k, v) })
		if len(k) != 4 {
			return nil, fmt.Errorf("row %d is dumped as %.200q", len(rows), text)
		}
		r := hdf5.Row{StoryID: k[0], Time: k[1], Client: k[2], Index: uint32(k[3])}
		eachNumber(payload, func(v uint64) { r.Payload = append(r.Payload, byte(v)) })
		rows, data = append(rows, r), rest
	}
}

func eachNumber(text []byte, use func(uint64)) {
	for digits := range bytes.FieldsFuncSeq(text, func(c rune) bool { return c < '0' || c > '9' }) {
		v, _ := strconv.ParseUint(string(digits), 10, 64) // No member of a row has more bits.
		use(v)
	}
}

// ScanRows returns copies of the rows that a scanner yields up to its end or its
// first error.
func ScanRows(s *hdf5.Scanner) (all []hdf5.Row, _ error) {
	for {
		rows, err := s.Next()
		if err == io.EOF {
			return all, nil
		}
		if err != nil {
			return all, err
		}
		for _, r := range rows {
			r.Payload = bytes.Clone(r.Payload)
			all = append(all, r)
		}
	}
}

// DiffRows describes the first difference between two lists, or returns "".
func DiffRows(got, want []hdf5.Row) string {
	for i := range min(len(got), len(want)) {
		g, w := got[i], want[i]
		if g.StoryID != w.StoryID || g.Time != w.Time || g.Client != w.Client || g.Index != w.Index || !bytes.Equal(g.Payload, w.Payload) {
			return fmt.Sprintf("row %d is %s, want %s", i, describe(g), describe(w))
		}
	}
	if len(got) != len(want) {
		return fmt.Sprintf("%d rows, want %d", len(got), len(want))
	}
	return ""
}

func describe(r hdf5.Row) string {
	return fmt.Sprintf("story %d key (%d, %d, %d) with %d bytes %.40q", r.StoryID, r.Time, r.Client, r.Index, len(r.Payload), r.Payload)
}
