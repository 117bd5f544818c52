package hdf5

import (
	"fmt"
	"slices"
)

// Fetch reads and checks the blocks from from up to to, without unpacking them. It may use the memory of buf.
func (c *Cursor) Fetch(buf []byte, from, to int) (Parcel, error) {
	return c.fetch(buf, from, to, keyColumns)
}

// FetchTimes is Fetch of only their times.
func (c *Cursor) FetchTimes(buf []byte, from, to int) (Parcel, error) {
	return c.fetch(buf, from, to, 1)
}

func (c *Cursor) fetch(buf []byte, from, to, columns int) (Parcel, error) {
	first, err := c.Block(from)
	if err != nil {
		return nil, err
	}
	last, err := c.Block(to - 1)
	if err != nil {
		return nil, err
	}
	rows, bytes := last.Row+int64(last.Rows)-first.Row, last.offset+int64(last.Bytes)-first.offset
	if rows <= 0 || rows > payloadBytesMax || bytes < 0 || bytes > payloadBytesMax {
		return nil, damaged("blocks %d to %d are out of order, or too large together", from, to-1)
	}
	h := parcelHead{geometry: c.geometry, columns: columns, skipRows: int(first.Row % int64(c.groupRows)), rows: int(rows)}
	if columns == keyColumns {
		buf = slices.Grow(buf[:0], c.storedBytes(first, last))
	}
	buf, err = c.appendGroups(resize(buf, parcelHeadBytes), first.Row, h)
	if err == nil && columns == keyColumns {
		h.bytes = int(bytes)
		buf, h.skipBytes, err = c.appendChunks(buf, first.offset, first.offset+bytes)
	}
	if err != nil {
		return nil, fmt.Errorf("rows %d to %d: %w", first.Row, first.Row+rows-1, err)
	}
	h.append(buf[:0])
	return buf, nil
}

// storedBytes guesses at the size of a parcel, so that it need not be copied as it grows.
func (c *Cursor) storedBytes(first, last Block) int {
	share := float64(last.offset+int64(last.Bytes)-first.offset) / float64(max(c.bytes, 1))
	return int(min(share*float64(c.file.blocks.end)*17/16, trustedBytes*17/16)) + 2*int(c.file.blocks.blockBytes)
}

func (c *Cursor) appendGroups(buf []byte, row int64, h parcelHead) ([]byte, error) {
	for i := range h.groups() {
		entry, err := c.entry(groupTable, row/int64(c.groupRows)+int64(i))
		if err != nil {
			return nil, err
		}
		size := 0
		for column := range h.columns {
			stored := int(le.Uint32(entry[8+4*column:]))
			if stored < 0 || stored > columnBytes[column]*c.groupRows {
				return nil, damaged("a column is stored in more than its length")
			}
			buf, size = le.AppendUint32(buf, uint32(stored)), size+stored
		}
		buf, err = c.appendChecked(buf, le.Uint64(entry), size)
		if err != nil {
			return nil, err
		}
	}
	return buf, nil
}

// appendChunks adds the payloads between two offsets. It returns how many bytes the first chunk has before them.
func (c *Cursor) appendChunks(buf []byte, offset, end int64) (_ []byte, skip int, _ error) {
	chunkBytes := int64(c.chunkBytes)
	plainAt := 0 // Where the last piece's length is, if that piece is plain.
	for at := offset; at < end; {
		entry, err := c.entry(chunkTable, at/chunkBytes)
		if err != nil {
			return nil, 0, err
		}
		addr, stored, tail := le.Uint64(entry), int64(le.Uint32(entry[8:])), int64(le.Uint32(entry[12:]))
		within := at % chunkBytes
		n := min(chunkBytes-within, end-at)
		if stored > chunkBytes {
			return nil, 0, damaged("a chunk is stored in more than its length")
		}
		at += n
		if stored == chunkBytes {
			if plainAt == 0 {
				plainAt, buf = len(buf), le.AppendUint32(buf, plainPiece)
			}
			le.PutUint32(buf[plainAt:], le.Uint32(buf[plainAt:])+uint32(n))
			buf, err = c.appendChecked(buf, addr+uint64(within), int(n))
		} else {
			if end-at > tail {
				tail = 0 // The next chunk is needed anyway.
			}
			tail = min(tail, end-at)
			plainAt, skip, at = 0, skip+int(within), at+tail
			buf, err = c.appendChecked(le.AppendUint32(le.AppendUint32(buf, uint32(stored)), uint32(tail)), addr, int(stored+tail))
		}
		if err != nil {
			return nil, 0, err
		}
	}
	return buf, skip, nil
}
