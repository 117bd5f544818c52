package batchjob

import (
	"bytes"
	"fmt"
	"sync"
	"time"
)

const (
	// pieceBytes is about what a piece takes beside its text.
	pieceBytes = 96
	// batchBytes bounds a batch, which is sent again as a whole after a failure.
	batchBytes = 1 << 20
	// maxStall is how long a full spool holds up the command while nothing is stored.
	maxStall = 2 * time.Second
)

// A piece is lines that were read at one time. Each has a newline, but perhaps the last.
type piece struct {
	story string
	time  time.Time
	text  []byte
}

func (p piece) lines() uint64 { return uint64(bytes.Count(p.text[:len(p.text)-1], []byte("\n"))) + 1 }

// spool has the lines that are not known to be durable. If it is full, the command waits for a server
// that is only slow. In an outage the command goes on, and its lines are counted in place of being kept.
type spool struct {
	limit int
	added chan struct{} // It wakes the sender.

	mu     sync.Mutex
	pieces []piece
	bytes  int
	moved  time.Time     // When a line was last stored, or the spool ceased to be empty.
	moves  chan struct{} // It is closed and replaced whenever lines have been stored.
	latest time.Time     // No piece gets an earlier time, so a clock that steps back cannot change the order.
	gaps   []gap
	lost   uint64
}

// A gap is lines of one story that had no room, and that no notice tells of yet.
type gap struct {
	story string
	since time.Time
	lines uint64
}

func newSpool(limit int) *spool {
	return &spool{limit: limit, added: make(chan struct{}, 1), moves: make(chan struct{})}
}

// add keeps the text, which must not be empty. It reports whether there was room.
func (s *spool) add(story string, text []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := time.Now().Round(0); now.After(s.latest) {
		s.latest = now
	}
	p := piece{story, s.latest, text}
	for len(s.pieces) > 0 && s.bytes+pieceBytes+len(text) > s.limit {
		if !s.awaitProgress(time.Until(s.moved.Add(maxStall)), nil) {
			s.drop(p)
			return false
		}
	}
	s.noteGaps()
	s.push(p)
	return true
}

func (s *spool) push(p piece) {
	if len(s.pieces) == 0 {
		s.moved = time.Now()
	}
	s.pieces, s.bytes = append(s.pieces, p), s.bytes+pieceBytes+len(p.text)
	select {
	case s.added <- struct{}{}:
	default:
	}
}

func (s *spool) drop(p piece) {
	s.lost += p.lines()
	for i := range s.gaps {
		if s.gaps[i].story == p.story {
			s.gaps[i].lines += p.lines()
			return
		}
	}
	s.gaps = append(s.gaps, gap{p.story, p.time, p.lines()})
}

// noteGaps puts a line in place of the lines that had no room, so that the story does not look whole.
func (s *spool) noteGaps() {
	for _, g := range s.gaps {
		s.push(piece{g.story, g.since, fmt.Appendf(nil, "tidemark: %d lines are missing here, as an outage filled the buffer", g.lines)})
	}
	s.gaps = nil
}

// awaitProgress gives up the lock for a while, and reports whether lines have been stored.
func (s *spool) awaitProgress(patience time.Duration, stop <-chan struct{}) bool {
	moves := s.moves
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-moves:
		return true
	case <-time.After(patience):
	case <-stop:
	}
	return false
}

// batch returns the oldest pieces, which stay in the spool.
func (s *spool) batch() []piece {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := 0
	for size := 0; count < len(s.pieces) && size < batchBytes; count++ {
		size += len(s.pieces[count].text)
	}
	return s.pieces[:count]
}

// remove takes a batch out. So many of its lines have been refused for good.
func (s *spool) remove(batch []piece, refused uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range batch {
		s.bytes -= pieceBytes + len(p.text)
	}
	clear(s.pieces[:len(batch)])
	s.pieces, s.lost = s.pieces[len(batch):], s.lost+refused
	s.noteGaps()
	s.move()
}

// progress notes that a part of the batch has been stored.
func (s *spool) progress() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.move()
}

func (s *spool) move() {
	s.moved = time.Now()
	close(s.moves)
	s.moves = make(chan struct{})
}

// drain waits until the spool is empty, or has not moved for so long, or stop is closed.
// It returns how many lines in all are not known to be durable.
func (s *spool) drain(patience time.Duration, stop <-chan struct{}) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.pieces) > 0 && s.awaitProgress(patience, stop) {
		continue
	}
	missing := s.lost
	for _, p := range s.pieces {
		missing += p.lines()
	}
	return missing
}
