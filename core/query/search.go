package query

import (
	"errors"
	"io"
	"unicode/utf8"

	"github.com/tidemark-log/tidemark/core/event"
)

// searchStride is how many steps a search takes before it asks whether to go on. They take about 50 ms at worst.
const searchStride = 4 << 20

// ErrSearchStopped ends a Search that is no longer wanted.
var ErrSearchStopped = errors.New("the search was stopped")

// Search is one reader's use of a Filter. It can be stopped, even in the middle of an event. A nil one passes all.
type Search struct {
	filter  *Filter
	wanted  func() bool
	work    int // the steps since wanted was last called
	strides int // how often it has been called since the search was last tired
	stopped bool

	automaton automaton
	marks     []bool
}

// Search returns a search that calls wanted after each stride of work, and stops for good once that returns false.
func (f *Filter) Search(wanted func() bool) *Search {
	if f == nil {
		return nil
	}
	return &Search{filter: f, wanted: wanted, automaton: automaton{program: f.program}}
}

// Mark reports for each of some payloads, which lie end to end, whether it passes. The answer is valid until the next call.
// The pattern is run only on those that have a clue.
func (s *Search) Mark(data []byte, lengths []uint32) ([]bool, error) {
	c := &s.filter.clues
	s.marks = append(s.marks[:0], make([]bool, len(lengths))...)
	clued := c.apply(data)
	if clued && s.spend(len(data)*len(c.texts)) {
		c.mark(s.marks, data, lengths, s.spend)
	}
	for i, proven := 0, clued && c.proof; i < len(lengths) && !proven && !s.stopped; i++ {
		s.marks[i] = (s.marks[i] || !clued) && s.matches(data[:lengths[i]])
		data = data[lengths[i]:]
	}
	if s.stopped {
		return nil, ErrSearchStopped
	}
	return s.marks, nil
}

func (s *Search) matches(text []byte) bool {
	if s.automaton.program != nil {
		if verdict, steps := s.automaton.run(text); !s.spend(steps) || verdict != undecided {
			return verdict == matched
		}
	}
	if work := s.filter.workFor(text); work <= searchStride {
		return s.spend(work) && s.filter.pattern.Match(text)
	}
	return s.filter.pattern.MatchReader(&searchedText{s, text})
}

// Passes reports whether the pattern is found in the event.
func (s *Search) Passes(r event.Record) (bool, error) {
	if s == nil {
		return true, nil
	}
	marks, err := s.Mark(r.Payload(), []uint32{uint32(len(r.Payload()))})
	return err == nil && marks[0], err
}

// Of returns the block's events that pass.
func (s *Search) Of(b event.Block) (event.Block, error) {
	if s == nil {
		return b, nil
	}
	passed := b.Where(func(r event.Record, _ uint32) bool {
		passes, _ := s.Passes(r) // a stop lasts, and is reported below
		return passes
	})
	if s.stopped {
		return event.Block{}, ErrSearchStopped
	}
	return passed, nil
}

// Tired reports, once, that the search has worked for about three seconds since it last said so.
func (s *Search) Tired() bool {
	const strides = 64
	if s == nil || s.strides < strides {
		return false
	}
	s.strides = 0
	return true
}

// spend counts work, and reports whether the search goes on.
func (s *Search) spend(steps int) bool {
	s.work += steps
	if s.work >= searchStride && !s.stopped {
		s.work, s.strides, s.stopped = 0, s.strides+1, !s.wanted()
	}
	return !s.stopped
}

// searchedText is a payload that ends early if its search is stopped.
type searchedText struct {
	search *Search
	rest   []byte
}

func (t *searchedText) ReadRune() (r rune, size int, err error) {
	if len(t.rest) == 0 || !t.search.spend(t.search.filter.steps) {
		return 0, 0, io.EOF
	}
	r, size = utf8.DecodeRune(t.rest)
	t.rest = t.rest[size:]
	return r, size, nil
}
