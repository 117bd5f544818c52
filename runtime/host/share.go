package host

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// maxBearerStreams bounds the connections that one minted token has to a Network.
const maxBearerStreams = 4096

// shares keeps the bearers of one minted token from taking all that a Network has.
type shares struct {
	mu       sync.Mutex
	byBearer map[uint64]*share
}

type share struct {
	streams    int
	longFrames *semaphore.Weighted
}

// join counts a stream against its bearer's share until it is closed, and
// reports whether it fits. The cluster's own token has no limit.
func (t *shares) join(s *stream) bool {
	if s.proved == 0 {
		return true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.byBearer[s.proved]
	if own == nil {
		own = &share{longFrames: semaphore.NewWeighted(longFramesBytes / 2)}
		t.byBearer[s.proved] = own
	}
	if own.streams == maxBearerStreams {
		return false
	}
	own.streams++
	s.rooms = append([]*semaphore.Weighted{own.longFrames}, s.rooms...)
	context.AfterFunc(s.life, func() { t.leave(s.proved) })
	return true
}

func (t *shares) leave(bearer uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.byBearer[bearer]
	own.streams--
	if own.streams == 0 {
		delete(t.byBearer, bearer)
	}
}
