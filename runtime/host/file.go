package host

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/tidemark-log/tidemark/core/env"
)

// file implements env.File.
type file struct {
	dir    *Dir
	handle *os.File
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.handle.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, f.fail("read", err)
}

// writebackBytes is the unit in which the disk is set to work while a long write goes on.
// All that we write is synced soon, and a sync that has it all to do delays the syncs of other files.
const writebackBytes = 1 << 20

func (f *file) WriteAt(p []byte, offset int64) (written int, _ error) {
	for {
		n, err := f.handle.WriteAt(p[:min(int64(len(p)), writebackBytes-offset%writebackBytes)], offset)
		p, offset, written = p[n:], offset+int64(n), written+n
		if n > 0 && offset%writebackBytes == 0 {
			startWriteback(f.handle, offset-writebackBytes, writebackBytes)
		}
		if err != nil || len(p) == 0 {
			return written, f.fail("write", err)
		}
	}
}

func (f *file) Size() (int64, error) {
	info, err := f.handle.Stat()
	if err != nil {
		return 0, f.fail("stat", err)
	}
	return info.Size(), nil
}

func (f *file) Allocate(size int64) error {
	if size <= 0 {
		return nil
	}
	err := allocate(f.handle, size)
	if errors.Is(err, errors.ErrUnsupported) {
		return f.growWithZeros(size)
	}
	return f.fail("allocate", err)
}

func (f *file) growWithZeros(size int64) error {
	at, err := f.Size()
	const mostAtOnce = 1 << 20
	zeros := make([]byte, min(size, mostAtOnce))
	for ; err == nil && at < size; at += int64(len(zeros)) {
		_, err = f.WriteAt(zeros[:min(int64(len(zeros)), size-at)], at)
	}
	return err
}

func (f *file) Sync() error { return f.fail("sync", syncData(f.handle)) }

func (f *file) Close() error {
	f.dir.forget(f)
	return f.fail("close", f.handle.Close())
}

func (f *file) fail(op string, err error) error { return pathError(op, f.handle.Name(), err) }

// pathError gives a failure its path, once, and its meaning to the core.
func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return &fs.PathError{Op: op, Path: path, Err: classify(err)}
}

func classify(err error) error {
	switch {
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
		return classified{err, env.ErrNoSpace}
	case errors.Is(err, unix.ENOTDIR):
		return classified{err, env.ErrNotDir}
	default:
		return err
	}
}

// classified keeps the system's words, which tell a quota from a full disk.
type classified struct {
	error
	class error
}

func (c classified) Unwrap() []error { return []error{c.error, c.class} }
