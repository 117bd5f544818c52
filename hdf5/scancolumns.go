package hdf5

import (
	"cmp"
	"fmt"
)

// columnScan is what a Scanner of a file in columns has in place of a table and a heap. Each of its batches is a block.
type columnScan struct {
	cursor  *Cursor
	block   int // The next, or -1 until that has been found.
	parcel  Parcel
	data    []byte
	rows    []Row
	pending []Row // Unpacked, and not yet returned.
}

// peek returns the rows from next up to end, as far as they are in one block.
func (c *columnScan) peek(next, end int64) ([]Row, error) {
	if len(c.pending) == 0 {
		if err := c.unpack(next); err != nil {
			return nil, fmt.Errorf("row %d: %w", next, err)
		}
	}
	return c.pending[:min(int64(len(c.pending)), end-next)], nil
}

func (c *columnScan) unpack(next int64) (err error) {
	var b Block
	if c.block < 0 {
		c.block, b, err = c.cursor.blockOf(next)
	} else if b, err = c.cursor.Block(c.block); err == nil && b.Row != next {
		err = damaged("block %d does not follow the one before", c.block)
	}
	if err != nil {
		return err
	}
	c.parcel, err = c.cursor.Fetch(c.parcel, c.block, c.block+1)
	if err != nil {
		return err
	}
	u, err := c.parcel.Open()
	if err != nil {
		return err
	}
	defer u.Close()
	times, timesErr := u.Times()
	clients, clientsErr := u.Clients()
	indexes, lengths, data, err := u.Payloads()
	if err := cmp.Or(timesErr, clientsErr, err); err != nil {
		return err
	}
	if len(times) != b.Rows || b.First != (Key{times[0], clients[0], indexes[0]}) || b.Last != (Key{times[b.Rows-1], clients[b.Rows-1], indexes[b.Rows-1]}) {
		return damaged("block %d is not what %s says", c.block, directoryPath)
	}
	c.data, c.rows = append(c.data[:0], data...), resize(c.rows, b.Rows)
	data = c.data
	for i, n := range lengths {
		c.rows[i] = Row{StoryID: c.cursor.storyID, Time: times[i], Client: clients[i], Index: indexes[i]}
		if n > 0 {
			c.rows[i].Payload, data = data[:n:n], data[n:]
		}
	}
	c.block, c.pending = c.block+1, c.rows[next-b.Row:]
	return nil
}
