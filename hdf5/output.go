package hdf5

import (
	"io"
	"slices"
	"sync"
)

// Writes end on multiples of outputBytes, which lets the page cache use its largest pages.
const outputBytes = 256 << 10

// output buffers a file on its way to a writer, and ends it with the checksums
// of all that went before. After an error it discards what it is given.
type output struct {
	w       io.Writer
	buf     []byte
	summer  summer
	written int64
	err     error
}

// finished has outputs whose buffers are free.
var finished = sync.Pool{New: func() any { return &output{} }}

func newOutput(w io.Writer, b blocks) *output {
	table := b.table()
	o := finished.Get().(*output)
	*o = output{
		w:      w,
		buf:    slices.Grow(o.buf[:0], int(min(b.end+table.bytes, outputBytes+collectionBytesMax))),
		summer: summer{blockBytes: b.blockBytes, table: make([]byte, 0, table.bytes)},
	}
	return o
}

func (o *output) release() {
	*o = output{buf: o.buf}
	finished.Put(o)
}

func (o *output) offset() int64 { return o.written + int64(len(o.buf)) }

func (o *output) fail(err error) {
	if o.err == nil {
		o.err = err
	}
}

// makeRoom leaves space in the buffer for a collection.
func (o *output) makeRoom() {
	if len(o.buf) >= outputBytes {
		o.flush(len(o.buf) - int(o.offset()%outputBytes))
	}
}

// extend lengthens the buffer by n bytes, which the caller fills.
func (o *output) extend(n int) []byte {
	start := len(o.buf)
	if start+n > cap(o.buf) {
		o.buf = slices.Grow(o.buf, n) // only if the rows have outgrown the plan
	}
	o.buf = o.buf[:start+n]
	return o.buf[start:]
}

// add copies p in.
func (o *output) add(p []byte) {
	for section := range slices.Chunk(p, collectionBytesMax) {
		o.makeRoom()
		o.buf = append(o.buf, section...)
	}
}

// bypass writes p without copying it.
func (o *output) bypass(p []byte) {
	o.flush(len(o.buf))
	o.summer.add(p)
	o.write(p)
}

func (o *output) flush(n int) {
	o.summer.add(o.buf[:n])
	o.write(o.buf[:n])
	o.buf = o.buf[:copy(o.buf, o.buf[n:])]
}

func (o *output) finish() {
	o.summer.add(o.buf)
	o.summer.endBlock()
	if len(o.buf)+len(o.summer.table) <= outputBytes {
		o.write(append(o.buf, o.summer.table...)) // a small file takes one write
		return
	}
	o.write(o.buf)
	o.write(o.summer.table)
}

func (o *output) write(p []byte) {
	if o.err != nil {
		return
	}
	n, err := o.w.Write(p)
	if err == nil && n < len(p) {
		err = io.ErrShortWrite
	}
	o.written, o.err = o.written+int64(n), err
}
