// Package ration divides a daemon's file descriptors, so that its connections
// cannot take the descriptors that the catalog, the WALs and the archive need.
//
// This package is implementation and may change.
package ration

import (
	"fmt"
	"math"
	"sync"

	"golang.org/x/sys/unix"
)

// Each use gets one in so many of the descriptors. With three lobbies, more than a quarter is left
// for the daemon's other files, and for the connections that it makes to other members.
const (
	connectionsPart = 2
	replaysPart     = 8
	lobbyPart       = 32
)

// leastLimit leaves enough for a daemon's own files.
const leastLimit = 512

// sharePerFree is how many descriptors a share may have for each that is still free. So a
// flood at one port takes three quarters of the descriptors for connections, and the other ports go on.
const sharePerFree = 3

const remedy = "raise that with `ulimit -n` or systemd's LimitNOFILE="

// Descriptors are the file descriptors of a process. Nil stands for any number. They are safe for concurrent use.
type Descriptors struct {
	limit int

	mu   sync.Mutex
	free int // So many of the descriptors for connections are free.
}

// OfProcess goes by the limit on open files, which Go has raised as far as it may.
func OfProcess() (*Descriptors, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return nil, fmt.Errorf("cannot read the limit on open files: %w", err)
	}
	if limit.Cur < leastLimit {
		return nil, fmt.Errorf("a daemon needs %d open files, and the limit is %d; %s", leastLimit, limit.Cur, remedy)
	}
	return New(int(min(limit.Cur, math.MaxInt32))), nil
}

// New divides so many descriptors.
func New(limit int) *Descriptors { return &Descriptors{limit: limit, free: limit / connectionsPart} }

func (d *Descriptors) part(oneIn int) int {
	if d == nil {
		return math.MaxInt32
	}
	return d.limit / oneIn
}

// ForReplays returns how many files all replays together may have open.
func (d *Descriptors) ForReplays() int { return d.part(replaysPart) }

// Share is the connections of one kind.
type Share struct {
	of          *Descriptors
	most, taken int
}

// Unbounded is for a share that only the descriptors bound.
const Unbounded = math.MaxInt32

// Share returns a new share, of at most so many connections.
func (d *Descriptors) Share(most int) *Share {
	if d == nil {
		d = New(math.MaxInt32)
	}
	return &Share{of: d, most: most}
}

// Take counts a connection until release is called, which may be repeated. Its error names the limit that was met.
func (s *Share) Take() (release func(), _ error) {
	d := s.of
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case s.taken >= s.most:
		return nil, fmt.Errorf("the port has its limit of %d connections; close some, or try again", s.most)
	case s.taken/sharePerFree >= d.free:
		return nil, fmt.Errorf("the daemon has as many connections as its limit of %d open files allows; %s", d.limit, remedy)
	}
	s.taken, d.free = s.taken+1, d.free-1
	return sync.OnceFunc(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		s.taken, d.free = s.taken-1, d.free+1
	}), nil
}
