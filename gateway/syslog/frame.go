package syslog

import (
	"bufio"
	"bytes"
	"io"
)

const (
	// maxPieceBytes bounds an event. A longer message becomes several.
	maxPieceBytes = 64 << 10
	// maxCountDigits bounds the length that precedes an octet-counted message.
	maxCountDigits = 9
)

// A piece is a message, or part of one that is too long for an event.
type piece struct {
	data        []byte
	first, last bool
	cut         bool // the stream ended before the length that was announced
}

// A framer splits a stream into messages by the two framings of RFC 6587. Each
// message shows its own: a count, a space and a "<" begin an octet-counted one,
// and any other ends at LF or NUL.
type framer struct {
	piece  piece
	inside bool // the last piece did not end its message
	owed   int  // the bytes still to come of an octet-counted message
}

// readPieces calls yield for each piece, which is valid during the call, until
// that returns false or the stream ends. An unfinished message is yielded too.
func readPieces(r io.Reader, yield func(piece) bool) error {
	var f framer
	s := bufio.NewScanner(r)
	s.Buffer(nil, maxCountDigits+1+maxPieceBytes)
	s.Split(f.split)
	for s.Scan() {
		if !yield(f.piece) {
			break
		}
	}
	return s.Err()
}

func (f *framer) split(data []byte, atEOF bool) (advance int, token []byte, _ error) {
	if len(data) == 0 && (!atEOF || f.owed == 0) {
		return 0, nil, nil
	}
	prefix, owed := 0, f.owed
	if !f.inside {
		prefix, owed = octetCount(data)
	}
	rest := data[prefix:]
	size, last := min(owed, maxPieceBytes), owed <= maxPieceBytes
	if owed == 0 {
		size = bytes.IndexAny(rest[:min(len(rest), maxPieceBytes)], "\n\x00") + 1
		if last = size > 0; !last {
			size = maxPieceBytes
		}
	}
	short := size > len(rest)
	if short && !atEOF {
		return 0, nil, nil
	}
	if short {
		size, last = len(rest), true
	}
	f.piece = piece{data: rest[:size], first: !f.inside, last: last, cut: short && owed > 0}
	if f.inside, f.owed = !last, max(owed-size, 0); last {
		f.piece.data, f.owed = trimTrailer(f.piece.data), 0
	}
	return prefix + size, rest[:size], nil
}

// octetCount returns the length of the prefix of an octet-counted message, and
// the count. It returns zeros for any other start, and for one that is too short
// to tell: that has no trailer either, and so waits for more.
func octetCount(data []byte) (prefix, count int) {
	for prefix < min(len(data), maxCountDigits) && isDigit(data[prefix]) {
		prefix, count = prefix+1, 10*count+int(data[prefix]-'0')
	}
	if count == 0 || !bytes.HasPrefix(data[prefix:], []byte(" <")) {
		return 0, 0
	}
	return prefix + 1, count
}

// trimTrailer removes a final LF, CRLF or NUL. Many senders add one under every
// framing, and a message should be the same event however it came.
func trimTrailer(message []byte) []byte {
	if line, ok := bytes.CutSuffix(message, []byte("\n")); ok {
		return bytes.TrimSuffix(line, []byte("\r"))
	}
	return bytes.TrimSuffix(message, []byte("\x00"))
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }
