package hdf5

import (
	"bytes"
	"fmt"
	"iter"
	"sync"

	"github.com/tidemark-log/tidemark/hdf5/internal/lexicon"
)

// piece is some bytes of a file in columns: a chunk, a chunk's tail, one column of a group, or a lexicon.
type piece struct {
	addr int64 // It counts from the first piece.
	size int
	kept []byte // It is nil if the piece must be made again to be written.
}

// packing is all that one pass over the rows has made of them.
type packing struct {
	directoryHead
	blocks        []Block
	chunks, tails []piece
	columns       [keyColumns][]piece
	lexicons      []piece
	pieces        []piece // All of them, in the order in which they lie.
	size          int64   // Of all the pieces.
}

// columnPacker is one pass over the rows. The first only notes where each piece will lie, and keeps as many as it has room for. If
// some are lacking, a second pass makes those again, and writes them all.
type columnPacker struct {
	*workshop
	packing
	options Options
	room    int
	first   *packing // It is nil in the first pass, as is out.
	out     *output
	block   Block
	start   int  // Where the block begins in the buffer.
	noise   bool // The last chunk was not worth compressing. Then nor are the keys, which would save a tenth and take most of the time.
	err     error
}

// workshop is the memory that a columnPacker works in.
type workshop struct {
	compressor *compressor
	lexicon    lexicon.Builder
	buffer     []byte   // The chunk so far, and then what its last event has beyond it.
	lengths    []uint32 // Of the block's events.
	group      [3][]uint64
	scratch    []byte
}

var workshops [ColumnsZstd + 1][2]sync.Pool

func workshopsFor(m method) *sync.Pool {
	if m.hard {
		return &workshops[m.layout][1]
	}
	return &workshops[m.layout][0]
}

// pack makes a pass. The second needs the first's result, and somewhere to write.
func pack(rows iter.Seq[Row], o Options, first *packing, out *output) (*packing, error) {
	m := method{o.Layout, o.Hard}
	w, _ := workshopsFor(m).Get().(*workshop)
	if w == nil {
		w = &workshop{compressor: newCompressor(m)}
	}
	p := &columnPacker{workshop: w, options: o, room: o.MemoryBytes, first: first, out: out}
	p.geometry, p.hard, p.lexiconBlocks = geometry{o.Layout, o.ChunkBytes, o.GroupRows}, o.Hard, o.LexiconBlocks
	for r := range rows {
		p.add(&r)
		if p.err != nil {
			return nil, p.err
		}
	}
	p.finish()
	if first != nil && (len(p.pieces) != len(first.pieces) || p.directoryHead != first.directoryHead) {
		p.fail(errRowsChanged)
	}
	if p.err != nil {
		return nil, p.err
	}
	workshopsFor(m).Put(w) // It is empty again.
	return &p.packing, nil
}

func (p *columnPacker) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *columnPacker) add(r *Row) {
	key := Key{r.Time, r.Client, r.Index}
	switch {
	case p.rows == 0:
		p.storyID = r.StoryID
	case key.before(p.block.Last):
		p.err = errDisorder(p.rows, key, p.block.Last)
	case r.StoryID != p.storyID:
		p.err = fmt.Errorf("row %d is of another story than those before it", p.rows)
	}
	if len(r.Payload) > payloadBytesMax {
		p.err = errPayload(p.rows, len(r.Payload))
	}
	alone := len(r.Payload) > p.chunkBytes
	if alone || p.block.Rows == p.blockRowsMax() {
		p.endBlock(p.buffer[p.start:])
	}
	if p.block.Rows == 0 {
		p.block = Block{Row: p.rows, First: key, offset: p.bytes}
	}
	p.block.Last, p.block.Rows, p.block.Bytes = key, p.block.Rows+1, p.block.Bytes+len(r.Payload)
	p.rows, p.bytes, p.lengths = p.rows+1, p.bytes+int64(len(r.Payload)), append(p.lengths, uint32(len(r.Payload)))
	p.group[0], p.group[1] = append(p.group[0], r.Time), append(p.group[1], r.Client)
	p.group[2] = append(p.group[2], uint64(r.Index)|uint64(len(r.Payload))<<32)
	if len(p.group[0]) == p.groupRows {
		p.endGroup()
	}
	if alone {
		p.addLong(r.Payload)
		return
	}
	p.buffer = append(p.buffer, r.Payload...)
	if len(p.buffer) >= p.chunkBytes {
		p.endBlock(p.buffer[p.start:])
		p.endChunk()
	}
}

// blockRowsMax keeps the keys of a block of very short events smaller than a chunk.
func (p *columnPacker) blockRowsMax() int { return max(p.chunkBytes/32, 4) }

// addLong gives an event that is longer than a chunk a block to itself, so that no other block takes more than two chunks.
func (p *columnPacker) addLong(payload []byte) {
	p.endBlock(payload)
	for len(payload) > 0 {
		n := min(len(payload), p.chunkBytes-len(p.buffer))
		p.buffer, payload = append(p.buffer, payload[:n]...), payload[n:]
		if len(p.buffer) == p.chunkBytes {
			p.endChunk()
		}
	}
	p.start = len(p.buffer)
}

