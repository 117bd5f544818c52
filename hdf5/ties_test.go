package hdf5_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tidemark-log/tidemark/hdf5"
)

func TestEqualTimesOfChronoLog2AreReadInTheOrderOfTheirKeys(t *testing.T) {
	// As ChronoLog has them: by a client id whose low half falls, and comes round again, as its high half rises.
	var rows []hdf5.Row
	for time, clients := range []uint64{1, 2, 1, 70, 3, 1, 9} {
		for high := range clients {
			rows = append(rows, hdf5.Row{Time: uint64(time), Client: high<<32 | (100-high)%50, Payload: fmt.Append(nil, 100-high)})
		}
	}
	f := open(t, load(t, filepath.Join(rewrite(t, rows, "rows40"), "rows40.h5")))
	for i := range rows {
		rows[i].Client = uint64(uint32(rows[i].Client))
	}
	slices.SortFunc(rows, func(a, b hdf5.Row) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Client, b.Client), bytes.Compare(a.Payload, b.Payload))
	})
	for _, bufferBytes := range []int{1 << 10, 1 << 20} {
		wantRows(t, "all", scanAll(t, f, bufferBytes), rows)
	}
	// A reader that has been interrupted goes on from a row's number.
	for i := range rows {
		s := f.Scan(int64(i), int64(i+1), 0)
		got, err := s.Next()
		must(t, err)
		wantRows(t, fmt.Sprint("row ", i), got, rows[i:i+1])
		if _, err := s.Next(); err != io.EOF {
			t.Errorf("after row %d: %v", i, err)
		}
	}
}
