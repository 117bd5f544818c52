package table

import (
	"errors"
	"fmt"
	"io"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/hdf5"
)

// Reader reads the events of one published file that lie in a span. It opens
// the file at the first Next and closes it at the end or on an error, after
// which Next opens it afresh and goes on from the same row.
type Reader struct {
	archive     archive.Reader
	file        manifest.File
	span        event.Span
	bufferBytes int

	handle   archive.Object
	opened   *Table
	scanner  *hdf5.Scanner
	located  bool
	row, end int64
	stride   int64 // how far the next Skip goes
	records  event.Records

	limit    int  // if positive, Next stops before a longer payload
	admitted int  // but not before the next, if it is within this
	grown    bool // the buffers have held such a payload
}

// Large is the error of a Reader that has stopped before an event over its limit.
type Large struct {
	Key   event.Key
	Bytes int
}

func (l *Large) Error() string { return fmt.Sprintf("the next event has %d bytes", l.Bytes) }

// Limit has Next return a *Large in place of an event with a longer payload, until that is admitted.
// The limit holds for the first event of each block, and the buffer bounds the others.
func (r *Reader) Limit(bytes int) { r.limit = bytes }

// Admit lets the next call of Next read a large event. The call after that lets go of its memory.
func (r *Reader) Admit(bytes int) { r.admitted = bytes }

// NewReader returns a reader that holds about bufferBytes, twice over.
func NewReader(a archive.Reader, file manifest.File, span event.Span, bufferBytes int) *Reader {
	return &Reader{archive: a, file: file, span: span, bufferBytes: bufferBytes}
}

// Next returns the next events, valid until the next call, or none at the end.
func (r *Reader) Next() (event.Records, error) {
	if r.located && r.row >= r.end {
		r.Close()
		return nil, nil
	}
	rows, err := r.nextRows()
	if large, ok := errors.AsType[*Large](err); ok {
		return nil, large
	}
	if err != nil {
		r.Close()
		if errors.Is(err, io.EOF) && r.located && r.row >= r.end {
			return nil, nil
		}
		return nil, fmt.Errorf("%s: %w", r.file.Path, err)
	}
	r.row, r.stride = r.row+int64(len(rows)), 0
	r.records = r.records[:0]
	for i := range rows {
		row := &rows[i]
		r.records = r.records.Append(KeyOf(row), row.Payload)
	}
	return r.records, nil
}

func (r *Reader) nextRows() ([]hdf5.Row, error) {
	if r.scanner == nil {
		f, err := r.open()
		if err != nil {
			return nil, err
		}
		r.scanner = f.Scan(r.row, r.end, r.bufferBytes)
	}
	if r.limit > 0 {
		if err := r.checkLimit(); err != nil {
			return nil, err
		}
	}
	return r.scanner.Next()
}

func (r *Reader) checkLimit() error {
	if r.grown {
		r.scanner.Shrink()
		r.records = nil
	}
	admitted := r.admitted
	r.admitted, r.grown = 0, admitted > 0
	row, size, err := r.scanner.Peek()
	// A length that no event can have is left for the scanner to find damaged.
	if err == nil && size > max(r.limit, admitted) && size <= event.MaxPayloadBytes {
		return &Large{KeyOf(&row), size}
	}
	return err
}

func (r *Reader) open() (_ *hdf5.File, err error) {
	if err := r.unpark(); err != nil {
		return nil, err
	}
	size, err := r.handle.Size()
	if err != nil {
		return nil, err
	}
	r.opened, err = Open((*parkable)(r), size)
	if err == nil {
		err = Check(r.opened.Found, r.file)
	}
	if err != nil {
		return nil, err
	}
	f := r.opened.file
	if r.located {
		return f, nil
	}
	r.row, r.end = 0, f.Len()
	if r.span.Start > r.file.Span.Start {
		r.row, err = f.Search(r.span.Start)
	}
	if err == nil && r.span.End < r.file.Span.End {
		r.end, err = f.Search(r.span.End)
	}
	r.located = err == nil
	return f, err
}

// Skip passes over the rows at which Next keeps failing, further each time, to
// reach what can be read beyond them. If the file itself is out of reach, the
// reader ends.
func (r *Reader) Skip() {
	if !r.located {
		r.located, r.row, r.end = true, 0, 0
		return
	}
	const carefulBytes = 4 << 10
	if r.bufferBytes > carefulBytes {
		r.bufferBytes = carefulBytes // the fault may lie well into the buffer
		return
	}
	r.stride = max(2*r.stride, 1)
	r.row += r.stride
}

// TimeFromEnd returns the time of the n-th newest event in the span, or false
// if there are fewer or the file cannot be read.
func (r *Reader) TimeFromEnd(n int64) (uint64, bool) {
	defer r.Close()
	f, err := r.open()
	if err != nil || r.end-r.row < n {
		return 0, false
	}
	t, err := f.Time(r.end - n)
	return t, err == nil
}

// Close closes the file and lets go of the buffers.
func (r *Reader) Close() {
	r.Park()
	if r.opened != nil {
		r.opened.Release()
	}
	r.opened, r.scanner, r.records = nil, nil, nil
}

// IsOpen reports whether the reader has a file descriptor.
func (r *Reader) IsOpen() bool { return r.handle != nil }

// Park gives up the file descriptor, and nothing else, until the next read.
func (r *Reader) Park() {
	if r.handle != nil {
		_ = r.handle.Close() // nothing was written
		r.handle = nil
	}
}

func (r *Reader) unpark() (err error) {
	if r.handle == nil {
		r.handle, err = r.archive.Open(r.file.Path)
	}
	return err
}

// parkable reads a Reader's file, whose name is never used for another.
type parkable Reader

func (p *parkable) ReadAt(buf []byte, offset int64) (int, error) {
	if err := (*Reader)(p).unpark(); err != nil {
		return 0, err
	}
	return p.handle.ReadAt(buf, offset)
}
