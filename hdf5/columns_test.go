package hdf5_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/hdf5"
	"github.com/tidemark-log/tidemark/internal/testing/clusterlog"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

var columnLayouts = []hdf5.Layout{hdf5.Columns, hdf5.ColumnsZstd}

func pack(t tb, o hdf5.Options, rows []hdf5.Row) []byte {
	t.Helper()
	var file bytes.Buffer
	size, err := o.Write(&file, slices.Values(rows))
	if err != nil || size != int64(file.Len()) {
		t.Fatalf("Write = %d, %v, having written %d bytes", size, err, file.Len())
	}
	return file.Bytes()
}

var anyOptions = rapid.Custom(func(t *rapid.T) hdf5.Options {
	return hdf5.Options{
		Layout: rapid.SampledFrom(columnLayouts).Draw(t, "layout"), Hard: rapid.Bool().Draw(t, "hard"),
		MemoryBytes:   rapid.SampledFrom([]int{0, 1, 3000}).Draw(t, "memory"),
		ChunkBytes:    rapid.SampledFrom([]int{0, 100, 255, 256, 4096, 65536}).Draw(t, "chunk"),
		GroupRows:     rapid.SampledFrom([]int{0, 1, 3, 8, 32, 50}).Draw(t, "group"),
		LexiconBlocks: rapid.SampledFrom([]int{0, 1, 5}).Draw(t, "lexicon"),
	}
})

// storyRows are of one story, and have text as well as noise.
var storyRows = rapid.Custom(func(t *rapid.T) []hdf5.Row {
	rows := anyRows.Draw(t, "rows")
	for _, r := range logRows(0, rapid.IntRange(0, 200).Draw(t, "lines")) {
		rows = append(rows, hdf5.Row{Time: ^uint64(0), Client: ^uint64(0), Index: ^uint32(0), Payload: r.Payload})
	}
	for i := range rows {
		if rows[i].StoryID%2 == 1 {
			rows[i].Payload = append([]byte(nil), bytes.Repeat([]byte("text "), len(rows[i].Payload)/5)...)
		}
		rows[i].StoryID = 0
	}
	return rows
})

func logRows(host, count int) (rows []hdf5.Row) {
	for at, line := range clusterlog.Lines(host, count, 24*time.Hour) {
		rows = append(rows, hdf5.Row{Time: uint64(at.UnixNano()), Client: 9, Index: uint32(len(rows)), Payload: bytes.Clone(line)})
	}
	return rows
}

func TestColumnsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, o := storyRows.Draw(t, "rows"), anyOptions.Draw(t, "options")
		for i := range rows {
			rows[i].StoryID = 1<<63 + 5
		}
		file := pack(t, o, rows)
		f := open(t, file)
		if layout, hard := f.Layout(); f.Len() != int64(len(rows)) || !f.Checksummed() || layout != o.Layout || hard != o.Hard {
			t.Fatalf("Len = %d, Checksummed = %t, Layout = %v, %t", f.Len(), f.Checksummed(), layout, hard)
		}
		must(t, f.Verify())
		wantRows(t, "all", scanAll(t, f, 0), rows)
		from := rapid.IntRange(0, len(rows)).Draw(t, "from")
		to := rapid.IntRange(from, len(rows)).Draw(t, "to")
		got, err := testtools.ScanRows(f.Scan(int64(from), int64(to), 0))
		must(t, err)
		wantRows(t, "range", got, rows[from:to])
		checkTimes(t, f, rows)
		if c := f.Cursor(); c.Len() > 0 {
			first := rapid.IntRange(0, c.Len()-1).Draw(t, "first")
			checkParcel(t, c, first, rapid.IntRange(first+1, c.Len()).Draw(t, "end"), rows)
		}
		o.MemoryBytes = 1 << 30
		if !bytes.Equal(pack(t, o, rows), file) {
			t.Fatalf("a file that is packed twice differs from one that is kept in memory")
		}
	})
}

func checkParcel(t tb, c *hdf5.Cursor, from, to int, rows []hdf5.Row) {
	first, err := c.Block(from)
	must(t, err)
	last, err := c.Block(to - 1)
	must(t, err)
	parcel, err := c.Fetch(nil, from, to)
	must(t, err)
	got, err := unpack(parcel)
	must(t, err)
	for i := range got {
		got[i].StoryID = rows[0].StoryID
	}
	wantRows(t, "parcel", got, rows[first.Row:last.Row+int64(last.Rows)])
}

