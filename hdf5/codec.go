package hdf5

import (
	"bytes"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/tidemark-log/tidemark/hdf5/internal/inflate"
)

// method is a way to compress.
type method struct {
	layout Layout
	hard   bool
}

func (m method) level() int {
	switch {
	case !m.hard:
		return 1
	case m.layout == ColumnsZstd:
		return 7
	default:
		return 6
	}
}

// compressor makes what HDF5's filters would: a zlib stream, or one Zstandard frame that states its size.
type compressor struct {
	zlib *zlib.Writer
	zstd *zstd.Encoder
	out  bytes.Buffer
}

func newCompressor(m method) *compressor {
	var c compressor
	var err error
	if m.layout == ColumnsZstd {
		c.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(m.level())), zstd.WithEncoderConcurrency(1),
			zstd.WithSingleSegment(true), zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
	} else {
		c.zlib, err = zlib.NewWriterLevel(nil, m.level())
	}
	if err != nil {
		panic(err) // The options are constants.
	}
	return &c
}

// compress returns a chunk as it is to be stored, which is the chunk itself unless that is longer. It is valid until the next call.
// Planes is how many bytes each of its shuffled elements has.
func (c *compressor) compress(chunk []byte, planes int) (stored []byte) {
	const worthwhile = 32
	if len(chunk) < worthwhile {
		return chunk
	}
	c.out.Reset()
	if c.zstd != nil {
		c.out.Grow(c.zstd.MaxEncodedSize(len(chunk)))
		stored = c.zstd.EncodeAll(chunk, c.out.AvailableBuffer())
	} else {
		stored = c.deflate(chunk, len(chunk)/planes)
	}
	if len(stored) >= len(chunk) {
		return chunk
	}
	return stored
}

// deflate gives planes of noise, such as the low bytes of times, blocks to themselves. Those are then stored as they are, and cost nothing to unpack.
func (c *compressor) deflate(chunk []byte, planeBytes int) []byte {
	c.zlib.Reset(&c.out)
	for at, before := 0, false; at < len(chunk); at += planeBytes {
		plane := chunk[at:][:planeBytes]
		noise := planeBytes < len(chunk) && isNoise(plane)
		if at > 0 && noise != before {
			_ = c.zlib.Flush() // A bytes.Buffer does not fail.
		}
		_, _ = c.zlib.Write(plane)
		before = noise
	}
	_ = c.zlib.Close()
	return c.out.Bytes()
}

// isNoise judges from a sample whether data is not worth compressing. Text uses under half of all byte values.
func isNoise(data []byte) bool {
	const samples, sampleBytes, noisy = 8, 128, 200
	if len(data) < samples*sampleBytes {
		return false
	}
	var seen [256]byte
	for i := range samples {
		for _, b := range data[len(data)/samples*i:][:sampleBytes] {
			seen[b] = 1
		}
		if i == 0 && bytes.Count(seen[:], []byte{1}) < sampleBytes/2 { // Noise has about 100 values in that.
			return false
		}
	}
	return bytes.Count(seen[:], []byte{1}) >= noisy
}

// decompressor undoes both methods.
type decompressor struct {
	flate inflate.Decoder
	zstd  *zstd.Decoder
}

// slackBytes is how much of a chunk's spare capacity may be overwritten, which allows faster loops.
const slackBytes = 32

// decompress fills chunk, and refuses what would give more or less.
func (d *decompressor) decompress(layout Layout, chunk, stored []byte) error {
	decode := d.inflate
	if layout == ColumnsZstd {
		decode = d.unzstd
	}
	if !decode(chunk, stored) {
		return damaged("a chunk does not unpack to its stated %d bytes", len(chunk))
	}
	return nil
}

// inflate passes over zlib's header and checksum, since the stored bytes have a stronger one.
func (d *decompressor) inflate(chunk, stored []byte) bool {
	const headerBytes = 2
	return d.flate.Decode(chunk, stored[min(headerBytes, len(stored)):])
}

func (d *decompressor) unzstd(chunk, stored []byte) bool {
	if d.zstd == nil {
		var err error
		d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(chunkBytesMax))
		if err != nil {
			panic(err) // The options are constants.
		}
	}
	out, err := d.zstd.DecodeAll(stored, chunk[:0:min(cap(chunk), len(chunk)+slackBytes)])
	return err == nil && len(out) == len(chunk) && &out[0] == &chunk[0]
}
