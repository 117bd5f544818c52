package hdf5

import (
	"slices"
	"sync"
)

// Parcel is some blocks of a file in columns, still packed, with all that it takes to unpack them. So that
// can be done on another core, or in another process. A parcel has no checksum.
//
//	head        version u8 | layout u8 | columns u8 | zero u8 | then, each u32: chunk bytes | group rows |
//	            rows that the first group has too many | rows | bytes that the first chunk has too many | bytes
//	each group  the stored length of each column, u32 | the columns
//	each chunk  stored length u32 | length of the tail u32 | the chunk | the tail
//
// In place of a chunk there may be plain payloads, after their length with the highest bit set.
type Parcel []byte

const (
	parcelVersion   = 1
	parcelHeadBytes = 28
	plainPiece      = 1 << 31
	// trustedBytes is how much room is made at once for what a head states, so that a long event is not copied as it grows.
	trustedBytes = 16 << 20
)

type parcelHead struct {
	geometry
	columns          int
	skipRows, rows   int
	skipBytes, bytes int
}

func (h parcelHead) groups() int { return (h.skipRows + h.rows + h.groupRows - 1) / h.groupRows }

func (h parcelHead) append(b []byte) []byte {
	b = append(b, parcelVersion, byte(h.layout), byte(h.columns), 0)
	for _, n := range [...]int{h.chunkBytes, h.groupRows, h.skipRows, h.rows, h.skipBytes, h.bytes} {
		b = le.AppendUint32(b, uint32(n))
	}
	return b
}

var errParcel = damaged("its blocks are malformed")

// Unpacker gives the columns of a parcel, each of which is unpacked when it is asked for. They are valid until Close.
type Unpacker struct {
	parcelHead
	groups [][keyColumns][]byte // As they are stored.
	chunks []byte

	decompressor
	planes                 []byte
	times, clients, tagged []uint64
	indexes, lengths       []uint32
	data                   []byte
}

var unpackers = sync.Pool{New: func() any { return new(Unpacker) }}

// Open returns an unpacker, which refers to the parcel until it is closed.
func (p Parcel) Open() (*Unpacker, error) {
	f := fields{rest: p}
	next := func() int { return int(int32(f.uint(4))) }
	version, layout, columns, _ := f.uint(1), Layout(f.uint(1)), int(f.uint(1)), f.uint(1)
	h := parcelHead{geometry{layout, next(), next()}, columns, next(), next(), next(), next()}
	if version != parcelVersion {
		return nil, unsupported("blocks of version %d, not %d", version, parcelVersion)
	}
	if f.short || !h.valid() || columns != 1 && columns != keyColumns || h.rows < 1 || min(h.skipRows, h.skipBytes, h.bytes) < 0 ||
		h.skipRows >= h.groupRows || h.skipBytes >= h.chunkBytes {
		return nil, errParcel
	}
	u := unpackers.Get().(*Unpacker)
	u.parcelHead = h
	for i := 0; i < h.groups() && !f.short; i++ {
		sizes := fields{rest: f.bytes(4 * uint64(columns))}
		var stored [keyColumns][]byte
		for column := range columns {
			stored[column] = f.bytes(sizes.uint(4))
		}
		u.groups = append(u.groups, stored)
	}
	u.chunks = f.rest
	if f.short {
		u.Close()
		return nil, errParcel
	}
	return u, nil
}

// Close lets another parcel use the memory.
func (u *Unpacker) Close() {
	const keptBytes = 2 << 20
	clear(u.groups)
	u.groups, u.chunks = u.groups[:0], nil
	if cap(u.data)+8*(cap(u.times)+cap(u.tagged)) <= keptBytes {
		unpackers.Put(u)
	}
}

// Size returns how many rows the parcel says that it has, and how many bytes of payloads.
func (u *Unpacker) Size() (rows, bytes int) { return u.rows, u.bytes }

// Times returns each row's time.
func (u *Unpacker) Times() (_ []uint64, err error) {
	u.times, err = u.column(u.times[:0], timeColumn)
	return u.times, err
}

// Clients returns each row's client.
func (u *Unpacker) Clients() (_ []uint64, err error) {
	u.clients, err = u.column(u.clients[:0], clientColumn)
	return u.clients, err
}

// Payloads returns each row's index and length, and the payloads end to end.
func (u *Unpacker) Payloads() (indexes, lengths []uint32, data []byte, err error) {
	u.tagged, err = u.column(u.tagged[:0], indexColumn, lengthColumn)
	if err != nil {
		return nil, nil, nil, err
	}
	u.indexes, u.lengths = resize(u.indexes, u.rows), resize(u.lengths, u.rows)
	var total uint64
	for i, both := range u.tagged {
		u.indexes[i], u.lengths[i], total = uint32(both), uint32(both>>32), total+both>>32
	}
	if total != uint64(u.bytes) {
		return nil, nil, nil, damaged("the lengths of a block's payloads add up to %d bytes, and not to its %d", total, u.bytes)
	}
	data, err = u.unpackChunks()
	return u.indexes, u.lengths, data, err
}

// column appends the values of the columns that make up eight planes.
func (u *Unpacker) column(values []uint64, columns ...int) ([]uint64, error) {
	u.planes = resize(u.planes, 8*u.groupRows+slackBytes)[:8*u.groupRows]
	skip := u.skipRows
	for _, stored := range u.groups {
		for _, column := range columns {
			planes := u.planes[planeOf(column)*u.groupRows:][:columnBytes[column]*u.groupRows]
			if len(stored[column]) == len(planes) {
				copy(planes, stored[column])
			} else if err := u.decompress(u.layout, planes, stored[column]); err != nil {
				return nil, err
			}
		}
		had, n := len(values), min(u.groupRows-skip, u.rows-len(values))
		values = slices.Grow(values, n)[:had+n]
		unshuffle(values[had:], u.planes, skip)
		skip = 0
	}
	return values, nil
}

func (u *Unpacker) unpackChunks() ([]byte, error) {
	u.data = u.data[:0]
	f := fields{rest: u.chunks}
	for len(u.data) < u.skipBytes+u.bytes {
		size := f.uint(4)
		if size >= plainPiece {
			plain := f.bytes(size - plainPiece)
			if u.skipBytes == 0 && len(u.data) == 0 && len(plain) == u.bytes {
				return plain, nil
			}
			u.data = append(u.data, plain...)
		} else {
			tail := f.uint(4)
			had, stored := len(u.data), f.bytes(size)
			if had == 0 {
				u.data = slices.Grow(u.data, min(u.skipBytes+u.bytes, trustedBytes)+2*u.chunkBytes)
			}
			u.data = slices.Grow(u.data, u.chunkBytes+u.chunkBytes/32+slackBytes)[:had+u.chunkBytes]
			if err := u.decompress(u.layout, u.data[had:], stored); err != nil {
				return nil, err
			}
			u.data = append(u.data, f.bytes(tail)...)
		}
		if f.short {
			return nil, errParcel
		}
	}
	return u.data[u.skipBytes:][:u.bytes], nil
}
