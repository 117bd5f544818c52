package grapher

import "slices"

// spares is the memory of chunks that have been written, kept for the next. Fresh
// memory has to be cleared, and is often mapped anew, which costs more than the pull.
type spares struct {
	buffers [][]byte // oldest first
	bytes   int64
}

const maxSpares = 32

// take returns a buffer of this length, with little to spare and old bytes in it, or nil.
func (s *spares) take(size int) []byte {
	for i, buf := range slices.Backward(s.buffers) {
		if size <= cap(buf) && cap(buf) <= size+size/8 {
			s.remove(i)
			return buf[:size]
		}
	}
	return nil
}

// newChunk returns a buffer that a somewhat longer chunk can use too.
func newChunk(size int) []byte { return make([]byte, size, size+size/16) }

func (s *spares) put(buf []byte) {
	if len(s.buffers) == maxSpares {
		s.remove(0)
	}
	s.buffers, s.bytes = append(s.buffers, buf), s.bytes+int64(cap(buf))
}

// trimSpares keeps the spares to a third of the limit, and to what events leave of it.
func (g *Grapher) trimSpares() { g.spares.trimTo(min(g.limit()/3, g.limit()-g.bytes)) }

func (s *spares) trimTo(bytes int64) {
	for s.bytes > max(bytes, 0) {
		s.remove(0)
	}
}

func (s *spares) remove(i int) {
	s.bytes -= int64(cap(s.buffers[i]))
	s.buffers = slices.Delete(s.buffers, i, i+1)
}
