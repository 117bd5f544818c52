package keeper

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/keeper/wal"
)

// space accounts for what each WAL segment is still needed for. The WAL is
// trimmed from its old end only, so that no confirmation goes before its batches.
type space struct {
	wal      wal.Extent // as of the last write
	segments map[uint64]*segment

	batches    int
	appended   int   // as many, but with a pack counted as its parts
	live, dead int64 // the bytes of batches that are held, and that have been freed or moved
}

type segment struct {
	batches    []*batch // includes some that are no longer live here
	held       int      // how many of those are
	live, dead int64
	claims     int // by readers
}

func newSpace() *space { return &space{segments: map[uint64]*segment{}} }

func (s *space) segment(number uint64) *segment {
	g := s.segments[number]
	if g == nil {
		g = &segment{}
		s.segments[number] = g
	}
	return g
}

func (s *space) add(b *batch) {
	g, size := s.segment(b.at.Segment), int64(b.at.Size)
	g.batches, g.held, g.live = append(g.batches, b), g.held+1, g.live+size
	s.batches, s.live = s.batches+1, s.live+size
	s.appended += int(max(b.parts, 1))
}

func (s *space) remove(b *batch) {
	g, size := s.segments[b.at.Segment], int64(b.at.Size)
	g.held, g.live = g.held-1, g.live-size
	if len(g.batches) > 2*g.held { // or a few packs would keep the memory of all their parts
		g.batches = slices.Clone(slices.DeleteFunc(g.batches, func(other *batch) bool { return other == b || other.freed || other.at.Segment != b.at.Segment }))
	}
	s.batches, s.live = s.batches-1, s.live-size
	s.appended -= int(max(b.parts, 1))
	s.addDead(b.at)
}

func (s *space) addDead(at wal.Location) {
	s.segment(at.Segment).dead += int64(at.Size)
	s.dead += int64(at.Size)
}

// claim keeps an extent readable, even once its batch is freed or moved.
func (s *space) claim(e extent)   { s.segments[e.at.Segment].claims++ }
func (s *space) release(e extent) { s.segments[e.at.Segment].claims-- }

// head returns the oldest segment that must stay.
func (s *space) head() uint64 {
	number := s.wal.Oldest
	for ; number < s.wal.Newest; number++ {
		if g := s.segments[number]; g != nil && (g.live > 0 || g.claims > 0) {
			break
		}
	}
	return number
}

// resize takes note of the WAL's extent after a write or a trim.
func (s *space) resize(now wal.Extent) {
	for number := s.wal.Oldest; number < now.Oldest; number++ {
		s.dead -= s.segment(number).dead
		delete(s.segments, number)
	}
	s.wal = now
}

// wasteful reports whether enough freed space lies behind the oldest segment's
// batches to be worth copying them forward. That is how one stuck story is kept
// from pinning the WAL for all the others.
func (s *space) wasteful(full bool) bool {
	if full {
		return s.dead >= s.wal.SegmentBytes/2 || s.dead > 0 && s.live == 0
	}
	return s.dead > s.live+2*s.wal.SegmentBytes
}

// toMove returns the next batches, of about maxBytes, to copy out of the oldest
// segment. It returns false if copying would not help, or waiting will do.
func (s *space) toMove(maxBytes int64) (batches []*batch, ok bool) {
	if s.head() > s.wal.Oldest { // The segment is empty, and only waits to be trimmed.
		return nil, false
	}
	g := s.segment(s.wal.Oldest)
	g.batches = slices.DeleteFunc(g.batches, func(b *batch) bool { return b.freed || b.at.Segment != s.wal.Oldest })
	aboutToGo := func(b *batch) bool { return b.chunk != nil && b.chunk.confirmed() }
	if g.claims > 0 || slices.ContainsFunc(g.batches, aboutToGo) {
		return nil, false
	}
	for _, b := range g.batches {
		maxBytes -= int64(b.at.Size)
		if maxBytes < 0 && len(batches) > 0 {
			break
		}
		batches = append(batches, b)
	}
	return batches, true
}
