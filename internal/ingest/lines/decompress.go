package lines

import (
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
)

// A window is how much of its output a decoder must remember. The file chooses its size.
const (
	// maxWindowBytes admits zstd --ultra -22 and xz -9.
	maxWindowBytes = 128 << 20
	// sharedWindowBytes is for a Reader that has a Gate. It admits zstd -19 and xz -6, which is the default.
	sharedWindowBytes = 8 << 20
)

type compression struct {
	name   string
	magics []string
	// room is the most memory that a decoder takes with a window of sharedWindowBytes.
	// The room for gzip is so small that it counts among a request's buffers.
	room int
	open func(in peeker, windowBytes int) (io.Reader, error)
}

var compressions = []compression{
	{"gzip", []string{"\x1f\x8b"}, 0, openGzip},
	// The second magic is that of a skippable frame, with which pzstd begins.
	{"zstd", []string{"\x28\xb5\x2f\xfd", "P*M\x18"}, sharedWindowBytes + 2<<20, openZstd},
	{"xz", []string{"\xfd7zXZ\x00"}, sharedWindowBytes + 1<<20, openXZ},
	// The second magic is that of an empty file.
	{"bzip2", []string{"BZh#1AY&SY", "BZh#\x17rE8P\x90"}, 4 << 20, openBzip2},
}

// Decompress returns the content of r. It recognises gzip, zstd, xz and bzip2 by their
// first bytes, and passes anything else through. Compressed data that is cut short gives
// an error that wraps io.ErrUnexpectedEOF. Closing the result does not close r.
func Decompress(r io.Reader) (io.ReadCloser, error) {
	in := newPeeker(r, sharedBufferBytes)
	c := compressionOf(in)
	if c == nil {
		return io.NopCloser(in), nil
	}
	return c.decode(in, maxWindowBytes)
}

func compressionOf(in peeker) *compression {
	for i, c := range compressions {
		if slices.ContainsFunc(c.magics, in.startsWith) {
			return &compressions[i]
		}
	}
	return nil
}

func (c *compression) decode(in peeker, windowBytes int) (_ io.ReadCloser, err error) {
	d := &decoder{format: c.name, in: in, windowBytes: windowBytes}
	d.out, err = c.open(in, windowBytes)
	if err != nil {
		return nil, d.explain(err)
	}
	return io.NopCloser(&stickyReader{r: d}), nil // No decoder has a goroutine or a file to close.
}

// A decoder gives the errors of all the libraries one form.
type decoder struct {
	format      string
	in          peeker
	out         io.Reader
	windowBytes int
}

func (d *decoder) Read(p []byte) (int, error) {
	n, err := d.out.Read(p)
	if err != nil {
		err = d.explain(err)
	}
	return n, err
}

// errAfterBzip2 is how the library reports that a stream is followed by something other than a stream.
const errAfterBzip2 = bzip2.StructuralError("bad magic value in continuation file")

func (d *decoder) explain(err error) error {
	switch {
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded), errors.Is(err, xz.ErrMemlimit):
		return &fault{fmt.Sprintf("the %s data needs a window of over %d MiB", d.format, d.windowBytes>>20),
			"decompress it first, or compress it at the default level", err}
	case errors.Is(err, xz.ErrBuf):
		err = io.ErrUnexpectedEOF
	case errors.Is(err, zstd.ErrMagicMismatch), errors.Is(err, errAfterBzip2):
		if padding, end := d.in.skipNULs(); padding > 0 && end == io.EOF {
			return io.EOF
		}
	}
	return d.in.blame(d.format, err)
}

func openZstd(in peeker, windowBytes int) (io.Reader, error) {
	return zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(windowBytes)))
}

func openXZ(in peeker, windowBytes int) (io.Reader, error) {
	return xz.NewReader(in, uint32(windowBytes))
}

func openBzip2(in peeker, _ int) (io.Reader, error) { return bzip2.NewReader(in), nil }

func openGzip(in peeker, _ int) (io.Reader, error) {
	g := &gzipMembers{in: in}
	return g, g.begin()
}

// gzipMembers reads the members of a gzip file, and passes over the NULs with
// which tapes and block devices pad them. The library would call those damage.
type gzipMembers struct {
	in     peeker
	member gzip.Reader
	ended  bool
}

func (g *gzipMembers) begin() error {
	if _, err := g.in.skipNULs(); err != nil {
		return err
	}
	err := g.member.Reset(g.in.Reader)
	g.member.Multistream(false)
	return err
}

func (g *gzipMembers) Read(p []byte) (int, error) {
	for {
		if g.ended {
			if err := g.begin(); err != nil {
				return 0, err
			}
		}
		n, err := g.member.Read(p)
		g.ended = err == io.EOF
		if !g.ended {
			return n, err
		}
		if n > 0 {
			return n, nil
		}
	}
}
