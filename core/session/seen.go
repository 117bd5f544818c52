package session

import (
	"hash/fnv"

	"github.com/tidemark-log/tidemark/core/event"
)

// seen is the events that a follower has been given. A writer uses each index
// once, so that takes about a bit for each. Only a load can have two events
// under one index, if its input changed, so those are known by a hash.
type seen struct {
	pages  map[pageKey]*seenPage
	hashes map[hashKey]struct{}

	lastKey  pageKey
	lastPage *seenPage
}

type (
	pageKey struct {
		client      uint64
		story, page uint32
	}
	seenPage [pageBits / 64]uint64
	hashKey  struct {
		hash         uint64
		story, index uint32
	}
)

const pageBits = 1024

func newSeen() *seen { return &seen{pages: map[pageKey]*seenPage{}, hashes: map[hashKey]struct{}{}} }

// add reports whether the event is new.
func (s *seen) add(r event.Record, story uint32) bool {
	key := r.Key()
	if key.Client&loadBit != 0 {
		hash := fnv.New64a()
		hash.Write(r)
		before := len(s.hashes)
		s.hashes[hashKey{hash.Sum64(), story, key.Index}] = struct{}{}
		return len(s.hashes) > before
	}
	if at := (pageKey{key.Client, story, key.Index / pageBits}); s.lastPage == nil || at != s.lastKey {
		if s.pages[at] == nil {
			s.pages[at] = &seenPage{}
		}
		s.lastKey, s.lastPage = at, s.pages[at]
	}
	word, bit := &s.lastPage[key.Index%pageBits/64], uint64(1)<<(key.Index%64)
	isNew := *word&bit == 0
	*word |= bit
	return isNew
}

// filter returns the block's new events.
func (s *seen) filter(block event.Block) event.Block {
	fresh := event.Block{Story: block.Story}
	for rest := block; len(rest.Records) > 0; {
		if r, story := rest.Pop(); s.add(r, story) {
			fresh.Records = append(fresh.Records, r...)
			if len(block.Stories) > 0 {
				fresh.Stories = append(fresh.Stories, story)
			}
		}
	}
	return fresh
}
