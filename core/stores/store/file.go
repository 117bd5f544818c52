package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path"
	"strconv"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/stores/piece"
)

// A piece's file is its bytes, and then a checksum for each block of them. So a copy
// opens in any HDF5 tool as it lies. Each checksum is seeded with the object's path,
// the part and the block's number, so that right bytes in a wrong place fail it too.

const sumBytes = 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func blockSum(k Key, block int64, data []byte) uint32 {
	seed := crc32.Checksum([]byte(k.Path), castagnoli) + uint32(k.Part)<<23 + uint32(block)
	return crc32.Update(seed, castagnoli, data)
}

func blocksIn(bytes int64) int64 { return (bytes + piece.BlockBytes - 1) / piece.BlockBytes }

// fileBytes returns the space that the piece takes.
func (k Key) fileBytes() int64 { return k.bytes() + sumBytes*blocksIn(k.bytes()) }

// draft is a piece that is being written. Its methods belong inside Offload.
type draft struct {
	disk    env.FS
	key     Key
	temp    string
	file    env.File
	written int64
	sums    []byte
}

func newDraft(disk env.FS, k Key, number uint64) *draft {
	return &draft{disk: disk, key: k, temp: archive.TempDir + "/" + strconv.FormatUint(number, 16)}
}

// add appends bytes. All but the last must be whole blocks.
func (d *draft) add(data []byte) (err error) {
	if d.written%piece.BlockBytes != 0 {
		return errors.New("the piece goes on after a short block")
	}
	if d.file == nil {
		d.file, err = d.disk.Create(d.temp)
		if err != nil {
			return err
		}
	}
	for at := 0; at < len(data); at += piece.BlockBytes {
		sum := blockSum(d.key, int64(len(d.sums)/sumBytes), data[at:min(at+piece.BlockBytes, len(data))])
		d.sums = binary.LittleEndian.AppendUint32(d.sums, sum)
	}
	_, err = d.file.WriteAt(data, d.written)
	d.written += int64(len(data))
	return err
}

// errInDoubt is wrapped by an error of commit after which the piece may be there.
var errInDoubt = errors.New("it may be there all the same")

// commit makes the piece durable under its name.
func (d *draft) commit() error {
	if d.written != d.key.bytes() {
		return fmt.Errorf("the piece has %d bytes, and should have %d", d.written, d.key.bytes())
	}
	if d.file == nil { // the piece is empty
		if err := d.add(nil); err != nil {
			return err
		}
	}
	_, err := d.file.WriteAt(d.sums, d.written)
	if err == nil {
		err = d.file.Sync()
	}
	err, d.file = errors.Join(err, d.file.Close()), nil
	dir := path.Dir(d.key.Path)
	if err == nil {
		err = archive.Directory{FS: d.disk}.MakeDirs(dir)
	}
	if err != nil {
		return err
	}
	err = d.disk.Rename(d.temp, d.key.File())
	if err == nil {
		err = d.disk.SyncDir(dir)
	}
	if err != nil {
		return fmt.Errorf("%w; %w", err, errInDoubt)
	}
	return nil
}

// abandon gives up. It may be repeated.
func (d *draft) abandon() error {
	if d.file != nil {
		_, d.file = d.file.Close(), nil
	}
	if err := d.disk.Remove(d.temp); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// mismatch is a block that fails its checksum, and how.
type mismatch struct {
	block         int64
	stored, found uint32
}

func (m mismatch) Error() string { return fmt.Sprintf("block %d fails its checksum", m.block) }

// Errors of ReadPiece that are about the piece, and not about the disk. Its absence is fs.ErrNotExist.
var (
	errCorrupt = errors.New("the piece is damaged")
	errShort   = fmt.Errorf("%w: it is cut short", errCorrupt)
)

// ReadPiece returns some of a piece's bytes, which it has checked. It tries again after a
// fault, and takes a block for damaged only if that is wrong in the same way twice.
func ReadPiece(disk env.FS, k Key, offset, length int64) (data []byte, err error) {
	const tries = 4
	var before error
	for range tries {
		data, err = readOnce(disk, k, offset, length)
		wrong, mismatched := errors.AsType[mismatch](err)
		switch {
		case mismatched && errors.Is(before, wrong):
			return nil, fmt.Errorf("%w: %w", errCorrupt, wrong)
		case err == nil, errors.Is(err, fs.ErrNotExist), errors.Is(err, errShort):
			return data, err
		case mismatched:
			before = wrong
		}
	}
	return nil, err
}

func readOnce(disk env.FS, k Key, offset, length int64) ([]byte, error) {
	f, err := disk.Open(k.File())
	if err != nil {
		return nil, err
	}
	defer f.Close()
	first, end := offset/piece.BlockBytes, blocksIn(offset+length)
	start := first * piece.BlockBytes
	size := min(end*piece.BlockBytes, k.bytes()) - start
	buf := make([]byte, size+sumBytes*(end-first))
	data, sums := buf[:size], buf[size:]
	if size == k.bytes() { // then they lie side by side
		err = readFull(f, buf, 0)
	} else {
		err = readFull(f, data, start)
		if err == nil {
			err = readFull(f, sums, k.bytes()+sumBytes*first)
		}
	}
	for i := int64(0); i < end-first && err == nil; i++ {
		block := data[i*piece.BlockBytes : min((i+1)*piece.BlockBytes, size)]
		if stored, found := binary.LittleEndian.Uint32(sums[sumBytes*i:]), blockSum(k, first+i, block); stored != found {
			err = mismatch{first + i, stored, found}
		}
	}
	if err != nil {
		return nil, err
	}
	return data[offset-start:][:length], nil
}

func readFull(f io.ReaderAt, buf []byte, offset int64) error {
	n, err := f.ReadAt(buf, offset)
	switch {
	case n == len(buf):
		return nil
	case errors.Is(err, io.EOF):
		return errShort
	default:
		return err
	}
}

// Verify reads all of a piece.
func Verify(disk env.FS, k Key) error {
	return inFrames(k, func(offset, length int64) error {
		_, err := ReadPiece(disk, k, offset, length)
		return err
	})
}

// inFrames calls read for each stretch of a piece in turn, and once for an empty piece.
func inFrames(k Key, read func(offset, length int64) error) error {
	for at := int64(0); at == 0 || at < k.bytes(); at += piece.FrameBytes {
		if err := read(at, min(k.bytes()-at, piece.FrameBytes)); err != nil {
			return err
		}
	}
	return nil
}
