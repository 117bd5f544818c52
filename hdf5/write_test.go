package hdf5_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/hdf5"
)

func TestStoryID(t *testing.T) {
	if got := hdf5.StoryID("host01", "cpu_usage"); got != 4008130692113759643 {
		t.Errorf("StoryID = %d, not what ChronoLog computes", got)
	}
}

// Files outlive releases. If this fails, the format has changed.
func TestBytesAreStable(t *testing.T) {
	const want = "b0d56497e66a000fde393099afa1f270a63ea4972b71ce5ec741c5865be3d380"
	file := encode(t, slices.Values(sized(5, 0, 4040, 70_000, 30_000, 30_000, 30_000, 1)))
	if got := fmt.Sprintf("%x", sha256.Sum256(file)); got != want {
		t.Errorf("SHA-256 = %s, want %s", got, want)
	}
	for end, want := range map[int64]int64{512: 1 << 10, 64 << 20: 1 << 10, 64<<20 + 1: 2 << 10, 256 << 20: 4 << 10, 1 << 40: 16 << 20} {
		if got := hdf5.BlockBytes(end); got != want {
			t.Errorf("%d bytes get blocks of %d, want %d", end, got, want)
		}
	}
}

func TestWriteRefusesDisorder(t *testing.T) {
	first := hdf5.Row{Time: 5, Client: 5, Index: 5}
	for _, second := range []hdf5.Row{{Time: 4, Client: 9, Index: 9}, {Time: 5, Client: 4, Index: 9}, {Time: 5, Client: 5, Index: 4}} {
		var file bytes.Buffer
		_, err := hdf5.Write(&file, slices.Values([]hdf5.Row{first, first, second}))
		if err == nil || !strings.Contains(err.Error(), "row 2 is out of key order") || file.Len() > 0 {
			t.Errorf("%v: wrote %d bytes, error %v", second, file.Len(), err)
		}
	}
}

func TestWriteRefusesRowsThatChange(t *testing.T) {
	usual := sized(10, 5000)
	for _, other := range [][]hdf5.Row{nil, sized(10, 6000), sized(10, 5000, 1<<20)} {
		for changeAt := 2; changeAt <= 3; changeAt++ {
			pass := 0
			_, err := hdf5.Write(io.Discard, func(yield func(hdf5.Row) bool) {
				rows := usual
				if pass++; pass == changeAt {
					rows = other
				}
				slices.Values(rows)(yield)
			})
			if err == nil || !strings.Contains(err.Error(), "changed") {
				t.Errorf("%d other rows in pass %d: error %v", len(other), changeAt, err)
			}
		}
	}
}

func TestWriteKeepsNoPayload(t *testing.T) {
	rows := sized(10, 20, 70_000, 30, 60_000, 10_000)
	buf := make([]byte, 70_000)
	got := encode(t, func(yield func(hdf5.Row) bool) {
		for _, r := range rows {
			if r.Payload = append(buf[:0], r.Payload...); !yield(r) {
				return
			}
			clear(buf)
		}
	})
	if !bytes.Equal(got, encode(t, slices.Values(rows))) {
		t.Error("reusing the payload buffer changed the file")
	}
}

// fullDisk takes so many bytes, and then fails once.
type fullDisk struct {
	t    *testing.T
	room int
	err  error
}

func (d *fullDisk) Write(p []byte) (int, error) {
	if d.room < 0 {
		d.t.Error("a write followed a failed one")
	}
	n := min(len(p), max(d.room, 0))
	if d.room -= len(p); d.room < 0 {
		return n, d.err
	}
	return n, nil
}

func TestWriteStopsAtAnError(t *testing.T) {
	rows := slices.Values(sized(append(slices.Repeat([]int{50}, 7000), 100_000, 3)...))
	errFull := errors.New("disk full")
	for room := len(encode(t, rows)) - 1; room >= 0; room -= 40_000 {
		for given, want := range map[error]error{errFull: errFull, nil: io.ErrShortWrite} {
			if n, err := hdf5.Write(&fullDisk{t, room, given}, rows); n != int64(room) || !errors.Is(err, want) {
				t.Errorf("Write = %d, %v, want %d, %v", n, err, room, want)
			}
		}
	}
}

func allocatedBytes(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestWriteMemoryIsBounded(t *testing.T) {
	for _, c := range []struct{ count, length, limit int }{{2, 100, 8 << 10}, {500_000, 128, 600 << 10}, {64, 16 << 20, 600 << 10}} {
		rows := uniform(c.count, c.length)
		got := allocatedBytes(func() {
			_, err := hdf5.Write(io.Discard, rows)
			must(t, err)
		})
		if got > uint64(c.limit) {
			t.Errorf("%d rows of %d bytes allocated %d bytes, want at most %d", c.count, c.length, got, c.limit)
		}
	}
}
