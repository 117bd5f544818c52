package session

import (
	"encoding/binary"
	"hash/fnv"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
)

// seen is the events that a follower has been given. A writer uses each index
// once, so that takes about a bit for each. Only a load can have two events
// under one index, if its input changed, so those are known by a hash. So are events
// of a client id that an imported or adopted one has had, once their times give them away.
type seen struct {
	pages map[pageKey]*seenPage
	// The hashes are kept for two generations. Shippers and receivers send only such events, for ever.
	hashes, older     map[uint64]struct{}
	since             env.Instant // when the newer generation began
	generation, least int         // The newer one's number, from 1, and how many hashes it must have to end.

	lastKey  pageKey
	lastPage *seenPage
}

type (
	pageKey struct {
		client      uint64
		story, page uint32
	}
	seenPage struct {
		bits        [pageBits / 64]uint64
		first, last uint64 // the times of the events that have a bit
		contested   bool   // an index has come again at another time, and no more get one
	}
)

const pageBits = 1024

// A generation of hashes ends once it has both so many, and has lasted so long. Copies and retries of an event come much closer together.
const generationHashes, generationTime = 1 << 17, time.Minute

func newSeen(now env.Instant, least int) *seen {
	return &seen{pages: map[pageKey]*seenPage{}, hashes: map[uint64]struct{}{}, since: now, generation: 1, least: least}
}

// hasForgotten reports whether the hashes of a generation are gone.
func (s *seen) hasForgotten(generation int) bool { return generation < s.generation-1 }

// add reports whether the event is new.
func (s *seen) add(r event.Record, story uint32) bool {
	key := r.Key()
	if key.OfLoad() {
		return s.addHash(r, story)
	}
	if at := (pageKey{key.Client, story, key.Index / pageBits}); s.lastPage == nil || at != s.lastKey {
		if s.pages[at] == nil {
			s.pages[at] = &seenPage{first: key.Time, last: key.Time}
		}
		s.lastKey, s.lastPage = at, s.pages[at]
	}
	p := s.lastPage
	switch word, bit := &p.bits[key.Index%pageBits/64], uint64(1)<<(key.Index%64); {
	case *word&bit != 0 && p.first <= key.Time && key.Time <= p.last:
		return false
	case *word&bit != 0 || p.contested:
		p.contested = true
		return s.addHash(r, story)
	default:
		*word, p.first, p.last = *word|bit, min(p.first, key.Time), max(p.last, key.Time)
		return true
	}
}

func (s *seen) addHash(r event.Record, story uint32) bool {
	hash := fnv.New64a()
	hash.Write(binary.LittleEndian.AppendUint32(make([]byte, 0, 4), story))
	hash.Write(r)
	sum := hash.Sum64()
	_, known := s.hashes[sum]
	_, knownBefore := s.older[sum]
	s.hashes[sum] = struct{}{}
	return !known && !knownBefore
}

// filter returns the block's new events.
func (s *seen) filter(block event.Block, now env.Instant) event.Block {
	if len(s.hashes) >= s.least && now.Sub(s.since) >= generationTime {
		s.hashes, s.older, s.since = map[uint64]struct{}{}, s.hashes, now
		s.generation++
	}
	return block.Where(s.add)
}
