package hdf5

import (
	"bytes"
	"errors"
)

// A file in columns has a directory, through which alone this package reads it. That is a head and then four tables:
//
//	head      story u64 | rows u64 | bytes of payloads u64 | blocks u64 | chunk bytes u32 | group rows u32 |
//	          layout u8 | hard u8 | blocks in a lexicon u8 | zeros, to 64 bytes
//	blocks    row u64 | offset in the payloads u64 | rows u32 | bytes u32 | first key | last key
//	chunks    address u64 | stored bytes u32 | bytes of the tail, which follows u32
//	groups    address u64 | stored bytes of each column, which follow each other, 4 × u32
//	lexicons  address u64 | bytes u64
//
// What is stored at its full length is not compressed. A spare copy of the directory lies just before the checksums.
const (
	directoryPrefix = "tidemark_blocks_"
	directoryName   = directoryPrefix + "v1" // the format's version
	directoryPath   = "/" + directoryName

	directoryHeadBytes = 64
)

// The tables, and the size of an entry in each.
const (
	blockTable = iota
	chunkTable
	groupTable
	lexiconTable
	tables
)

var entryBytes = [tables]int64{64, 16, 24, 16}

// Key is what rows are ordered by.
type Key struct {
	Time, Client uint64
	Index        uint32
}

func (k Key) before(o Key) bool {
	return k.Time < o.Time || k.Time == o.Time && (k.Client < o.Client || k.Client == o.Client && k.Index < o.Index)
}

func (k Key) append(b []byte) []byte {
	return le.AppendUint32(le.AppendUint64(le.AppendUint64(b, k.Time), k.Client), k.Index)
}

func parseKey(b []byte) Key { return Key{le.Uint64(b), le.Uint64(b[8:]), le.Uint32(b[16:])} }

// Block is the rows whose payloads begin in one chunk. A payload that is longer than a chunk has a block to
// itself, and a chunk of very short payloads has several.
type Block struct {
	Row         int64 // The number of its first.
	Rows, Bytes int
	First, Last Key

	offset int64
}

type directoryHead struct {
	geometry
	storyID                 uint64
	rows, bytes, blockCount int64
	hard                    bool
	lexiconBlocks           int // It is 0 if there are no lexicons.
}

func (h *directoryHead) entries(table int) int64 {
	count, each := h.blockCount, 1
	switch table {
	case chunkTable:
		count, each = h.bytes, h.chunkBytes
	case groupTable:
		count, each = h.rows, h.groupRows
	case lexiconTable:
		each = h.lexiconBlocks
	}
	if each == 0 {
		return 0
	}
	return (count + int64(each) - 1) / int64(each)
}

// tableOffset returns where a table begins in the directory.
func (h *directoryHead) tableOffset(table int) int64 {
	offset := int64(directoryHeadBytes)
	for before := range table {
		offset += h.entries(before) * entryBytes[before]
	}
	return offset
}

func (h *directoryHead) directoryBytes() int64 { return h.tableOffset(tables) }

// appendDirectory takes the address of the first piece.
func (p *packing) appendDirectory(b []byte, base int64) []byte {
	u32 := func(v int) { b = le.AppendUint32(b, uint32(v)) }
	u64 := func(v int64) { b = le.AppendUint64(b, uint64(v)) }
	start := len(b)
	b = le.AppendUint64(b, p.storyID)
	u64(p.rows)
	u64(p.bytes)
	u64(p.blockCount)
	u32(p.chunkBytes)
	u32(p.groupRows)
	b = append(b, byte(p.layout), 0, byte(p.lexiconBlocks))
	if p.hard {
		b[len(b)-2] = 1
	}
	b = appendZeros(b, int64(start+directoryHeadBytes-len(b)))
	for _, block := range p.blocks {
		u64(block.Row)
		u64(block.offset)
		u32(block.Rows)
		u32(block.Bytes)
		b = block.Last.append(block.First.append(b))
	}
	for i, chunk := range p.chunks {
		u64(base + chunk.addr)
		u32(chunk.size)
		u32(p.tails[i].size)
	}
	for i, first := range p.columns[0] {
		u64(base + first.addr)
		for _, column := range p.columns {
			u32(column[i].size)
		}
	}
	for _, lexicon := range p.lexicons {
		u64(base + lexicon.addr)
		u64(int64(lexicon.size))
	}
	return b
}

// directory is that of an open file.
type directory struct {
	directoryHead
	addrs [2]int64 // Of its two copies.
}

// findDirectory returns nil if the file is not in columns.
func findDirectory(f *File, root group) (*directory, error) {
	for _, l := range root.links {
		if !bytes.HasPrefix(l.name, []byte(directoryPrefix)) {
			continue
		}
		if string(l.name) != directoryName {
			return nil, unsupported("its blocks are listed in %q, and this release knows only %q", l.name, directoryName)
		}
		if !f.checksummed {
			return nil, damaged("it has %s, but no checksums; has another program changed it?", directoryPath)
		}
		place, err := readDataset(f.src, l.addr, directoryPath)
		if err != nil {
			return nil, err
		}
		return readDirectory(f, place)
	}
	return nil, nil
}

func readDirectory(f *File, place dataset) (*directory, error) {
	addrs := [2]int64{place.addr, max(f.blocks.end-place.bytes, place.addr)}
	b, err := (&window{file: f}).view(addrs[0], directoryHeadBytes)
	if errors.Is(err, ErrDamaged) {
		b, err = (&window{file: f}).view(addrs[1], directoryHeadBytes)
	}
	if err != nil {
		return nil, err
	}
	d := &directory{addrs: addrs, directoryHead: directoryHead{
		storyID: le.Uint64(b), rows: int64(le.Uint64(b[8:])), bytes: int64(le.Uint64(b[16:])), blockCount: int64(le.Uint64(b[24:])),
		geometry: geometry{Layout(b[40]), int(le.Uint32(b[32:])), int(le.Uint32(b[36:]))}, hard: b[41] != 0, lexiconBlocks: int(b[42]),
	}}
	const countMax = 1 << 50 // Then no sum overflows.
	if !d.valid() || uint64(d.rows|d.bytes|d.blockCount) > countMax || d.lexiconBlocks > 64 || d.directoryBytes() != place.bytes {
		return nil, damaged("%s contradicts itself", directoryPath)
	}
	return d, nil
}
