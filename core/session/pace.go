package session

import (
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// Left alone, a program that writes thousands of stories would send each event as a batch
// of its own, and a keeper pays for a batch whatever its size. So batches that are
// not full, and that nobody waits for, take turns. Few programs ever reach the limit.
const (
	// turnInterval lets a keeper with default settings hold a minute of such batches.
	turnInterval = 125 * time.Microsecond
	// turnsSaved is for how long unused turns keep.
	turnsSaved = 100 * time.Millisecond
	// Turns are up to so many times as far apart for crowdedFor after a keeper has said that its
	// index is filling. It would otherwise refuse batches, and their retries would swamp it.
	maxSlowdown, crowdedFor = 4, time.Second
)

// pace is the line of writers whose batches wait.
type pace struct {
	line   []*Writer
	nextAt env.Instant

	crowding     uint32 // the most that any keeper has lately reported
	crowdedUntil env.Instant
}

func (p *pace) hear(crowding uint32, now env.Instant) {
	if crowding >= p.crowding || now >= p.crowdedUntil {
		p.crowding, p.crowdedUntil = crowding, now.Add(crowdedFor)
	}
}

func (p *pace) interval(now env.Instant) time.Duration {
	if now >= p.crowdedUntil {
		return turnInterval
	}
	return turnInterval * min(1+time.Duration(p.crowding), maxSlowdown)
}

func (p *pace) takeTurn(now env.Instant) bool {
	p.nextAt = max(p.nextAt, now.Add(-turnsSaved))
	if p.nextAt > now {
		return false
	}
	p.nextAt = p.nextAt.Add(p.interval(now))
	return true
}

// offer seals the batch that is gathering, now or in its turn. None may be in flight.
func (w *Writer) offer() {
	s, p := w.session, &w.session.pace
	switch {
	case w.gathering.awaited:
		w.seal()
	case w.inLine:
	case len(p.line) == 0 && !s.env.Unlucky("client has a batch wait its turn") && p.takeTurn(s.env.Now()):
		w.seal()
	default:
		w.inLine, p.line = true, append(p.line, w)
		if len(p.line) == 1 {
			s.env.Go("pace", s.runPace)
		}
	}
}

// hurry says that somebody waits for the batch that is gathering, if there is one.
func (w *Writer) hurry() {
	if w.gathering == nil {
		return
	}
	w.gathering.awaited = true
	if !w.sending() {
		w.seal()
	}
}

func (s *Session) runPace() {
	for p := &s.pace; len(p.line) > 0; {
		s.env.Sleep(time.Millisecond)
		env.Dawdle(s.env, "client is slow to give turns", time.Second)
		for now := s.env.Now(); len(p.line) > 0 && p.takeTurn(now); {
			w := p.line[0]
			p.line[0], p.line = nil, p.line[1:]
			w.inLine = false
			if w.gathering != nil && !w.sending() {
				w.seal()
			}
		}
	}
}
