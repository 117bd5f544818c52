package hdf5

import (
	"errors"
	"fmt"
	"slices"
)

// Cursor reads a file in columns by its blocks. It holds a few KiB, and is for one goroutine at a time.
type Cursor struct {
	*directory
	file    *File
	windows [2][tables]window // For each copy of the directory.
	small   window            // For pieces that are not worth a read each.
	checker checker           // For the others.
	covered []byte
}

// Cursor returns nil if the file is in ChronoLog's layout.
func (f *File) Cursor() *Cursor {
	if f.directory == nil {
		return nil
	}
	const aheadBytes = 2 << 10
	c := &Cursor{directory: f.directory, file: f, small: window{file: f, limit: f.blocks.end, aheadMax: 2 * aheadBytes}}
	for which, addr := range c.addrs {
		for table := range tables {
			c.windows[which][table] = window{file: f, limit: addr + c.tableOffset(table+1), aheadMax: aheadBytes}
		}
	}
	return c
}

// Len returns the number of blocks.
func (c *Cursor) Len() int { return int(c.blockCount) }

func (c *Cursor) entry(table int, i int64) ([]byte, error) {
	if i < 0 || i >= c.entries(table) {
		return nil, damaged("%s refers to an entry that it lacks", directoryPath)
	}
	offset := c.tableOffset(table) + i*entryBytes[table]
	b, err := c.windows[0][table].view(c.addrs[0]+offset, entryBytes[table])
	if errors.Is(err, ErrDamaged) {
		return c.windows[1][table].view(c.addrs[1]+offset, entryBytes[table])
	}
	return b, err
}

// Block describes the block with a number from 0.
func (c *Cursor) Block(i int) (Block, error) {
	b, err := c.entry(blockTable, int64(i))
	if err != nil {
		return Block{}, fmt.Errorf("block %d: %w", i, err)
	}
	row, offset, rows, bytes := le.Uint64(b), le.Uint64(b[8:]), uint64(le.Uint32(b[16:])), uint64(le.Uint32(b[20:]))
	if rows == 0 || rows > chunkBytesMax || bytes > payloadBytesMax ||
		row > uint64(c.rows) || row+rows > uint64(c.rows) || offset > uint64(c.bytes) || offset+bytes > uint64(c.bytes) {
		return Block{}, damaged("block %d lies outside the columns", i)
	}
	return Block{Row: int64(row), Rows: int(rows), Bytes: int(bytes), First: parseKey(b[24:]), Last: parseKey(b[44:]), offset: int64(offset)}, nil
}

// Find returns the first block of which reached is true, or Len. It must be true of all later blocks too. Damage to the
// directory matters only if the answer may lie within it. Then the error comes with the first block that cannot be told.
func (c *Cursor) Find(reached func(Block) bool) (i int, _ error) {
	for end := c.Len(); i < end; {
		middle := i + (end-i)/2
		sound := middle
		b, err := c.Block(sound)
		for ; errors.Is(err, ErrDamaged) && sound+1 < end; b, err = c.Block(sound) {
			sound++
		}
		switch {
		case err == nil && !reached(b):
			i = sound + 1
		case err == nil || errors.Is(err, ErrDamaged):
			end = middle
		default:
			return i, err
		}
	}
	for ; i < c.Len(); i++ {
		if b, err := c.Block(i); err != nil || reached(b) {
			return i, err
		}
	}
	return i, nil
}

// blockOf returns the block that has a row.
func (c *Cursor) blockOf(row int64) (int, Block, error) {
	i, err := c.Find(func(b Block) bool { return b.Row+int64(b.Rows) > row })
	if err != nil && !errors.Is(err, ErrDamaged) {
		return 0, Block{}, err
	}
	b, err := c.Block(i)
	for errors.Is(err, ErrDamaged) && i+1 < c.Len() { // The first sound block beyond may have the row.
		i++
		b, err = c.Block(i)
	}
	if err == nil && (row < b.Row || row >= b.Row+int64(b.Rows)) {
		err = damaged("no block has row %d", row)
	}
	return i, b, err
}

// time is File.Time.
func (c *Cursor) time(row int64) (t uint64, _ error) {
	i, b, err := c.blockOf(row)
	switch {
	case err != nil || row == b.Row:
		return b.First.Time, err
	case row == b.Row+int64(b.Rows)-1:
		return b.Last.Time, nil
	default:
		err = c.withTimes(i, func(times []uint64) { t = times[min(int(row-b.Row), len(times)-1)] })
		return t, err
	}
}

// search is File.Search.
func (c *Cursor) search(time uint64) (row int64, _ error) {
	i, err := c.Find(func(b Block) bool { return b.Last.Time >= time })
	if err != nil || i == c.Len() {
		return c.rows, err
	}
	b, err := c.Block(i)
	if err != nil || b.First.Time >= time {
		return b.Row, err
	}
	err = c.withTimes(i, func(times []uint64) {
		before, _ := slices.BinarySearch(times, time)
		row = b.Row + int64(before)
	})
	return row, err
}

func (c *Cursor) withTimes(block int, use func([]uint64)) error {
	parcel, err := c.FetchTimes(nil, block, block+1)
	if err != nil {
		return err
	}
	u, err := parcel.Open()
	if err != nil {
		return err
	}
	defer u.Close()
	times, err := u.Times()
	if err == nil {
		use(times)
	}
	return err
}

// appendChecked reads bytes of the file onto the end of buf.
func (c *Cursor) appendChecked(buf []byte, addr uint64, n int) ([]byte, error) {
	f := c.file
	if addr > uint64(f.blocks.end) || int64(addr)+int64(n) > f.blocks.end {
		return nil, damaged("%d bytes at %d lie outside the data", n, addr)
	}
	if n > 0 && n <= blockBytesMin/2 {
		b, err := c.small.view(int64(addr), int64(n))
		if err != nil {
			return nil, err
		}
		return append(buf, b[:n]...), nil
	}
	start := int64(addr) &^ (f.blocks.blockBytes - 1)
	size := int(min(roundUp(int64(addr)+int64(n), f.blocks.blockBytes), f.blocks.end) - start)
	// Whole sections must be read. What they have too much at the front lands on the end of buf, which is put back afterwards.
	buf = slices.Grow(buf, size)
	at := max(len(buf)-int(int64(addr)-start), 0)
	c.covered = append(c.covered[:0], buf[at:]...)
	defer copy(buf[at:], c.covered)
	room := buf[at:][:size:size]
	whole, err := f.src.bytes(start, int64(size), &room)
	if err == nil {
		_, err = c.checker.check(f, whole, start)
	}
	if err != nil {
		return nil, err
	}
	return append(buf, whole[int64(addr)-start:][:n]...), nil
}
