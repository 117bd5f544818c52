package hdf5

import "math/bits"

// The filters, by their registered numbers.
const (
	filterDeflate = 1
	filterShuffle = 2
	filterZstd    = 32015
)

// chunked is a one-dimensional array of unsigned integers, as other readers find it: in filtered chunks, which a fixed array lists.
// This package only writes these structures, and reads by its own directory.
type chunked struct {
	method
	elementBytes  int
	count         int64
	chunkElements int
	chunks        []piece
	base          int64 // The chunks' addresses count from here.
}

func (c chunked) chunkBytes() int { return c.chunkElements * c.elementBytes }

// appendHeader takes the address of the dataset's index.
func (c chunked) appendHeader(b []byte, index int64) []byte {
	datatype := unsignedType(byte(c.elementBytes))
	if c.count == 0 {
		return dataset{datatype: datatype}.append(b)
	}
	const dimensions, fixedArray = 2, 3 // The size of an element counts as a dimension.
	width := bytesFor(max(c.chunkElements, c.elementBytes))
	layout := []byte{layoutVersion, layoutChunked, 0, dimensions, byte(width)}
	layout = appendUint(appendUint(layout, uint64(c.chunkElements), width), uint64(c.elementBytes), width)
	layout = le.AppendUint64(append(layout, fixedArray, c.pageBits()), uint64(index))
	return appendObject(b, dataspace(c.count), message{kind: msgDatatype, body: datatype}, fillValue, c.filters(), message{kind: msgLayout, body: layout})
}

func (c chunked) filters() message {
	const version, optional = 2, 1
	b := []byte{version, 0}
	add := func(id uint16, name string, value int) {
		b = le.AppendUint16(b, id)
		if name != "" {
			b = le.AppendUint16(b, uint16(len(name)))
		}
		b = le.AppendUint32(append(le.AppendUint16(le.AppendUint16(b, optional), 1), name...), uint32(value))
		b[1]++
	}
	if c.elementBytes > 1 {
		add(filterShuffle, "", c.elementBytes)
	}
	if c.layout == ColumnsZstd {
		add(filterZstd, "zstd\x00", c.level())
	} else {
		add(filterDeflate, "", c.level())
	}
	return message{kind: msgFilters, body: b}
}

// pageBits makes the array one page, however long it is.
func (c chunked) pageBits() byte { return byte(max(bits.Len(uint(len(c.chunks))), 10)) }

// appendIndex adds the fixed array, which is to lie at addr: its header, and then its one block.
func (c chunked) appendIndex(b []byte, addr int64) []byte {
	if c.count == 0 {
		return b
	}
	const headerBytes, version, filteredChunks = 28, 0, 1
	sizeBytes := 1 + bytesFor(c.chunkBytes()) // As libhdf5 works it out.
	start := len(b)
	b = append(append(b, "FAHD"...), version, filteredChunks, byte(8+sizeBytes+4), c.pageBits())
	b = seal(le.AppendUint64(le.AppendUint64(b, uint64(len(c.chunks))), uint64(addr+headerBytes)), start)
	start = len(b)
	b = le.AppendUint64(append(append(b, "FADB"...), version, filteredChunks), uint64(addr))
	for _, chunk := range c.chunks {
		var skipped uint32 // It has a bit for each filter that was not applied. Compression is the last.
		if chunk.size == c.chunkBytes() {
			skipped = uint32(min(c.elementBytes, 2))
		}
		b = le.AppendUint32(appendUint(le.AppendUint64(b, uint64(c.base+chunk.addr)), uint64(chunk.size), sizeBytes), skipped)
	}
	return seal(b, start)
}

func bytesFor(n int) int { return (bits.Len(uint(n)) + 7) / 8 }

func appendUint(b []byte, v uint64, width int) []byte { return le.AppendUint64(b, v)[:len(b)+width] }
