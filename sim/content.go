package sim

import "slices"

const (
	pageBytes   = 16 << 10
	sectorBytes = 512
)

// pages is sparse storage. A page is only as long as what was written to it,
// and the rest reads as zeros, so neither small files nor huge empty ones cost much.
type pages map[int64][]byte

func (p pages) read(dst []byte, offset int64) {
	for len(dst) > 0 {
		page, start := p[offset/pageBytes], int(offset%pageBytes)
		n := min(len(dst), pageBytes-start)
		copied := copy(dst[:n], page[min(start, len(page)):])
		clear(dst[copied:n])
		dst, offset = dst[n:], offset+int64(n)
	}
}

func (p pages) write(src []byte, offset int64) {
	for len(src) > 0 {
		page, start := p[offset/pageBytes], int(offset%pageBytes)
		n := min(len(src), pageBytes-start)
		if missing := start + n - len(page); missing > 0 {
			page = append(page, make([]byte, missing)...)
			p[offset/pageBytes] = page
		}
		copy(page[start:], src[:n])
		src, offset = src[n:], offset+int64(n)
	}
}

// extent is the bytes of one write, or of several that followed on.
type extent struct {
	offset int64
	data   []byte
}

func (e extent) end() int64 { return e.offset + int64(len(e.data)) }

// paint copies e onto dst, which stands at offset, where the two overlap.
func (e extent) paint(dst []byte, offset int64) {
	from, to := max(e.offset, offset), min(e.end(), offset+int64(len(dst)))
	if from < to {
		copy(dst[from-offset:to-offset], e.data[from-e.offset:])
	}
}

// extents is writes in the order in which they were made.
type extents []extent

func (s extents) with(data []byte, offset int64) extents {
	last := len(s) - 1
	if last < 0 || s[last].end() != offset {
		// An extent that was cut off the end has left its buffer behind.
		last++
		s = slices.Grow(s, 1)[:last+1]
		s[last] = extent{offset, s[last].data[:0]}
	}
	s[last].data = append(s[last].data, data...)
	return s
}

func (s extents) paint(dst []byte, offset int64) {
	for _, e := range s {
		e.paint(dst, offset)
	}
}

// content is a file's bytes, in three layers. A read sees each over the last.
type content struct {
	stored   pages   // on the medium
	dropped  extents // in the page cache, which a failed sync has marked clean
	unsynced extents

	size, storedSize int64
}

func (c *content) read(dst []byte, offset int64) {
	c.stored.read(dst, offset)
	c.dropped.paint(dst, offset)
	c.unsynced.paint(dst, offset)
}

func (c *content) store(e extent) {
	if c.stored == nil {
		c.stored = pages{}
	}
	c.stored.write(e.data, e.offset)
	c.storedSize = max(c.storedSize, e.end())
}

func (c *content) sync() {
	for i, e := range c.unsynced {
		if c.stored == nil && e.offset == 0 && len(e.data) <= pageBytes {
			// Most files are small and written once, so the buffer becomes their page.
			c.stored, c.unsynced[i].data = pages{0: e.data}, nil
		} else {
			c.store(e)
		}
		for _, older := range c.dropped {
			e.paint(older.data, older.offset)
		}
	}
	c.unsynced, c.storedSize = c.unsynced[:0], c.size
}

// dropUnsynced is a failed sync as Linux has it: the bytes can still be read,
// and will never be written.
func (c *content) dropUnsynced() {
	c.dropped, c.unsynced = append(c.dropped, c.unsynced...), nil
}

// powerCut leaves what was stored, and by chance some of what was not.
func (c *content) powerCut(d *dice) {
	if len(c.unsynced) > 0 || c.size != c.storedSize {
		luck := drawLuck(d)
		for _, e := range c.unsynced {
			c.storeSome(e, luck, d)
		}
		// The length is metadata, and may get there without the bytes.
		if luck == keepAll || luck == keepSome && d.oneIn(2) {
			c.storedSize = c.size
		}
	}
	c.dropped, c.unsynced, c.size = nil, nil, c.storedSize
}

// storeSome keeps, loses or tears each sector's share of a write. It touches
// no byte outside the write, so a synced neighbour in the same sector is safe.
func (c *content) storeSome(e extent, l luck, d *dice) {
	for len(e.data) > 0 {
		n := min(len(e.data), sectorBytes-int(e.offset%sectorBytes))
		kept := n
		if !l.keeps(d) {
			kept = 0
			if l == keepSome && d.oneIn(2) {
				kept = d.below(n)
			}
		}
		if kept > 0 {
			c.store(extent{e.offset, e.data[:kept]})
		}
		e = extent{e.offset + int64(n), e.data[n:]}
	}
}

// flip inverts one bit in every layer.
func (c *content) flip(bit int64) {
	offset, mask := bit/8, byte(1)<<(bit%8)
	if offset < c.storedSize {
		var b [1]byte
		c.stored.read(b[:], offset)
		c.store(extent{offset, []byte{b[0] ^ mask}})
	}
	for _, e := range slices.Concat(c.dropped, c.unsynced) {
		if e.offset <= offset && offset < e.end() {
			e.data[offset-e.offset] ^= mask
		}
	}
}

// luck is how a power cut treats one file, or the directories of one disk.
// Tossing a coin for each piece alone would seldom keep or lose everything.
type luck uint8

const (
	keepNone luck = iota
	keepAll
	keepSome
)

func drawLuck(d *dice) luck { return min(luck(d.below(4)), keepSome) }

func (l luck) keeps(d *dice) bool { return l == keepAll || l == keepSome && d.oneIn(2) }
