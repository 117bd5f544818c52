package lines

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/tidemark-log/tidemark/client"
)

// A source splits the files of an input into lines. It reads no further than it
// must to end the current line, since the next may be hours away.
type source struct {
	files  unpacker
	memory *memory
	limit  int // It bounds a line without its end.
	// beginsRecord reports whether the text after a CR in a file's first line shows that CR to be a line end.
	beginsRecord func(text []byte) bool

	line int64  // It is the number of the line last returned, counted through all the files.
	nuls int64  // So many NULs have been dropped.
	long []byte // It gathers a line that is longer than the buffer.
	file
}

// A file is what a source knows of the file that it is in.
type file struct {
	in      peeker // Its Reader is nil until the first line is asked for.
	start   int64  // So many lines are in earlier files.
	bareCRs bool   // CR alone ends a line too.
	afterCR bool   // The last line ended so, and an LF would belong to it.
	refused bool   // The rest of an overlong line is still to be passed over.
	unended bool   // The line last returned has no line end.
}

// nextFile reports whether there may be more lines after an io.EOF, and if so moves on to them.
func (s *source) nextFile() bool {
	if !s.files.more() {
		return false
	}
	s.file = file{start: s.line}
	return true
}

// next returns a line with its end, valid until the next call. It returns io.EOF at the end of each file.
func (s *source) next() ([]byte, error) {
	if err := s.seekLine(); err != nil {
		return nil, s.failure(s.line+1, err)
	}
	line, err := s.readSlice()
	if err == bufio.ErrBufferFull {
		line, err = s.readLong(line)
	}
	if err != nil && err != io.EOF && err != bufio.ErrBufferFull {
		return nil, s.failure(s.line+1, err)
	}
	if s.line == s.start && !s.bareCRs && s.showsBareCRs(line) {
		s.rereadWithBareCRs(line)
		return s.next()
	}
	s.refused, s.unended = err == bufio.ErrBufferFull, err == io.EOF
	if !s.afterCR || string(line) != "\n" {
		s.line++
	}
	s.afterCR = s.bareCRs && line[len(line)-1] == '\r'
	if len(line) > s.limit && len(s.trimEnd(line)) > s.limit {
		return nil, tooLong(s.line, "the line")
	}
	return line, nil
}

// seekLine returns nil when the first byte of a line has come.
func (s *source) seekLine() error {
	if s.in.Reader == nil {
		in, err := s.files.next()
		if err != nil {
			return err
		}
		s.in = in
	}
	for s.refused {
		_, err := s.readSlice()
		s.refused = err == bufio.ErrBufferFull
		if err != nil && !s.refused {
			return err
		}
	}
	// A file that is truncated under its writer gets a hole of any size before the next line, and so may one after a crash.
	n, err := s.in.skipNULs()
	s.nuls += n
	return err
}

// readSlice is the ReadSlice of bufio, for the line ends of this file.
func (s *source) readSlice() ([]byte, error) {
	if !s.bareCRs {
		return s.in.ReadSlice('\n')
	}
	for searched := 0; ; {
		ahead, err := s.in.Peek(max(s.in.Buffered(), searched+1))
		if i := bytes.IndexAny(ahead[searched:], "\r\n"); i >= 0 {
			ahead, err = ahead[:searched+i+1], nil
		} else if err == nil {
			searched = len(ahead)
			continue
		}
		_, _ = s.in.Discard(len(ahead)) // The bytes are in the buffer.
		return ahead, err
	}
}

// readLong gives up, with bufio.ErrBufferFull, as soon as it is past the limit.
func (s *source) readLong(part []byte) ([]byte, error) {
	s.long = append(s.long[:0], part...)
	err := bufio.ErrBufferFull
	for err == bufio.ErrBufferFull && len(s.long) <= s.limit+len("\r") {
		if err := s.memory.grow(len(s.long)); err != nil {
			return nil, err
		}
		part, err = s.readSlice()
		s.long = append(s.long, part...)
	}
	return s.long, err
}

// showsBareCRs judges a file by its first line. If that ends in LF, its CRs may only redraw a progress bar.
func (s *source) showsBareCRs(first []byte) bool {
	if first[len(first)-1] != '\n' {
		return bytes.IndexByte(first, '\r') >= 0
	}
	_, rest, found := bytes.Cut(bytes.TrimSpace(first), []byte("\r"))
	second, _, _ := bytes.Cut(bytes.TrimSpace(rest), []byte("\r"))
	return found && s.beginsRecord(second)
}

func (s *source) rereadWithBareCRs(first []byte) {
	// The line is in s.long or in the old buffer, and neither is written again before the line has been read.
	s.in = newPeeker(io.MultiReader(bytes.NewReader(first), s.in), s.in.Size())
	s.long, s.bareCRs = nil, true
	s.memory.keepTaken()
}

// trimEnd removes a line's end.
func (s *source) trimEnd(line []byte) []byte {
	n := len(line)
	if n > 0 && line[n-1] == '\n' {
		n--
	}
	if n > 0 && line[n-1] == '\r' && (n < len(line) || s.bareCRs) {
		n--
	}
	return line[:n]
}

// failure returns a fatal Error, unless the file has merely ended.
func (s *source) failure(line int64, err error) error {
	if err == io.EOF {
		return err
	}
	e := &Error{Line: line, Fatal: true, Err: err, Cause: fmt.Sprintf("cannot read: %v", err), Next: "check the input and try again"}
	if f, ok := errors.AsType[*fault](err); ok {
		e.Cause, e.Next = f.cause, f.next
	}
	return e
}

// within returns what a message must add to a line's number, if the line is in a tar file.
func (s *source) within(line int64) string {
	if s.files.member == "" {
		return ""
	}
	return fmt.Sprintf("at line %d of %s, ", line-s.start, quote([]byte(s.files.member)))
}

func tooLong(line int64, what string) *Error {
	return &Error{Line: line, Next: "split it, or leave it out",
		Cause: fmt.Sprintf("%s is over the limit of %d MiB for an event", what, client.MaxEventBytes>>20)}
}

func isBlank(text []byte) bool { return len(bytes.TrimSpace(text)) == 0 }
