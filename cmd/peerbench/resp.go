package main

import (
	"bufio"
	"fmt"
	"strconv"
)

// This is as much of Valkey's protocol as streams need. A client library would
// allocate several times for each entry, on the cores that the server needs.

func appendHeader(dst []byte, kind byte, n int) []byte {
	return append(strconv.AppendInt(append(dst, kind), int64(n), 10), "\r\n"...)
}

func appendStrings(dst []byte, words ...string) []byte {
	for _, word := range words {
		dst = append(append(appendHeader(dst, '$', len(word)), word...), "\r\n"...)
	}
	return dst
}

func appendCommand(dst []byte, words ...string) []byte {
	return appendStrings(appendHeader(dst, '*', len(words)), words...)
}

// replyReader keeps its first error, and reads nothing after it.
type replyReader struct {
	in  *bufio.Reader
	err error
}

// line returns the rest of a line that must begin with kind.
func (r *replyReader) line(kind byte) (line []byte) {
	if r.err == nil {
		line, r.err = r.in.ReadSlice('\n')
	}
	if r.err == nil && (len(line) < 3 || line[0] != kind) {
		r.err = fmt.Errorf("valkey answered %q", line)
	}
	if r.err != nil {
		return nil
	}
	return line[1 : len(line)-2]
}

func (r *replyReader) length(kind byte) (n int) {
	if line := r.line(kind); r.err == nil {
		n, r.err = strconv.Atoi(string(line))
	}
	return n
}

func (r *replyReader) array() int { return r.length('*') }

// text returns a string that is valid until the next read.
func (r *replyReader) text() (text []byte) {
	n := r.length('$')
	if r.err == nil {
		text, r.err = r.in.Peek(n + 2)
	}
	if r.err != nil {
		return nil
	}
	_, _ = r.in.Discard(n + 2) // they are in the buffer
	return text[:n]
}

// entries yields the values of a list of entries with one field each. It leaves the last one's id in lastID.
func (r *replyReader) entries(lastID *[]byte, yield func([]byte) error) {
	for n := r.array(); n > 0 && r.err == nil; n-- {
		r.array()
		*lastID = append((*lastID)[:0], r.text()...)
		r.array()
		r.text()
		if value := r.text(); r.err == nil {
			r.err = yield(value)
		}
	}
}
