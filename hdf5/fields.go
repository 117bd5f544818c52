package hdf5

import (
	"bytes"
	"encoding/binary"
)

var le = binary.LittleEndian

// undefined is the address of something that has no storage.
const undefined = ^uint64(0)

// fields takes little-endian fields off the front of a structure. Past the end
// it gives zeros and sets short, so that a parser checks once and not at every
// field.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) bytes(n uint64) []byte {
	if n > uint64(len(f.rest)) {
		f.rest, f.short = nil, true
		return nil
	}
	b := f.rest[:n]
	f.rest = f.rest[n:]
	return b
}

func (f *fields) skip(n uint64) { f.bytes(n) }

func (f *fields) uint(width uint64) (v uint64) {
	for i, b := range f.bytes(width) {
		v |= uint64(b) << (8 * i)
	}
	return v
}

// name takes a string that ends in a NUL.
func (f *fields) name() []byte {
	name, rest, found := bytes.Cut(f.rest, []byte{0})
	f.rest, f.short = rest, f.short || !found
	return name
}

// roundUp returns the first multiple of unit, a power of two, from n on.
func roundUp(n, unit int64) int64 { return (n + unit - 1) &^ (unit - 1) }

func appendZeros(b []byte, n int64) []byte { return append(b, make([]byte, n)...) }
