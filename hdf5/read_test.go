package hdf5_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sort"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/hdf5"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

func TestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := anyRows.Draw(t, "rows")
		file, checksummed := encode(t, slices.Values(rows)), rapid.Bool().Draw(t, "checksummed")
		if !checksummed {
			file = unchecked(file)
		}
		f := open(t, file)
		if f.Len() != int64(len(rows)) || f.Checksummed() != checksummed {
			t.Fatalf("Len = %d, Checksummed = %t", f.Len(), f.Checksummed())
		}
		must(t, f.Verify())
		bufferBytes := rapid.IntRange(0, 4<<20).Draw(t, "bufferBytes")
		wantRows(t, "all", scanAll(t, f, bufferBytes), rows)

		from := rapid.IntRange(0, len(rows)).Draw(t, "from")
		to := rapid.IntRange(from, len(rows)).Draw(t, "to")
		got, err := testtools.ScanRows(f.Scan(int64(from), int64(to), bufferBytes))
		must(t, err)
		wantRows(t, "range", got, rows[from:to])
		checkTimes(t, f, rows)
	})
}

func checkTimes(t tb, f *hdf5.File, rows []hdf5.Row) {
	t.Helper()
	for i, r := range rows {
		if got, err := f.Time(int64(i)); got != r.Time || err != nil {
			t.Fatalf("Time(%d) = %d, %v, want %d", i, got, err, r.Time)
		}
		for _, time := range []uint64{r.Time - 1, r.Time, r.Time + 1} {
			want := sort.Search(len(rows), func(i int) bool { return rows[i].Time >= time })
			if got, err := f.Search(time); got != int64(want) || err != nil {
				t.Fatalf("Search(%d) = %d, %v, want %d", time, got, err, want)
			}
		}
	}
}

func TestRowsOutOfRange(t *testing.T) {
	f := open(t, encode(t, uniform(3, 1)))
	_, below := f.Time(-1)
	_, above := f.Time(3)
	_, early := f.Scan(-1, 2, 0).Next()
	_, late := f.Scan(0, 4, 0).Next()
	for i, err := range []error{below, above, early, late} {
		if err == nil || errors.Is(err, io.EOF) || errors.Is(err, hdf5.ErrDamaged) {
			t.Errorf("case %d: error %v", i, err)
		}
	}
	if _, err := f.Scan(2, 1, 0).Next(); err != io.EOF {
		t.Errorf("a backward range gives %v, want io.EOF", err)
	}
}

// disk counts reads, and lets fault replace the result of one.
type disk struct {
	file         []byte
	reads, bytes int
	faultAt      int
	fault        func(n int) (int, error)
}

func (d *disk) ReadAt(p []byte, off int64) (int, error) {
	n, err := bytes.NewReader(d.file).ReadAt(p, off)
	d.reads, d.bytes = d.reads+1, d.bytes+n
	if d.reads == d.faultAt {
		return d.fault(n)
	}
	return n, err
}

// between reads the rows in a range of times.
func (d *disk) between(start, end uint64, bufferBytes int) ([]hdf5.Row, error) {
	f, err := hdf5.Open(d, int64(len(d.file)))
	if err != nil {
		return nil, err
	}
	from, err := f.Search(start)
	if err != nil {
		return nil, err
	}
	to, err := f.Search(end)
	if err != nil {
		return nil, err
	}
	return testtools.ScanRows(f.Scan(from, to, bufferBytes))
}

func TestNarrowRangeReadsLittle(t *testing.T) {
	const count = 400_000 // over 64 MiB, so the blocks are not the smallest
	file, rows := encode(t, uniform(count, 128)), slices.Collect(uniform(count, 128))
	for _, from := range []int{0, 123_456, count - 10} {
		d := &disk{file: file}
		got, err := d.between(rows[from].Time, rows[from].Time+100, 4<<20)
		must(t, err)
		wantRows(t, "range", got, rows[from:from+10])
		if d.bytes > 160<<10 || d.reads > 64 {
			t.Errorf("ten rows from %d took %d reads of %d bytes in all", from, d.reads, d.bytes)
		}
	}
}

