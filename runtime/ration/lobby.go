package ration

import (
	"container/list"
	"sync"
	"time"
)

const (
	// MaxStrangers bounds the connections in a lobby, however many descriptors there are.
	MaxStrangers = 1024
	// StrangerGrace is how long each of them is sure of its place.
	StrangerGrace = 250 * time.Millisecond
)

// Lobby keeps the connections that are not yet admitted. When it is full, the
// oldest gives way. Turning the newest away would let a flood of idle
// connections shut everyone out, while a real client needs only a moment.
type Lobby struct {
	places chan struct{}

	mu        sync.Mutex
	strangers list.List // Each element is a stranger, and the oldest comes first.
}

type stranger struct {
	since time.Time
	evict func()
}

// Lobby returns a new lobby, for one port.
func (d *Descriptors) Lobby() *Lobby {
	return &Lobby{places: make(chan struct{}, min(MaxStrangers, d.part(lobbyPart)))}
}

// Enter waits for a place, which it has until leave is first called. If evict is
// called, leave must follow soon.
func (l *Lobby) Enter(evict func()) (leave func()) {
	l.takePlace()
	l.mu.Lock()
	defer l.mu.Unlock()
	place := l.strangers.PushBack(stranger{time.Now(), evict})
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.strangers.Remove(place)
		<-l.places
	})
}

func (l *Lobby) takePlace() {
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
func (l *Lobby) evictOldest() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if front := l.strangers.Front(); front != nil {
		oldest := front.Value.(stranger)
		if left := StrangerGrace - time.Since(oldest.since); left > 0 {
			return left
		}
		oldest.evict()
	}
	return StrangerGrace
}
