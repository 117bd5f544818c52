// Package hdf5test makes archive files for tests.
//
// This package is implementation and may change.
package hdf5test

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/tidemark-log/tidemark/hdf5"
	"github.com/tidemark-log/tidemark/hdf5/internal/lookup3"
)

// WithoutChecksums returns a file of the rows that a reader takes for one of ChronoLog's. Its table of checksums has another name.
func WithoutChecksums(rows []hdf5.Row) []byte {
	var out bytes.Buffer
	if _, err := hdf5.Write(&out, slices.Values(rows)); err != nil {
		panic(err)
	}
	file := out.Bytes()
	name := bytes.Index(file, []byte("tidemark_crc32c_"))
	// The name is in the root group's header, which ends where its own checksum follows.
	start, end := bytes.LastIndex(file[:name], []byte("OHDR")), name
	for lookup3.Sum(file[start:end]) != binary.LittleEndian.Uint32(file[end:]) {
		end++
	}
	copy(file[name:], "whatever")
	binary.LittleEndian.PutUint32(file[end:], lookup3.Sum(file[start:end]))
	return file
}
