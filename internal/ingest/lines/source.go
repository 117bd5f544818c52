package lines

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/tidemark-log/tidemark/client"
)

const (
	bufferBytes = 64 << 10
	bom         = "\ufeff"
	gzipMagic   = "\x1f\x8b"
)

// notText lists the starts of files that would otherwise load as nonsense.
var notText = []struct{ magic, cause, next string }{
	{"\xff\xfe\x00\x00", "the input is UTF-32", "convert it with iconv -f UTF-32 -t UTF-8"},
	{"\x00\x00\xfe\xff", "the input is UTF-32", "convert it with iconv -f UTF-32 -t UTF-8"},
	{"\xff\xfe", "the input is UTF-16", "save it as UTF-8, or convert it with iconv -f UTF-16 -t UTF-8"},
	{"\xfe\xff", "the input is UTF-16", "save it as UTF-8, or convert it with iconv -f UTF-16 -t UTF-8"},
	{"PK\x03\x04", "the input is a zip file or a workbook", "unpack it, or save the sheet as CSV"},
	{"\x28\xb5\x2f\xfd", "the input is compressed with zstd", "pipe it through zstdcat"},
	{"\xfd7zXZ\x00", "the input is compressed with xz", "pipe it through xzcat"},
	{"BZh91AY&SY", "the input is compressed with bzip2", "pipe it through bzcat"},
}

// A source splits a stream into lines. It reads no further than it must to end
// the current line, since the next may be hours away.
type source struct {
	raw     stickyReader
	in      *bufio.Reader // It is nil until the first line is asked for.
	limit   int           // It bounds a line without its end.
	line    int64         // It is the number of the line last returned.
	long    []byte        // It gathers a line that is longer than the buffer.
	gzipped bool
	refused bool // The rest of an overlong line is still to be passed over.

	gate  Gate
	taken int // The record that is being read has taken this much of the gate.
}

// next returns a line with its end, valid until the next call.
func (s *source) next() ([]byte, error) {
	if s.in == nil {
		if err := s.open(); err != nil {
			return nil, err
		}
	}
	if err := s.skipRefused(); err != nil {
		return nil, err
	}
	s.line++
	line, err := s.in.ReadSlice('\n')
	if err == bufio.ErrBufferFull {
		line, err = s.readLong(line)
	}
	s.refused = err == bufio.ErrBufferFull
	switch {
	case err != nil && err != io.EOF && !s.refused:
		return nil, s.failure(err)
	case len(line) == 0:
		return nil, io.EOF
	case len(trimEnd(line)) > s.limit:
		return nil, tooLong(s.line, "the line")
	}
	return line, nil
}

// readLong gives up, with bufio.ErrBufferFull, as soon as it is past the limit.
func (s *source) readLong(part []byte) ([]byte, error) {
	s.long = append(s.long[:0], part...)
	err := bufio.ErrBufferFull
	for err == bufio.ErrBufferFull && len(s.long) <= s.limit+len("\r") {
		if err := s.grow(len(s.long)); err != nil {
			return nil, err
		}
		part, err = s.in.ReadSlice('\n')
		s.long = append(s.long, part...)
	}
	return s.long, err
}

func (s *source) skipRefused() error {
	for s.refused {
		_, err := s.in.ReadSlice('\n')
		s.refused = err == bufio.ErrBufferFull
		if err != nil && err != io.EOF && !s.refused {
			return s.failure(err)
		}
	}
	return nil
}

func (s *source) open() (err error) {
	s.in = bufio.NewReaderSize(&s.raw, s.bufferBytes())
	s.gzipped = s.startsWith(gzipMagic)
	if s.gzipped {
		unzipped, err := gzip.NewReader(s.in)
		if err != nil {
			return s.failure(err)
		}
		s.in = bufio.NewReaderSize(unzipped, s.bufferBytes())
	}
	for _, kind := range notText {
		if s.startsWith(kind.magic) {
			return &Error{Line: 1, Cause: kind.cause, Next: kind.next, Fatal: true}
		}
	}
	if s.startsWith(bom) {
		_, err = s.in.Discard(len(bom))
	}
	return err
}

// startsWith looks at a byte at a time. No prefix contains a line end, so it never
// waits for more than the first line.
func (s *source) startsWith(prefix string) bool {
	for n := 1; n <= len(prefix); n++ {
		if start, _ := s.in.Peek(n); string(start) != prefix[:n] {
			return false
		}
	}
	return true
}

func (s *source) failure(err error) *Error {
	e := &Error{Line: max(s.line, 1), Fatal: true, Err: err}
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	switch {
	case s.gzipped && errors.Is(err, io.ErrUnexpectedEOF):
		e.Cause, e.Next = "the gzip data is cut short", "get the whole file, or wait until it has been written"
	case s.gzipped && (corrupt || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader)):
		e.Cause, e.Next = fmt.Sprintf("the gzip data is damaged (%v)", err), "get a sound copy of the file"
	default:
		e.Cause, e.Next = fmt.Sprintf("cannot read: %v", err), "check the input and try again"
	}
	return e
}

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

func tooLong(line int64, what string) *Error {
	return &Error{Line: line, Next: "split it, or leave it out",
		Cause: fmt.Sprintf("%s is over the limit of %d MiB for an event", what, client.MaxEventBytes>>20)}
}

// trimEnd removes an LF or a CRLF.
func trimEnd(line []byte) []byte {
	if line, ended := bytes.CutSuffix(line, []byte("\n")); ended {
		return bytes.TrimSuffix(line, []byte("\r"))
	}
	return line
}

func isBlank(text []byte) bool { return len(bytes.TrimSpace(text)) == 0 }
