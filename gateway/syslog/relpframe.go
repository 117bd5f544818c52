package syslog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
)

const maxCommandBytes = 32

var (
	errRELPFrame = errors.New("it has sent a malformed RELP frame")

	// relpOpening is the start of every session: the first transaction, its command, and one of the offers that RELP defines.
	relpOpening = regexp.MustCompile(`^1 open \d{1,9} (?:\n|relp_|commands=)`)
)

// opensRELP reports whether a stream begins a RELP session. It consumes nothing,
// and waits only for bytes that a plain message would need too.
func opensRELP(r *bufio.Reader) bool {
	const command, longest = "1 open ", len("1 open 999999999 commands=")
	for n := 1; n <= longest; n++ {
		start, err := r.Peek(n)
		switch {
		case err != nil, n <= len(command) && string(start) != command[:n]:
			return false
		case relpOpening.Match(start):
			return true
		case start[n-1] == '\n' || start[n-1] == 0:
			return false
		}
	}
	return false
}

// A relpFrame is "NUMBER COMMAND LENGTH DATA" and an LF. Its data is read in pieces, so that it may have any length.
type relpFrame struct {
	r       *bufio.Reader
	number  int // It is 0 in a hint, which gets no answer.
	command string
	unread  int // So many bytes of data are still to come.
	ended   bool
}

// readRELPFrame reads up to a frame's data.
func readRELPFrame(r *bufio.Reader) (f relpFrame, err error) {
	f.r = r
	f.number, err = readNumber(r)
	if err != nil {
		return f, err
	}
	if err := expect(r, ' '); err != nil {
		return f, err
	}
	f.command, err = readRun(r, maxCommandBytes, isLetter)
	if err != nil {
		return f, err
	}
	if err := expect(r, ' '); err != nil {
		return f, err
	}
	f.unread, err = readNumber(r)
	if err != nil {
		return f, err
	}
	if next, _ := r.Peek(1); f.unread == 0 && !bytes.Equal(next, []byte(" ")) {
		return f, nil // The space belongs to the data, though some senders write it without.
	}
	return f, expect(r, ' ')
}

// next returns the next piece of the data. It returns the last piece only if the frame then ends as it should.
func (f *relpFrame) next() ([]byte, error) {
	piece := make([]byte, min(f.unread, maxFragmentBytes))
	if _, err := io.ReadFull(f.r, piece); err != nil {
		return nil, err
	}
	f.unread -= len(piece)
	f.ended = f.unread == 0
	if f.ended {
		return piece, expect(f.r, '\n')
	}
	return piece, nil
}

func appendRELPFrame(b []byte, number int, command, data string) []byte {
	b = fmt.Appendf(b, "%d %s %d", number, command, len(data))
	if data != "" {
		b = append(append(b, ' '), data...)
	}
	return append(b, '\n')
}

func readNumber(r *bufio.Reader) (int, error) {
	digits, err := readRun(r, maxCountDigits, isDigit)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(digits)
}

// readRun reads from 1 to most bytes of a kind.
func readRun(r *bufio.Reader, most int, isOfKind func(byte) bool) (string, error) {
	for n := 0; n <= most; n++ {
		ahead, err := r.Peek(n + 1)
		switch {
		case err != nil:
			return "", err
		case isOfKind(ahead[n]):
		case n == 0:
			return "", errRELPFrame
		default:
			run := string(ahead[:n])
			_, err := r.Discard(n)
			return run, err
		}
	}
	return "", errRELPFrame
}

func expect(r *bufio.Reader, want byte) error {
	got, err := r.ReadByte()
	if err == nil && got != want {
		return errRELPFrame
	}
	return err
}

func isLetter(b byte) bool { return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' }
