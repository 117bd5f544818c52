package hdf5

import (
	"cmp"
	"fmt"
	"io"
	"slices"
)

const (
	bufferBytesMin = 1 << 10
	bufferBytesMax = 64 << 20

	// What a row costs in a batch beside its payload: a Row and a fetch.
	rowOverheadBytes = 56 + 24
)

// Scanner reads a range of rows in batches.
type Scanner struct {
	file       *File
	next, end  int64
	batchBytes int64
	lends      bool // payloads may stay where they were read
	err        error

	columns *columnScan // in place of all that follows, for a file in columns

	table  window
	sorted *sortedRows // in place of the table, for rows of 40 bytes
	heap   heapReader

	rows    []Row
	fetches []fetch
	arena   arena
}

// fetch is a payload that a row of the batch still lacks.
type fetch struct {
	heapRef
	row int
}

func compareFetches(a, b fetch) int {
	if a.collection != b.collection {
		return cmp.Compare(a.collection, b.collection)
	}
	return cmp.Compare(a.index, b.index)
}

// Scan returns a scanner of the rows from from up to but not including to. It
// holds about bufferBytes, but at least a few KiB and one payload. In columns it holds one block, whatever bufferBytes is.
func (f *File) Scan(from, to int64, bufferBytes int) *Scanner {
	if from < 0 || to > f.Len() {
		return &Scanner{err: fmt.Errorf("no rows %d to %d in an HDF5 file of %d", from, to, f.Len())}
	}
	if c := f.Cursor(); c != nil {
		return &Scanner{file: f, next: from, end: to, columns: &columnScan{cursor: c, block: -1}}
	}
	budget := int64(min(max(bufferBytes, bufferBytesMin), bufferBytesMax))
	var sorted *sortedRows
	if f.rowBytes == oldRowBytes {
		sorted = &sortedRows{}
	}
	return &Scanner{
		file: f, sorted: sorted, next: from, end: to, batchBytes: budget / 2,
		table: window{file: f, limit: f.rowAddr(to), aheadMax: budget / 8},
		heap:  heapReader{window: window{file: f, limit: f.blocks.end, aheadMax: budget / 4}},
		// Shorter reads may be served from the file's head, which scanners share.
		lends: f.checksummed && f.blocks.end > smallFileBytes && budget/4 >= aheadBytesMin,
	}
}

// Next returns the next rows, at least one, or io.EOF after the last. The rows
// and their payloads are valid until the next call; an empty payload is nil.
//
// An error is final. In a file from [Write], every row before the one that it
// names has been returned.
func (s *Scanner) Next() ([]Row, error) {
	if s.err != nil {
		return nil, s.err
	}
	if s.next >= s.end {
		return nil, io.EOF
	}
	if s.columns != nil {
		var rows []Row
		rows, s.err = s.columns.peek(s.next, s.end)
		s.next, s.columns.pending = s.next+int64(len(rows)), nil
		return rows, s.err
	}
	whole := 0
	if s.lends {
		whole = s.lendRows()
	}
	if whole == 0 && s.err == nil {
		whole = s.copyRows()
	}
	if whole == 0 {
		return nil, s.err
	}
	s.next += int64(whole)
	return s.rows[:whole], nil
}

// Peek returns the row with which the next batch begins, without its payload, and that payload's
// length. In ChronoLog's layout, only a batch's first payload can be longer than the buffer. Its errors are those of Next.
func (s *Scanner) Peek() (row Row, payloadBytes int, _ error) {
	if s.err != nil {
		return row, 0, s.err
	}
	if s.next >= s.end {
		return row, 0, io.EOF
	}
	if s.columns != nil {
		rows, err := s.columns.peek(s.next, s.end)
		if err != nil {
			s.err = err
			return row, 0, err
		}
		row, payloadBytes = rows[0], len(rows[0].Payload)
		row.Payload = nil
		return row, payloadBytes, nil
	}
	b, err := s.table.view(s.file.rowAddr(s.next), s.file.rowBytes)
	if err != nil {
		s.err = fmt.Errorf("row %d: %w", s.next, err)
		return row, 0, s.err
	}
	ref := decodeRow(b[:s.file.rowBytes], &row)
	return row, int(ref.length), nil
}