func TestReadsAreFew(t *testing.T) {
	for _, c := range []struct{ count, length, bufferBytes, reads int }{
		{2, 100, 1 << 10, 1},
		{1, 16 << 20, 1 << 10, 12},
		{100_000, 128, 4 << 20, 100},
	} {
		d := &disk{file: encode(t, uniform(c.count, c.length))}
		rows, err := d.between(0, 1<<63, c.bufferBytes)
		if err != nil || len(rows) != c.count || d.reads > c.reads || d.bytes > len(d.file)*105/100 {
			t.Errorf("%+v: %d rows in %d reads of %d bytes of %d, error %v", c, len(rows), d.reads, d.bytes, len(d.file), err)
		}
	}
}

func TestEachReadFailsInTurn(t *testing.T) {
	failEachRead(t, 16<<10)
	failEachRead(t, 64<<10) // with which payloads are not copied
}

func failEachRead(t *testing.T, bufferBytes int) {
	rows := sized(append(slices.Repeat([]int{100}, 200), 70_000, 5)...)
	errDisk := errors.New("input/output error")
	faults := []struct {
		fault func(n int) (int, error)
		want  error
	}{
		{func(int) (int, error) { return 0, errDisk }, errDisk},
		{func(n int) (int, error) { return n, errDisk }, errDisk},
		{func(n int) (int, error) { return n - 1, io.EOF }, io.ErrUnexpectedEOF},
		{func(int) (int, error) { return 0, fmt.Errorf("store: %w", io.EOF) }, io.ErrUnexpectedEOF},
		{func(n int) (int, error) { return n / 2, nil }, io.ErrUnexpectedEOF},
		{func(n int) (int, error) { return n, io.EOF }, nil},
	}
	healthy := &disk{file: encode(t, slices.Values(rows))}
	_, err := healthy.between(0, 1<<63, bufferBytes)
	must(t, err)
	for read := 1; read <= healthy.reads; read++ {
		for i, c := range faults {
			got, err := (&disk{file: healthy.file, faultAt: read, fault: c.fault}).between(0, 1<<63, bufferBytes)
			if !errors.Is(err, c.want) || errors.Is(err, io.EOF) || isAboutContents(err) {
				t.Fatalf("fault %d at read %d: error %v, want %v", i, read, err, c.want)
			}
			wantRows(t, "before the fault", got, rows[:len(got)])
		}
	}
}

func TestScanDoesNotAllocateForEachRow(t *testing.T) {
	f := open(t, encode(t, slices.Values(sized(slices.Repeat([]int{0, 30, 128, 2000}, 5000)...))))
	for _, bufferBytes := range []int{1 << 10, 64 << 10, 4 << 20} {
		allocs := testing.AllocsPerRun(1, func() {
			_, err := drain(f.Scan(0, f.Len(), bufferBytes))
			must(t, err)
		})
		if allocs > 50 {
			t.Errorf("%d rows through %d bytes took %.0f allocations", f.Len(), bufferBytes, allocs)
		}
	}
}

func liveBytes() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // pools empty at the second
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

func TestScannerHoldsAboutItsBuffer(t *testing.T) {
	rows := append(sized(8<<20), slices.Collect(uniform(100_000, 128))[1:]...)
	f := open(t, encode(t, slices.Values(rows)))
	for _, c := range []struct{ from, bufferBytes, limit int }{
		{1, 1 << 10, 8 << 10},
		{1, 64 << 10, 80 << 10},
		{1, 1 << 20, 1200 << 10},
		{0, 64 << 10, 128 << 10}, // it has let go of the large payload
	} {
		s := f.Scan(int64(c.from), f.Len(), c.bufferBytes)
		_, err := drain(s)
		must(t, err)
		with := liveBytes()
		runtime.KeepAlive(s)
		if held := with - liveBytes(); held > c.limit {
			t.Errorf("%+v: the scanner holds %d bytes", c, held)
		}
		runtime.KeepAlive(f)
	}
}

func TestReleaseLeavesRowsAndOtherFilesAlone(t *testing.T) {
	want := sized(10, 0, 300)
	file, other := encode(t, slices.Values(want)), encode(t, uniform(5, 70))
	for range 20 {
		released := open(t, file)
		rows, err := released.Scan(0, released.Len(), 1<<20).Next()
		must(t, err)
		released.Release()
		released.Release()
		first, second := open(t, other), open(t, file)
		wantRows(t, "of the released file", rows, want)
		wantRows(t, "of the next", scanAll(t, first, 1<<20), scanAll(t, open(t, other), 1<<20))
		wantRows(t, "of the one after", scanAll(t, second, 1<<20), want)
	}
}
