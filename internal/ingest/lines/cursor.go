package lines

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

const (
	lowerCaseBit = 'a' - 'A'
	nanoDigits   = 9
)

// A cursor consumes the parts of a time from the left.
type cursor struct{ rest []byte }

func isDigit(b byte) bool  { return '0' <= b && b <= '9' }
func isLetter(b byte) bool { return 'a' <= b|lowerCaseBit && b|lowerCaseBit <= 'z' }

func (s *cursor) done() bool { return len(s.rest) == 0 }

// accept consumes one of the bytes in set and returns it, or else 0.
func (s *cursor) accept(set string) byte {
	for i := 0; i < len(set) && !s.done(); i++ {
		if s.rest[0] == set[i] {
			s.rest = s.rest[1:]
			return set[i]
		}
	}
	return 0
}

// spaces includes the no-break spaces that locales put before AM and PM.
func (s *cursor) spaces() {
	if !s.done() && (s.rest[0] <= ' ' || s.rest[0] >= utf8.RuneSelf) {
		s.rest = bytes.TrimLeft(s.rest, " \t\u00a0\u202f")
	}
}

func (s *cursor) digitsAhead() int {
	n := 0
	for n < len(s.rest) && isDigit(s.rest[n]) {
		n++
	}
	return n
}

// take consumes n bytes that are known to be digits.
func (s *cursor) take(n int) (value int) {
	for _, b := range s.rest[:n] {
		value = value*10 + int(b-'0')
	}
	s.rest = s.rest[n:]
	return value
}

// number consumes a run of digits, if its length is in the range.
func (s *cursor) number(value *int, shortest, longest int) bool {
	n := s.digitsAhead()
	if n < shortest || n > longest {
		return false
	}
	*value = s.take(n)
	return true
}

// fraction consumes any point or comma with digits, and returns billionths.
func (s *cursor) fraction() int {
	if len(s.rest) < 2 || s.rest[0] != '.' && s.rest[0] != ',' || !isDigit(s.rest[1]) {
		return 0
	}
	s.rest = s.rest[1:]
	n := s.digitsAhead()
	kept := min(n, nanoDigits)
	value := s.take(kept)
	for range nanoDigits - kept {
		value *= 10
	}
	s.rest = s.rest[n-kept:]
	return value
}

func (s *cursor) wordAhead() []byte {
	n := 0
	for n < len(s.rest) && isLetter(s.rest[n]) {
		n++
	}
	return s.rest[:n]
}

// literal consumes text, in any letter case, unless a letter follows.
func (s *cursor) literal(text string) bool {
	n := len(text)
	if len(s.rest) < n || len(s.rest) > n && isLetter(s.rest[n]) || !strings.EqualFold(string(s.rest[:n]), text) {
		return false
	}
	s.rest = s.rest[n:]
	return true
}

// name consumes three or more letters of one of names, and returns its place
// from 1, or else 0.
func (s *cursor) name(names []string) int {
	word := s.wordAhead()
	if len(word) < 3 {
		return 0
	}
	for i, name := range names {
		if word[0]|lowerCaseBit == name[0] && len(word) <= len(name) && s.literal(name[:len(word)]) {
			return i + 1
		}
	}
	return 0
}
