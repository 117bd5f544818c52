package lines

import (
	"archive/tar"
	"bytes"
	"io"
	"path"
	"strings"
)

// isTar looks for the magic of POSIX or GNU. What comes before that has no line end.
func isTar(in peeker) bool {
	const magicAt, magicEnd = 257, 265
	var start []byte
	for len(start) < magicEnd {
		var err error
		start, err = in.Peek(min(max(in.Buffered(), len(start)+1), magicEnd))
		if err != nil || bytes.IndexByte(start, '\n') >= 0 {
			return false
		}
	}
	magic := string(start[magicAt:])
	return magic == "ustar\x0000" || magic == "ustar  \x00"
}

// A tarFile reads the regular files in a tar file, one after another.
type tarFile struct {
	in      peeker
	members *tar.Reader
	depth   int // So many layers are round its members.
}

func newTarFile(in peeker, depth int) *tarFile {
	return &tarFile{in, tar.NewReader(unending{in}), depth}
}

// next moves on to a file and returns its name, or else io.EOF.
func (t *tarFile) next() (name string, _ error) {
	for {
		header, err := t.members.Next()
		switch {
		case err == io.EOF:
			// Reading to the very end checks any checksum round the tar file, and finds a second one that was joined to it.
			if _, err := t.in.skipNULs(); err != nil {
				return "", err
			}
			t.members = tar.NewReader(unending{t.in})
		case err != nil:
			return "", t.in.blame("tar", err)
		case header.Size > 0 && header.FileInfo().Mode().IsRegular() && !isAppleDouble(header.Name):
			return header.Name, nil
		}
	}
}

// isAppleDouble reports whether the tar of macOS made the file, to hold another file's attributes.
func isAppleDouble(name string) bool { return strings.HasPrefix(path.Base(name), "._") }

func (t *tarFile) Read(p []byte) (int, error) {
	n, err := t.members.Read(p)
	return n, t.in.blame("tar", err)
}

// unending makes the end of a stream an error. A tar file has a mark at its end, but the
// library does not insist on that, and would accept one that was cut between two members.
type unending struct{ r io.Reader }

func (u unending) Read(p []byte) (int, error) {
	n, err := u.r.Read(p)
	switch {
	case err != io.EOF:
		return n, err
	case n > 0:
		return n, nil
	}
	return 0, io.ErrUnexpectedEOF
}
