package chronolog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
)

// lineBytesMax is many times what the longest names make of a record.
const lineBytesMax = 64 << 10

// log is what has been read of one log.
type log struct {
	path           string
	bytes          int64
	lines, records int
	live           shelves
	damage         error // of the first damaged line
	unknown        error // of the first line with an unknown op
	torn           bool
	ended          bool // the last reading got to the end
	tidemarks      bool // Tidemark wrote it
}

func (l *log) catchUp(disk env.FS) error {
	if l.tidemarks {
		return nil
	}
	f, err := disk.Open(l.path)
	if err != nil {
		return errors.Join(l.damage, err)
	}
	defer f.Close()
	size, err := f.Size()
	if err == nil && size > l.bytes {
		err = l.scan(bufio.NewReaderSize(io.NewSectionReader(f, l.bytes, size-l.bytes), lineBytesMax), size)
	}
	l.ended = err == nil
	return errors.Join(l.damage, err)
}

// empty reports whether it lacks even the record that every log is opened with.
func (l *log) empty() bool {
	return l.ended && l.records == 0 && l.damage == nil && !l.torn && !l.tidemarks
}

func (l *log) scan(in *bufio.Reader, size int64) error {
	for !l.tidemarks {
		line, length, err := nextLine(in)
		// A power cut can keep a line's last sector alone, which leaves a hole in it.
		if errors.Is(err, io.EOF) || err == nil && l.bytes+length == size && hasHole(line) {
			l.torn = len(bytes.TrimSpace(line)) > 0
			return nil
		}
		if err != nil {
			return err
		}
		l.bytes, l.lines = l.bytes+length, l.lines+1
		l.take(line)
	}
	return nil
}

// nextLine returns a line and its length. What it returns of one that is too long is no record.
func nextLine(in *bufio.Reader) (line []byte, length int64, err error) {
	line, err = in.ReadSlice('\n')
	length = int64(len(line))
	for errors.Is(err, bufio.ErrBufferFull) {
		var rest []byte
		rest, err = in.ReadSlice('\n')
		line, length = []byte("…"), length+int64(len(rest))
	}
	return line, length, err
}

func hasHole(line []byte) bool { return bytes.Contains(line, []byte{0, 0, 0, 0}) || line[0] == 0 }

func (l *log) take(line []byte) {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	if len(line) == 0 {
		return
	}
	// Either field will do, since damage may have taken the other.
	if l.records == 0 && (bytes.Contains(line, []byte(`,"seq":`)) || bytes.Contains(line, []byte(`,"crc":`))) {
		l.tidemarks, l.damage, l.torn = true, nil, false
		return
	}
	if r, err := parse(line); err == nil {
		l.records++
		r.apply(l.live)
		if !r.known() && l.unknown == nil {
			l.unknown = fmt.Errorf("%s, line %d: the op %.40q is unknown, and such lines are passed over", l.path, l.lines, r.Op)
		}
	} else if l.damage == nil {
		l.damage = fmt.Errorf("%s, line %d: %w: %w", l.path, l.lines, manifest.ErrDamaged, err)
	}
}
