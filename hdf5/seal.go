package hdf5

import "github.com/tidemark-log/tidemark/hdf5/internal/lookup3"

const sealBytes = 4

// seal appends the checksum that ends a metadata structure begun at b[start].
func seal(b []byte, start int) []byte {
	return le.AppendUint32(b, lookup3.Sum(b[start:]))
}

// sealed reports whether a metadata structure ends in its checksum.
func sealed(b []byte) bool {
	end := len(b) - sealBytes
	return end >= 0 && lookup3.Sum(b[:end]) == le.Uint32(b[end:])
}
