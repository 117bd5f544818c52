package lines

import (
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
)

const (
	bom      = "\ufeff"
	zipMagic = "PK\x03\x04"
	// maxLayers bounds the decoders that are open at once. A .tar.gz of .gz files has three.
	maxLayers = 4
)

// An unpacker finds the text in an input, under any compression and inside any tar files.
type unpacker struct {
	input  io.Reader  // It is nil once it has been opened.
	tars   []*tarFile // These are open, and the innermost is last.
	member string     // It names the current file, if that is in a tar file.
	memory *memory
	rooms  [maxLayers]int // Each layer's decoders have this much of the memory.
}

// more reports whether another file may follow the current one.
func (u *unpacker) more() bool { return len(u.tars) > 0 }

// next returns the text of a file in UTF-8, or else io.EOF.
func (u *unpacker) next() (peeker, error) {
	if input := u.input; input != nil {
		u.input = nil
		return u.open(input, 0)
	}
	for u.more() {
		inner := u.tars[len(u.tars)-1]
		var err error
		u.member, err = inner.next()
		if err == nil {
			return u.open(inner, inner.depth)
		}
		if err != io.EOF {
			return peeker{}, err
		}
		u.tars = u.tars[:len(u.tars)-1]
	}
	return peeker{}, io.EOF
}

// open takes the layers off a file that is already inside some. For a tar
// file it returns io.EOF, as if an empty file came before the members.
func (u *unpacker) open(file io.Reader, depth int) (peeker, error) {
	in := newPeeker(file, u.memory.bufferBytes())
	c := compressionOf(in)
	switch {
	case c == nil && !isTar(in):
		return asText(in)
	case depth == maxLayers:
		return in, &fault{cause: fmt.Sprintf("the input is packed over %d times", maxLayers), next: "unpack it"}
	case c == nil:
		u.tars = append(u.tars, newTarFile(in, depth+1))
		return in, io.EOF
	}
	if more := c.room - u.rooms[depth]; more > 0 {
		if err := u.memory.keep(more); err != nil {
			return in, err
		}
		u.rooms[depth] = c.room
	}
	content, err := c.decode(in, u.memory.windowBytes())
	if err != nil {
		return in, err
	}
	return u.open(content, depth+1)
}

// startsWide looks for a byte-order mark of UTF-16 or UTF-32.
func startsWide(in peeker) bool {
	return slices.ContainsFunc([]string{"\xff\xfe", "\xfe\xff", "\x00\x00\xfe\xff"}, in.startsWith)
}

func asText(in peeker) (_ peeker, err error) {
	switch {
	case in.startsWith(zipMagic):
		err = &fault{cause: "the input is a zip file or a workbook", next: "unpack it, or save the sheet as CSV"}
	case in.startsWith("\xff\xfe\x00\x00"), in.startsWith("\x00\x00\xfe\xff"):
		err = &fault{cause: "the input is UTF-32", next: "convert it with iconv -f UTF-32 -t UTF-8"}
	case startsWide(in):
		in = newPeeker(unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(in), in.Size())
	case in.startsWith(bom):
		_, err = in.Discard(len(bom))
	}
	return in, err
}
