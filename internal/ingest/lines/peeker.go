package lines

import (
	"bufio"
	"errors"
	"fmt"
	"io"
)

// A peeker buffers a stream so that its kind can be told from its start. It
// never waits for more than the first line, since the next may be hours away.
type peeker struct {
	*bufio.Reader
	raw *stickyReader
}

func newPeeker(r io.Reader, bufferBytes int) peeker {
	raw := &stickyReader{r: r}
	return peeker{bufio.NewReaderSize(raw, bufferBytes), raw}
}

// startsWith looks at a byte at a time. In the prefix, # stands for any digit.
func (p peeker) startsWith(prefix string) bool {
	for i := range len(prefix) {
		start, _ := p.Peek(i + 1)
		if len(start) <= i || start[i] != prefix[i] && (prefix[i] != '#' || !isDigit(start[i])) {
			return false
		}
	}
	return true
}

// skipNULs returns how many NULs it has passed over. The error is nil if another byte follows them.
func (p peeker) skipNULs() (count int64, _ error) {
	for {
		ahead, err := p.Peek(max(p.Buffered(), 1))
		if err != nil {
			return count, err
		}
		n := 0
		for n < len(ahead) && ahead[n] == 0 {
			n++
		}
		_, _ = p.Discard(n) // The bytes are in the buffer.
		count += int64(n)
		if n < len(ahead) {
			return count, nil
		}
	}
}

// blame takes an error from a decoder of the stream, and returns the stream's
// own failure if it had one. Any other error is a fault in the data.
func (p peeker) blame(format string, err error) error {
	switch {
	case err == nil || err == io.EOF:
		return err
	case p.raw.err != nil && p.raw.err != io.EOF:
		return p.raw.err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return &fault{fmt.Sprintf("the %s data is cut short", format), "get the whole file, or wait until it has been written", err}
	}
	return &fault{fmt.Sprintf("the %s data is damaged (%v)", format, err), "get a sound copy of the file", err}
}

// A fault is why a file cannot be unpacked.
type fault struct {
	cause, next string
	err         error
}

func (f *fault) Error() string { return f.cause + "; " + f.next }
func (f *fault) Unwrap() error { return f.err }

// stickyReader repeats its first error, which a Peek would otherwise use up.
// That includes the end: a terminal can be read again after it, and would wait.
type stickyReader struct {
	r   io.Reader
	err error
}

func (s *stickyReader) Read(p []byte) (n int, _ error) {
	if s.err == nil {
		n, s.err = s.r.Read(p)
	}
	return n, s.err
}
