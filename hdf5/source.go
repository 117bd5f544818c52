package hdf5

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
)

const (
	// A file up to this size costs one read in all.
	smallFileBytes = 8 << 10
	// Of a larger file, this much usually holds all the metadata.
	headBytes = 1 << 10
)

// source gives out a file's bytes, unchecked.
type source struct {
	r    io.ReaderAt
	size int64
	head []byte // the first bytes, read once

	messages []message // of the object that was read last
}

// released has sources whose buffers are free. A replay may open thousands of
// small files, and fresh memory for each costs more than parsing it.
var released = sync.Pool{New: func() any { return &source{messages: make([]message, 0, 8)} }}

func newSource(r io.ReaderAt, size int64) (*source, error) {
	n := size
	if size > smallFileBytes {
		n = headBytes
	}
	s := released.Get().(*source)
	s.r, s.size, s.head = r, size, resize(s.head, int(n))
	return s, s.readFull(s.head, 0)
}

// contains reports whether n bytes at addr lie in the file. Every address and
// length that the file itself supplies passes here before it is used.
func (s *source) contains(addr, n uint64) bool {
	return addr <= uint64(s.size) && n <= uint64(s.size)-addr
}

// bytes returns n bytes at off, for reading only. Unless they are at hand, it
// puts them in *buf, which it grows to fit.
func (s *source) bytes(off, n int64, buf *[]byte) ([]byte, error) {
	if off+n <= int64(len(s.head)) {
		return s.head[off : off+n], nil
	}
	*buf = resize(*buf, int(n))
	return *buf, s.readFull(*buf, off)
}

func (s *source) readFull(p []byte, off int64) error {
	n, err := s.r.ReadAt(p, off)
	if err == nil || errors.Is(err, io.EOF) {
		if n == len(p) {
			return nil
		}
		err = io.ErrUnexpectedEOF // to our callers, io.EOF means that all rows were read
	}
	return fmt.Errorf("reading %d bytes at %d: %w", len(p), off, err)
}

// resize returns a slice of length n, reusing s if it can. The contents are lost.
func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		s = slices.Grow([]T(nil), n)
	}
	return s[:n]
}
