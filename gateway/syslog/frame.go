package syslog

import (
	"bufio"
	"bytes"
	"io"
)

const (
	// maxFragmentBytes bounds an event. A longer message becomes several.
	maxFragmentBytes = 64 << 10
	// maxCountDigits bounds the length that precedes an octet-counted message.
	maxCountDigits = 9
)

// A fragment is a message, or part of a message that is too long for an event.
type fragment struct {
	data        []byte
	first, last bool
	closed      bool // The message ended by its count or at a NUL, and not at what may be a line break within it.
	cut         bool // The stream ended before the length that was announced.
}

// A framer splits a stream into messages by the two framings of RFC 6587. Each
// message shows its own: a count, a space and a "<" begin an octet-counted message,
// and any other message ends at LF or NUL.
type framer struct {
	fragment fragment
	inside   bool // The last fragment did not end its message.
	owed     int  // So many bytes of an octet-counted message are still to come.
}

// readFragments calls yield for each fragment, which is valid during the call, until
// yield returns false or the stream ends. An unfinished message is yielded too.
func readFragments(r io.Reader, yield func(fragment) bool) error {
	var f framer
	s := bufio.NewScanner(r)
	s.Buffer(nil, maxCountDigits+1+maxFragmentBytes)
	s.Split(f.split)
	for s.Scan() {
		if !yield(f.fragment) {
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
	size, last := min(owed, maxFragmentBytes), owed <= maxFragmentBytes
	if owed == 0 {
		size = bytes.IndexAny(rest[:min(len(rest), maxFragmentBytes)], "\n\x00") + 1
		last = size > 0
		if !last {
			size = maxFragmentBytes
		}
	}
	short := size > len(rest)
	if short && !atEOF {
		return 0, nil, nil
	}
	if short {
		size, last = len(rest), true
	}
	f.fragment = fragment{data: rest[:size], first: !f.inside, last: last, cut: short && owed > 0}
	f.fragment.closed = owed > 0 || bytes.HasSuffix(f.fragment.data, []byte("\x00"))
	f.inside, f.owed = !last, max(owed-size, 0)
	if last {
		f.fragment.data, f.owed = trimTrailer(f.fragment.data), 0
	}
	return prefix + size, rest[:size], nil
}

// octetCount returns the length of the prefix of an octet-counted message, and
// the count. It returns zeros for any other start, and for a start that is too short
// to tell: such a start has no trailer either, and so waits for more.
func octetCount(data []byte) (prefix, count int) {
	for prefix < min(len(data), maxCountDigits) && isDigit(data[prefix]) {
		prefix, count = prefix+1, 10*count+int(data[prefix]-'0')
	}
	if count == 0 || !bytes.HasPrefix(data[prefix:], []byte(" <")) {
		return 0, 0
	}
	return prefix + 1, count
}

// trimTrailer removes a final LF, CRLF or NUL. Many senders add a trailer under every
// framing, and a message should be the same event however it came.
func trimTrailer(message []byte) []byte {
	if line, ok := bytes.CutSuffix(message, []byte("\n")); ok {
		return bytes.TrimSuffix(line, []byte("\r"))
	}
	return bytes.TrimSuffix(message, []byte("\x00"))
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }
