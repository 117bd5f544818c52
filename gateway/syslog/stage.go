package syslog

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A stopping server serves a socket until the socket has been quiet for this long.
	quietTime = 250 * time.Millisecond
	// These bound the stop, for senders that never pause.
	portLinger       = time.Second
	connectionLinger = 4 * time.Second
)

// A stage is the goroutines that serve one kind of socket, and stop together. To
// close a socket at once would lose what is in its buffers, so they linger.
type stage struct {
	sync.WaitGroup
	stopping context.Context
	begin    context.CancelFunc
	end      atomic.Pointer[time.Time] // It is nil until the stop.
}

func newStage() *stage {
	s := &stage{}
	s.stopping, s.begin = context.WithCancel(context.Background())
	return s
}

func (s *stage) stop(linger time.Duration) {
	s.end.Store(new(time.Now().Add(linger)))
	s.begin()
	s.Wait()
}

// watch returns what to call before each wait on a socket, which then times out
// if the stage is stopping and nothing comes.
func (s *stage) watch(setDeadline func(time.Time) error) (beforeWait func(), release func() bool) {
	beforeWait = func() {
		if end := s.end.Load(); end != nil {
			_ = setDeadline(time.Now().Add(min(quietTime, time.Until(*end)))) // A closed socket needs no deadline.
		}
	}
	return beforeWait, context.AfterFunc(s.stopping, beforeWait) // AfterFunc reaches the wait that is under way.
}