func unpack(p hdf5.Parcel) (rows []hdf5.Row, _ error) {
	u, err := p.Open()
	if err != nil {
		return nil, err
	}
	defer u.Close()
	times, timesErr := u.Times()
	clients, clientsErr := u.Clients()
	indexes, lengths, data, err := u.Payloads()
	if err := errors.Join(timesErr, clientsErr, err); err != nil {
		return nil, err
	}
	for i, n := range lengths {
		rows, data = append(rows, hdf5.Row{Time: times[i], Client: clients[i], Index: indexes[i], Payload: bytes.Clone(data[:n])}), data[n:]
	}
	return rows, nil
}

func TestLibhdf5ReadsColumns(t *testing.T) {
	type sample struct {
		options hdf5.Options
		rows    []hdf5.Row
	}
	samples := []sample{
		{rows: nil}, {rows: sized(0, 0, 0)}, {rows: sized(7)}, {rows: logRows(1, 3000)}, {rows: sized(200_000, 3, 70_000)},
		{hdf5.Options{ChunkBytes: 40, GroupRows: 1}, logRows(2, 1100)}, // over 1,024 chunks, which is a page by default
	}
	for seed := range 20 {
		samples = append(samples, sample{anyOptions.Example(seed), storyRows.Example(seed)})
	}
	check := func(t *testing.T, layout hdf5.Layout, read func(paths ...string) [][]hdf5.Row) {
		var paths []string
		dir := t.TempDir()
		for i, s := range samples {
			s.options.Layout, paths = layout, append(paths, filepath.Join(dir, fmt.Sprint(i, ".cols.h5")))
			for i := range s.rows {
				s.rows[i].StoryID = 0
			}
			must(t, os.WriteFile(paths[i], pack(t, s.options, s.rows), 0o644))
		}
		for i, got := range read(paths...) {
			wantRows(t, paths[i], got, samples[i].rows)
		}
	}
	t.Run("h5py", func(t *testing.T) {
		check(t, hdf5.Columns, func(paths ...string) [][]hdf5.Row { return testtools.H5pyRows(t, paths...) })
	})
	t.Run("hdf5plugin", func(t *testing.T) {
		check(t, hdf5.ColumnsZstd, func(paths ...string) [][]hdf5.Row { return testtools.PluginRows(t, paths...) })
	})
	t.Run("h5dump", func(t *testing.T) {
		for _, h5dump := range testtools.H5Dumps(t) {
			check(t, hdf5.Columns, func(paths ...string) [][]hdf5.Row { return testtools.H5DumpRows(t, h5dump, paths...) })
		}
	})
}

func TestColumnsRefuseWhatTheyCannotHold(t *testing.T) {
	for words, rows := range map[string][]hdf5.Row{
		"out of key order": {{Time: 2}, {Time: 1}},
		"another story":    {{StoryID: 1}, {StoryID: 2}},
	} {
		var file bytes.Buffer
		if _, err := (hdf5.Options{Layout: hdf5.Columns}).Write(&file, slices.Values(rows)); err == nil || !strings.Contains(err.Error(), words) || file.Len() > 0 {
			t.Errorf("error %v after %d bytes, want %q", err, file.Len(), words)
		}
	}
	passes, rows := 0, logRows(0, 100)
	_, err := hdf5.Options{Layout: hdf5.Columns, MemoryBytes: 1}.Write(io.Discard, func(yield func(hdf5.Row) bool) {
		passes++
		slices.Values(rows[passes:])(yield)
	})
	if err == nil || !strings.Contains(err.Error(), "changed between passes") {
		t.Errorf("error %v for rows that change", err)
	}
}

func TestFlippedBitsInColumns(t *testing.T) {
	rows := logRows(0, 120)
	for _, layout := range columnLayouts {
		file := pack(t, hdf5.Options{Layout: layout, ChunkBytes: 700, GroupRows: 16}, rows)
		eachFlip(t, file, 61, func(t tb) { checkDamageIsFound(t, file, rows) })
	}
}

