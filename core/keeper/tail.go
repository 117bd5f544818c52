package keeper

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/env"
)

// tail is the tail index: each story's newest batches, kept in memory whether
// or not they have been freed, so that playback and followers need no disk.
type tail struct {
	capacity int // events, for each story
	maxBytes int64

	bytes int64
	count int
	order []*batch // oldest first; includes some that have left
}

// batchOverhead is about what a batch takes in memory beside its events.
const batchOverhead = 128

func (t *tail) add(b *batch, now env.Instant) {
	s := b.story
	s.tail, s.tailEvents, s.heldAt = append(s.tail, b), s.tailEvents+int(b.count), now
	t.order, t.count, t.bytes = append(t.order, b), t.count+1, t.bytes+int64(b.size)+batchOverhead
	for len(s.tail) > 0 && s.tailEvents-int(s.tail[0].count) >= t.capacity {
		t.evictOldest(s)
	}
	for t.bytes > t.maxBytes {
		if oldest := shift(&t.order); oldest.data != nil {
			t.evictOldest(oldest.story)
		}
	}
}

func (t *tail) evictOldest(s *story) {
	b := shift(&s.tail)
	s.tailEvents -= int(b.count)
	t.count, t.bytes = t.count-1, t.bytes-int64(b.size)-batchOverhead
	b.data = nil
	b.noteIfGone()
	if len(t.order) > 2*t.count {
		t.order = slices.DeleteFunc(t.order, func(b *batch) bool { return b.data == nil })
	}
}

func (t *tail) clear(s *story) {
	for len(s.tail) > 0 {
		t.evictOldest(s)
	}
}