func (p *columnPacker) endBlock(text []byte) {
	if p.block.Rows == 0 {
		return
	}
	if p.needsLexicon() && len(text) <= 2*p.chunkBytes && !isNoise(text) {
		p.lexicon.Add(text, p.lengths)
	} else {
		p.lexicon.Skip()
	}
	p.blocks, p.lengths, p.start = append(p.blocks, p.block), p.lengths[:0], len(p.buffer)
	p.block.Rows = 0
	if p.lexicon.Len() == p.lexiconBlocks {
		p.endLexicon()
	}
}

func (p *columnPacker) needsLexicon() bool {
	next := len(p.lexicons)
	return p.first == nil || next < len(p.first.lexicons) && p.first.lexicons[next].kept == nil
}

func (p *columnPacker) endLexicon() {
	p.lexicons = append(p.lexicons, p.put(true, func() []byte {
		p.scratch = p.lexicon.Finish(p.scratch[:0])
		return p.scratch
	}))
	p.lexicon.Reset()
}

// endChunk stores a short tail after its chunk. That is what the chunk's last event has in the next chunk, which a
// reader of this block then need not unpack.
func (p *columnPacker) endChunk() {
	const tailShare = 64
	chunk, rest := p.buffer[:p.chunkBytes], p.buffer[p.chunkBytes:]
	p.noise = !p.hard && isNoise(chunk)
	stored := p.put(!p.noise, func() []byte {
		if p.noise {
			return chunk
		}
		return p.compressor.compress(chunk, 1)
	})
	var tail piece
	if stored.size < len(chunk) && len(rest) > 0 && len(rest) <= max(len(chunk)/tailShare, 8) {
		tail = p.put(true, func() []byte { return rest })
	}
	p.chunks, p.tails = append(p.chunks, stored), append(p.tails, tail)
	p.buffer = p.buffer[:copy(p.buffer, rest)]
	p.start = len(p.buffer)
}

func (p *columnPacker) endGroup() {
	p.scratch = resize(p.scratch, 8*p.groupRows)
	for column, width := range columnBytes {
		values := p.group[min(column, indexColumn)]
		p.columns[column] = append(p.columns[column], p.put(!p.noise, func() []byte {
			shuffle(p.scratch, values)
			planes := p.scratch[planeOf(column)*p.groupRows:][:width*p.groupRows]
			if p.noise {
				return planes
			}
			return p.compressor.compress(planes, width)
		}))
	}
	for i := range p.group {
		p.group[i] = p.group[i][:0]
	}
}

// planeOf returns the first of a column's planes, among the eight that it is shuffled with.
func planeOf(column int) int {
	if column == lengthColumn {
		return columnBytes[indexColumn]
	}
	return 0
}

// finish fills the last chunk and group with zeros, as HDF5 wants them whole. If they are the only ones, it shrinks them instead.
func (p *columnPacker) finish() {
	// A file this small is searched as quickly as its lexicon would be.
	const smallShare = 16
	if len(p.blocks) == 0 && p.block.Rows > 0 && len(p.buffer) < p.chunkBytes/smallShare {
		p.blocks, p.lengths, p.lexiconBlocks = append(p.blocks, p.block), p.lengths[:0], 0
	} else {
		p.endBlock(p.buffer[p.start:])
	}
	if p.lexicon.Len() > 0 {
		p.endLexicon()
	}
	if len(p.buffer) > 0 {
		if len(p.chunks) == 0 {
			p.chunkBytes = len(p.buffer)
		}
		p.buffer = appendZeros(p.buffer, int64(p.chunkBytes-len(p.buffer)))
		p.endChunk()
	}
	if n := len(p.group[0]); n > 0 {
		if int64(n) == p.rows {
			p.groupRows = n
		}
		for i, values := range p.group {
			p.group[i] = append(values, make([]uint64, p.groupRows-n)...)
		}
		p.endGroup()
	}
	p.blockCount = int64(len(p.blocks))
}

// put adds the piece that produce returns. One that costs nothing to produce again is not worth keeping.
func (p *columnPacker) put(worthKeeping bool, produce func() []byte) (added piece) {
	switch {
	case p.first == nil:
		stored := produce()
		added = piece{addr: p.size, size: len(stored)}
		if worthKeeping && len(stored) <= p.room {
			added.kept, p.room = bytes.Clone(stored), p.room-len(stored)
		}
	case len(p.pieces) == len(p.first.pieces):
		p.fail(errRowsChanged)
		return added
	default:
		added = p.first.pieces[len(p.pieces)]
		stored := added.kept
		if stored == nil {
			stored = produce()
		}
		if len(stored) != added.size {
			p.fail(errRowsChanged)
		}
		p.out.add(stored)
		p.fail(p.out.err)
	}
	p.pieces, p.size = append(p.pieces, added), p.size+int64(added.size)
	return added
}
