package lines

import (
	"bytes"
	"slices"
)

// A row finds the fields of a CSV record, a line at a time. (encoding/csv would
// allocate for each, and not keep the record's own bytes, which are the
// payload.)
type row struct {
	delimiters [256]bool
	ends       []int // They are where each finished field ends.
	state      rowState
	scanned    int
	// malformed means that text follows a closing quote. Most often a quote was
	// left open, and has swallowed the rows since.
	malformed bool
}

type rowState uint8

const (
	beforeField rowState = iota
	inBare
	inQuotes
	atQuote // A quote closes the field unless another quote follows.
	afterQuotes
)

// maxColumns bounds the memory for a row. Further delimiters count as text.
const maxColumns = 1 << 16

func (r *row) splitOn(delimiters string) {
	clear(r.delimiters[:])
	for _, b := range []byte(delimiters) {
		r.delimiters[b] = true
	}
}

func (r *row) reset() { r.ends, r.state, r.scanned, r.malformed = r.ends[:0], beforeField, 0, false }

// scan goes on through a record that has grown since the last call, and
// reports whether it is complete.
func (r *row) scan(record []byte) bool {
	state := r.state
	for i := r.scanned; i < len(record); i++ {
		switch b := record[i]; {
		case state == inQuotes:
			if b == '"' {
				state = atQuote
			}
		case r.delimiters[b]:
			state = beforeField
			if len(r.ends) < maxColumns {
				r.ends = append(r.ends, i)
			}
		case state == inBare:
		case b == '"' && state != afterQuotes:
			state = inQuotes
		case !isSpace(b):
			r.malformed = r.malformed || state != beforeField
			state = inBare
		case state == atQuote:
			state = afterQuotes
		}
	}
	r.state, r.scanned = state, len(record)
	if state != inQuotes {
		r.ends = append(r.ends, len(record))
	}
	return state != inQuotes
}

// field returns a field without padding or outer quotes, or nil if there is
// none. Inner quotes stay doubled.
func (r *row) field(record []byte, i int) []byte {
	if i >= len(r.ends) {
		return nil
	}
	start := 0
	if i > 0 {
		start = r.ends[i-1] + 1
	}
	field := bytes.TrimSpace(record[start:r.ends[i]])
	if n := len(field); n >= 2 && field[0] == '"' && field[n-1] == '"' {
		return field[1 : n-1]
	}
	return field
}

// width counts the fields up to the last that is not empty.
func (r *row) width(record []byte) int {
	for i := range slices.Backward(r.ends) {
		if len(r.field(record, i)) > 0 {
			return i + 1
		}
	}
	return 0
}

// names splits a header, and returns nil if it is not a record when so split.
func names(header []byte, delimiter byte) (names [][]byte) {
	var r row
	r.delimiters[delimiter] = true
	if !r.scan(header) || r.malformed {
		return nil
	}
	for i := range r.ends {
		names = append(names, bytes.ReplaceAll(r.field(header, i), []byte(`""`), []byte(`"`)))
	}
	return names
}