// Shrink lets go of the last batch, and of any buffer that was made for a long payload.
func (s *Scanner) Shrink() {
	clear(s.rows[:cap(s.rows)])
	s.arena.large, s.arena.free = nil, nil
}

// copyRows makes a batch whose payloads are in the arena, and returns how many of its rows are whole.
func (s *Scanner) copyRows() int {
	payloadBytes, err := s.readRows()
	if err != nil {
		s.err = fmt.Errorf("row %d: %w", s.next, err)
		return 0
	}
	return s.readPayloads(payloadBytes)
}

func (s *Scanner) failAtPayload(row int, err error) {
	s.err = fmt.Errorf("payload of row %d: %w", s.next+int64(row), err)
}

// viewRows returns the table from the next row on.
func (s *Scanner) viewRows() ([]byte, error) {
	if s.sorted != nil {
		return s.sorted.view(s.file, s.next, min(s.end-s.next, s.table.aheadMax/oldRowBytes))
	}
	return s.table.view(s.file.rowAddr(s.next), s.file.rowBytes)
}

// readRows decodes as many rows as the batch has room for, and lists their
// payloads.
func (s *Scanner) readRows() (payloadBytes int64, err error) {
	size := s.file.rowBytes
	b, err := s.viewRows()
	if err != nil {
		return 0, err
	}
	n := int(min(int64(len(b))/size, s.end-s.next, s.batchBytes/rowOverheadBytes))
	rows, fetches := resize(s.rows, n), resize(s.fetches, n)[:0]
	for i := range rows {
		ref := decodeRow(b[:size], &rows[i])
		if i > 0 && payloadBytes+int64(ref.length)+int64(i+1)*rowOverheadBytes > s.batchBytes {
			rows = rows[:i]
			break
		}
		if ref.length > 0 {
			fetches = append(fetches, fetch{ref, i})
		}
		b, payloadBytes = b[size:], payloadBytes+int64(ref.length)
	}
	s.rows, s.fetches = rows, fetches
	return payloadBytes, nil
}

// readPayloads completes the batch. It returns how many rows from its start are
// whole, and sets s.err if not all are.
func (s *Scanner) readPayloads(total int64) (whole int) {
	// libhdf5 fills the gaps in earlier collections, so its rows jump about. In
	// heap order, a batch still walks each collection once.
	if !slices.IsSortedFunc(s.fetches, compareFetches) {
		slices.SortFunc(s.fetches, compareFetches)
	}
	s.arena.reset(total, s.batchBytes)
	for i, f := range s.fetches {
		payload, err := s.readPayload(f.heapRef)
		if err != nil {
			s.failAtPayload(f.row, err)
			return slices.MinFunc(s.fetches[i:], func(a, b fetch) int { return a.row - b.row }).row
		}
		s.rows[f.row].Payload = payload
	}
	return len(s.rows)
}

func (s *Scanner) readPayload(ref heapRef) ([]byte, error) {
	// First, so that a damaged length allocates nothing.
	off, err := s.heap.locate(ref)
	if err != nil {
		return nil, err
	}
	if ref.length > payloadBytesMax {
		return nil, unsupported("%d bytes are more than %d", ref.length, payloadBytesMax)
	}
	payload := s.arena.take(int(ref.length))
	return payload, s.heap.read(payload, off)
}

// arena holds the payloads of one batch.
type arena struct {
	shared, free []byte

	// A payload that exceeds a batch has one to itself, and a buffer of its own.
	// That is kept for a while, in case there are more of its kind.
	large       []byte
	idleBatches int
}

// reset starts a batch of total bytes.
func (a *arena) reset(total, batchBytes int64) {
	const idleBatchesMax = 16
	if total > batchBytes {
		a.free, a.idleBatches = nil, 0
		return
	}
	a.idleBatches++
	if a.idleBatches > idleBatchesMax {
		a.large = nil
	}
	if room := int64(len(a.shared)); total > room {
		a.shared = make([]byte, min(max(total, 2*room), batchBytes))
	}
	a.free = a.shared
}

func (a *arena) take(n int) []byte {
	if n > len(a.free) {
		a.large = resize(a.large, n)
		return a.large[:n:n]
	}
	p := a.free[:n:n]
	a.free = a.free[n:]
	return p
}
