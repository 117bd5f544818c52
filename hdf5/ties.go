package hdf5

import (
	"bytes"
	"cmp"
	"slices"
)

// ChronoLog 2 sorts events of equal time by a client id of 64 bits, and stores the low 32. So its
// rows are in order of time, but not of key. A Scanner reads such a file as if each run of equal
// times were sorted by what is stored, and a row's number means its place in that order.

// sortedRows is a stretch of a table of 40-byte rows, which begins and ends with a run of equal times.
type sortedRows struct {
	first int64
	table []byte
}

// view returns the sorted table from a row on. It reads about atLeast rows, and the whole of each run.
func (t *sortedRows) view(f *File, row, atLeast int64) ([]byte, error) {
	if row < t.first || row >= t.first+int64(len(t.table))/oldRowBytes {
		if err := t.load(f, row, atLeast); err != nil {
			t.table = nil
			return nil, err
		}
	}
	return t.table[(row-t.first)*oldRowBytes:], nil
}

// numberedRow is a row, and where it lies in the file.
type numberedRow struct {
	Row
	number int64
	stored [oldRowBytes]byte
}

func (t *sortedRows) load(f *File, row, atLeast int64) error {
	w := window{file: f, limit: f.rowAddr(f.Len()), aheadMax: atLeast * oldRowBytes}
	time, err := f.time(&w, row)
	for t.first = row; err == nil && t.first > 0; t.first-- {
		var before uint64
		before, err = f.time(&w, t.first-1)
		if before != time {
			break
		}
	}
	if err != nil {
		return err
	}
	t.table = t.table[:0]
	var run []numberedRow
	for next := t.first; next < f.Len() && next <= row+atLeast; next += int64(len(run)) {
		run, err = readRun(f, &w, next, run[:0])
		if err != nil {
			if next > row { // the fault is reported if it is reached
				return nil
			}
			return err
		}
		sortRun(f, run)
		for i := range run {
			t.table = append(t.table, run[i].stored[:]...)
		}
	}
	return nil
}

// readRun appends the row with the given number, and those after it that have its time.
func readRun(f *File, w *window, first int64, run []numberedRow) ([]numberedRow, error) {
	for number := first; number < f.Len(); number++ {
		b, err := w.view(f.rowAddr(number), oldRowBytes)
		if err != nil {
			return nil, err
		}
		r := numberedRow{number: number, stored: [oldRowBytes]byte(b)}
		decodeRow(r.stored[:], &r.Row)
		if number > first && r.Time != run[0].Time {
			break
		}
		run = append(run, r)
	}
	return run, nil
}

// sortRun orders rows by key, and those of two clients whose ids have the same low bits by payload.
func sortRun(f *File, run []numberedRow) {
	payloadOf := func(r numberedRow) []byte {
		s := f.Scan(r.number, r.number+1, 0)
		s.sorted = nil
		rows, err := s.Next()
		if err != nil {
			return nil // the scan that wants this row reports it
		}
		return rows[0].Payload
	}
	slices.SortStableFunc(run, func(a, b numberedRow) int {
		if order := cmp.Or(cmp.Compare(a.Client, b.Client), cmp.Compare(a.Index, b.Index)); order != 0 {
			return order
		}
		return bytes.Compare(payloadOf(a), payloadOf(b))
	})
}
