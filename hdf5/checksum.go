package hdf5

import (
	"bytes"
	"hash/crc32"
)

// Our files end in a table with the CRC-32C of each block of all that precedes
// it. The table is a dataset, and the link to it is under the root group's own
// checksum, so damage cannot pass a file off as one that never had a table. The
// table needs no checksum itself: a bad entry fails its block.

const (
	sumsPrefix = "tidemark_crc32c_"
	sumsName   = sumsPrefix + "v1" // the format's version
	sumsPath   = "/" + sumsName
	sumBytes   = 4

	blockBytesMin = 1 << 10
	blocksMax     = 1 << 16
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	sumType    = unsignedType(sumBytes)
)

// blocks divides the first end bytes of a file. The last block may be short.
type blocks struct {
	end, blockBytes int64
}

// blocksOf picks the smallest blocks that keep the table, which a writer holds
// in memory, within its bound. Small blocks make narrow reads cheap, and confine
// damage to few rows.
func blocksOf(end int64) blocks {
	b := blocks{end: end, blockBytes: blockBytesMin}
	for b.count() > blocksMax {
		b.blockBytes *= 2
	}
	return b
}

func (b blocks) count() int64 { return (b.end-1)/b.blockBytes + 1 }

// table describes the dataset that follows the blocks.
func (b blocks) table() dataset {
	return dataset{datatype: sumType, count: b.count(), addr: b.end, bytes: b.count() * sumBytes}
}

// findChecksums returns the blocks that a file has checksums for, if it has any.
func findChecksums(src *source, root group) (_ blocks, found bool, _ error) {
	for _, l := range root.links {
		if !bytes.HasPrefix(l.name, []byte(sumsPrefix)) {
			continue
		}
		if string(l.name) != sumsName {
			return blocks{}, false, unsupported("its checksums are %q, and this release knows only %q", l.name, sumsName)
		}
		table, err := readDataset(src, l.addr, sumsPath)
		if err != nil {
			return blocks{}, false, err
		}
		b := blocksOf(table.addr)
		if !sameType(table.datatype, sumType) || table.count != b.count() || table.addr+table.bytes != src.size {
			return blocks{}, false, damaged("%s does not fit the file; has another program changed it?", sumsPath)
		}
		return b, true, nil
	}
	return blocks{}, false, nil
}

// summer builds the table from a stream that arrives in pieces of any size.
type summer struct {
	blockBytes int64
	table      []byte
	sum        uint32 // of the unfinished block
	filled     int64
}

func (s *summer) add(p []byte) {
	for len(p) > 0 {
		n := min(int64(len(p)), s.blockBytes-s.filled)
		s.sum, s.filled, p = crc32.Update(s.sum, castagnoli, p[:n]), s.filled+n, p[n:]
		if s.filled == s.blockBytes {
			s.endBlock()
		}
	}
}

func (s *summer) endBlock() {
	if s.filled > 0 {
		s.table, s.sum, s.filled = le.AppendUint32(s.table, s.sum), 0, 0
	}
}

// checker checks blocks against the part of the table that it read last.
type checker struct {
	first int64 // the block that sums begins with
	sums  []byte
	buf   []byte
}

// check takes whole blocks that were read at off, and returns how many of their
// bytes are good, with an error if not all are.
func (c *checker) check(f *File, p []byte, off int64) (good int64, err error) {
	if !f.checksummed {
		return int64(len(p)), nil
	}
	size, total := f.blocks.blockBytes, int64(len(p))
	sums, err := c.load(f, off/size, (total+size-1)/size)
	if err != nil {
		return 0, err
	}
	for ; good < total; sums = sums[sumBytes:] {
		end := min(good+size, total)
		if crc32.Checksum(p[good:end], castagnoli) != le.Uint32(sums) {
			return good, damaged("bytes %d to %d fail their checksum", off+good, off+end-1)
		}
		good = end
	}
	return good, nil
}

// load returns the sums of n blocks. It reads on a little, so that a scan does
// not pay a second read for each read of data.
func (c *checker) load(f *File, first, n int64) (_ []byte, err error) {
	const aheadMin, aheadMax = 64, 4096
	if first < c.first || first+n > c.first+int64(len(c.sums))/sumBytes {
		n = min(n+min(aheadMin+8*n, aheadMax), f.blocks.count()-first)
		c.first = first
		c.sums, err = f.src.bytes(f.blocks.end+first*sumBytes, n*sumBytes, &c.buf)
		if err != nil {
			c.sums = nil
			return nil, err
		}
	}
	return c.sums[(first-c.first)*sumBytes:], nil
}
