package ship

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/tidemark-log/tidemark/core/ship"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// A packedFile reads a compressed file at any offset. It keeps the parts that a
// ship.Content is asked for again. To go further back, it decompresses from the start.
type packedFile struct {
	plainFile
	head []byte
	// kept is the decompressed bytes from start up to where out stands.
	kept  []byte
	start int64
	out   io.Reader
	// end is why out has no more.
	end error
}

func (p *packedFile) ReadAt(buf []byte, offset int64) (int, error) {
	if offset+int64(len(buf)) <= int64(len(p.head)) {
		return copy(buf, p.head[offset:]), nil
	}
	if p.out == nil && p.end == nil || offset < p.start {
		p.rewind()
	}
	p.skipTo(offset - ship.Window)
	p.fill(int(offset-p.start) + len(buf))
	n := copy(buf, p.kept[min(offset-p.start, int64(len(p.kept))):])
	switch {
	case n == len(buf):
		return n, nil
	case p.end == io.EOF, errors.As(p.end, new(*fs.PathError)):
		return n, p.end
	}
	return n, fmt.Errorf("%w: %w", ship.ErrDamaged, p.end)
}

func (p *packedFile) rewind() {
	p.kept, p.start = p.kept[:0], 0
	p.out, p.end = lines.Decompress(io.NewSectionReader(p.File, 0, math.MaxInt64))
	p.fill(ship.Window)
	p.head = slices.Clone(p.kept)
}

// skipTo drops what comes before the offset.
func (p *packedFile) skipTo(offset int64) {
	dropped := max(min(offset-p.start, int64(len(p.kept))), 0)
	p.kept, p.start = slices.Delete(p.kept, 0, int(dropped)), p.start+dropped
	if p.start < offset && p.end == nil {
		var skipped int64
		skipped, p.end = io.CopyN(io.Discard, p.out, offset-p.start)
		p.start += skipped
	}
}

// fill keeps size bytes, if the file has so many.
func (p *packedFile) fill(size int) {
	for len(p.kept) < size && p.end == nil {
		p.kept = slices.Grow(p.kept, size-len(p.kept))
		var n int
		n, p.end = p.out.Read(p.kept[len(p.kept):size])
		p.kept = p.kept[:len(p.kept)+n]
	}
}
