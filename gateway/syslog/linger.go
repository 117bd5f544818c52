package syslog

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// A stopping server reads a socket until that has been quiet for this long.
	quietTime = 250 * time.Millisecond
	// lingerTime bounds that, for senders that never pause.
	lingerTime = 5 * time.Second
)

// A lingerer ends the waits on a socket once the server is stopping and nothing
// more comes. To close the socket at once would lose what is in its buffers.
type lingerer struct {
	stoppedAt   *atomic.Pointer[time.Time]
	setDeadline func(time.Time) error
	release     func() bool
}

func (s *Server) linger(setDeadline func(time.Time) error) *lingerer {
	l := &lingerer{stoppedAt: &s.stoppedAt, setDeadline: setDeadline}
	l.release = context.AfterFunc(s.stopping, l.beforeWait) // for the wait that is under way
	return l
}

func (l *lingerer) beforeWait() {
	if at := l.stoppedAt.Load(); at != nil {
		_ = l.setDeadline(time.Now().Add(min(quietTime, lingerTime-time.Since(*at)))) // a closed socket needs none
	}
}
