package host

import (
	"container/list"
	"sync"
	"time"
)

const (
	// maxStrangers bounds the connections that have yet to prove a token.
	maxStrangers = 1024
	// strangerGrace is how long each of them is sure of its place.
	strangerGrace = 250 * time.Millisecond
)

// lobby holds the connections that are not yet admitted. When it is full, the
// oldest gives way. Turning the newest away would let a flood of idle
// connections shut everyone out, while a real client needs only a moment.
type lobby struct {
	places chan struct{}

	mu        sync.Mutex
	strangers list.List // of stranger, oldest first
}

type stranger struct {
	since time.Time
	evict func()
}

func newLobby() *lobby { return &lobby{places: make(chan struct{}, maxStrangers)} }

// enter waits for a place, which it has until leave is called. If evict is
// called, leave must follow soon.
func (l *lobby) enter(evict func()) (leave func()) {
	l.takePlace()
	l.mu.Lock()
	defer l.mu.Unlock()
	place := l.strangers.PushBack(stranger{time.Now(), evict})
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.strangers.Remove(place)
		<-l.places
	}
}

func (l *lobby) takePlace() {
	select {
	case l.places <- struct{}{}:
		return
	default:
	}
	for {
		select {
		case l.places <- struct{}{}:
			return
		case <-time.After(l.evictOldest()):
		}
	}
}

// evictOldest does so if its grace is over, and returns when to look again.
func (l *lobby) evictOldest() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if front := l.strangers.Front(); front != nil {
		oldest := front.Value.(stranger)
		if left := strangerGrace - time.Since(oldest.since); left > 0 {
			return left
		}
		oldest.evict()
	}
	return strangerGrace
}
