package ship

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/go-faster/city"
)

// Window is how many bytes a fingerprint covers at each end.
const Window = 4 << 10

// A fingerprint stands for a file's bytes up to an offset, by the first and the last Window of them.
type fingerprint struct {
	Offset     int64
	Head, Tail uint64
	// Varied means that these bytes have several different lines, so another file is unlikely to have them too.
	Varied bool
}

func newFingerprint(offset int64, head, tail []byte) fingerprint {
	const enough = 4
	var different [][]byte
	for line := range bytes.Lines(head) {
		if len(different) < enough && !slices.ContainsFunc(different, func(l []byte) bool { return bytes.Equal(l, line) }) {
			different = append(different, line)
		}
	}
	return fingerprint{offset, city.Hash64(head), city.Hash64(tail), len(different) == enough}
}

// A file is one of a log's files, for the length of one look. Its methods belong inside Offload.
type file struct {
	path string
	rotation
	Stat
	live bool

	// place is the file's entry in the log's position, if it has one.
	place *place
	// original is the newer file of whose beginning this one is a copy, if any.
	original *file

	files   Files
	content Content // It is nil until the first read.
	// damage is why a packed file ends early.
	damage error
	// err is the first failure of a read. Reads after it find nothing, and the look counts for nothing.
	err error
}

// readInto returns as much of buf as the file has bytes for, from the offset.
func (f *file) readInto(buf []byte, offset int64) []byte {
	if f.content == nil && f.err == nil {
		f.content, f.err = f.files.Open(f.path, f.packed)
	}
	if f.err != nil {
		return nil
	}
	n, err := f.content.ReadAt(buf, offset)
	if errors.Is(err, ErrDamaged) {
		f.damage = err
	} else if err != io.EOF {
		f.err = err
	}
	return buf[:n]
}

func (f *file) read(offset int64, size int) []byte { return f.readInto(make([]byte, size), offset) }

func (f *file) head(offset int64) []byte { return f.read(0, int(min(offset, Window))) }

func (f *file) tail(offset int64) []byte {
	size := min(offset, Window)
	return f.read(offset-size, int(size))
}

// begins reports whether the file begins with the bytes of a fingerprint.
func (f *file) begins(p fingerprint) bool {
	return city.Hash64(f.head(p.Offset)) == p.Head && city.Hash64(f.tail(p.Offset)) == p.Tail
}

// endsAt reports whether the file has nothing beyond the offset.
func (f *file) endsAt(offset int64) bool { return len(f.read(offset, 1)) == 0 }

// whole returns the fingerprint of all of the file. It decompresses a packed file to the end.
func (f *file) whole() fingerprint {
	size := f.Size
	if f.packed {
		buf := make([]byte, 16*Window)
		size = 0
		for n := len(buf); n == len(buf); size += int64(n) {
			n = len(f.readInto(buf, size))
		}
	}
	return newFingerprint(size, f.head(size), f.tail(size))
}

func (f *file) close() {
	if f.content != nil {
		_ = f.content.Close() // It was only read.
		f.content = nil
	}
}