func TestDamageToTheDirectoryCostsNothingUnlessItHitsBothCopies(t *testing.T) {
	rows := logRows(0, 2000)
	file := pack(t, hdf5.Options{Layout: hdf5.Columns, ChunkBytes: 1000, GroupRows: 8}, rows)
	cursor, spare := open(t, file).Cursor(), bytes.LastIndex(file, file[1024:1024+64])
	lostRows := func() (lost int) {
		f := open(t, file)
		for i, r := range rows {
			if got, err := f.Time(int64(i)); err != nil {
				lost++
			} else if got != r.Time {
				t.Fatalf("Time(%d) is wrong", i)
			}
		}
		return lost
	}
	const middle = 1 + 9*16 + 7 // the block where every search begins, or near it
	file[1024], file[1024+64*middle] = ^file[1024], ^file[1024+64*middle]
	if lost := lostRows(); lost > 0 || open(t, file).Verify() == nil {
		t.Errorf("%d rows are lost with one copy whole, or the damage is not found", lost)
	}
	file[spare+64*middle] ^= 1
	want := 0
	for i := range cursor.Len() {
		if _, err := open(t, file).Cursor().Block(i); err != nil {
			sound, _ := open(t, pack(t, hdf5.Options{Layout: hdf5.Columns, ChunkBytes: 1000, GroupRows: 8}, rows)).Cursor().Block(i)
			want += sound.Rows
		}
	}
	if lost := lostRows(); lost == 0 || lost != want {
		t.Errorf("%d rows are lost, and the damaged entries have %d", lost, want)
	}
}

// The parcel says that its chunk is shorter than it is.
func TestChunkThatInflatesTooFarIsRefused(t *testing.T) {
	for _, layout := range columnLayouts {
		rows := []hdf5.Row{{Payload: make([]byte, 100)}, {Payload: make([]byte, 100_000)}}
		parcel, err := open(t, pack(t, hdf5.Options{Layout: layout, ChunkBytes: 50_000}, rows)).Cursor().Fetch(nil, 0, 1)
		must(t, err)
		for _, stated := range []uint32{200, 49_999, 50_001} {
			binary.LittleEndian.PutUint32(parcel[4:], stated)
			_, err = unpack(parcel)
			wantError(t, err, hdf5.ErrDamaged, fmt.Sprintf("its stated %d bytes", stated))
		}
	}
}

func TestLaterFormatOfColumnsIsRefused(t *testing.T) {
	_, err := tryOpen(replaced(pack(t, hdf5.Options{Layout: hdf5.Columns}, sized(1)), "blocks_v1", "blocks_v2"))
	wantError(t, err, hdf5.ErrUnsupported, "tidemark_blocks_v2")
}

// resum mends the table of checksums of a small file, so that a change gets through to the parsers.
func resum(file []byte) []byte {
	blocks := (len(file) + 1027) / 1028
	end := len(file) - 4*blocks
	for i := 0; i < blocks && end > 1024*i; i++ {
		sum := crc32.Checksum(file[1024*i:min(1024*i+1024, end)], crc32.MakeTable(crc32.Castagnoli))
		binary.LittleEndian.PutUint32(file[end+4*i:], sum)
	}
	return file
}

func checkAnyColumns(t tb, file []byte) {
	checkAnyBytes(t, file)
	f, err := tryOpen(file)
	if err != nil || f.Cursor() == nil {
		return
	}
	c := f.Cursor()
	lexicon, err := c.Lexicon(0)
	if err == nil {
		_, err = lexicon.MayHave(^uint64(0), []byte("slurmstepd task"), true, true)
	}
	parcel, fetchErr := c.Fetch(nil, 0, min(c.Len(), 3))
	if fetchErr == nil {
		_, fetchErr = unpack(parcel)
	}
	for _, err := range []error{err, fetchErr} {
		if err != nil && !isAboutContents(err) {
			t.Fatalf("error %v is neither damage nor a lack of support", err)
		}
	}
}

func smallColumns(t tb) (files [][]byte) {
	for _, layout := range columnLayouts {
		files = append(files, pack(t, hdf5.Options{Layout: layout, ChunkBytes: 500, GroupRows: 8}, append(sized(0, 600), logRows(0, 9)...)[2:]))
	}
	return files
}

func TestFlipsInColumnsBehindGoodChecksums(t *testing.T) {
	for _, file := range smallColumns(t) {
		if !bytes.Equal(resum(bytes.Clone(file)), file) {
			t.Fatal("resum changes a sound file")
		}
		eachFlip(t, file[1024:], 3, func(t tb) { checkAnyColumns(t, resum(bytes.Clone(file))) })
	}
}

func FuzzReadColumns(f *testing.F) {
	for _, file := range smallColumns(f) {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) { checkAnyColumns(t, resum(reseal(bytes.Clone(file)))) })
}

func FuzzParcel(f *testing.F) {
	for _, file := range smallColumns(f) {
		parcel, err := open(f, file).Cursor().Fetch(nil, 1, 3)
		must(f, err)
		f.Add([]byte(parcel))
	}
	f.Fuzz(func(t *testing.T, parcel []byte) {
		if _, err := unpack(parcel); err != nil && !isAboutContents(err) {
			t.Fatalf("error %v is neither damage nor a lack of support", err)
		}
	})
}
