package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// stdinPath stands for standard input among the files.
const stdinPath = "-"

// inputs are the files of an append, read one after another.
type inputs struct {
	paths   []string
	options lines.Options
	size    int64        // This is the total in bytes, or -1 if an input is a stream.
	read    atomic.Int64 // So many bytes have been read.
}

// newInputs looks at every file first, so that a mistyped name stores nothing.
func newInputs(paths []string, options lines.Options) (*inputs, error) {
	if len(paths) == 0 {
		paths = []string{stdinPath}
	}
	in := &inputs{paths: paths, options: options}
	for _, path := range paths {
		info, err := statInput(path)
		switch {
		case err != nil:
			return nil, unreadable(path, err)
		case info.IsDir():
			return nil, fmt.Errorf("%s is a directory; name the files in it", inputName(path))
		case info.Mode().IsRegular() && in.size >= 0:
			in.size += info.Size()
		default:
			in.size = -1
		}
	}
	return in, nil
}

func statInput(path string) (fs.FileInfo, error) {
	if path == stdinPath {
		return os.Stdin.Stat()
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return info, err // Opening and closing a named pipe would end its writer.
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return info, file.Close()
}

func unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w; check its name and permissions", inputName(path), err)
}

func inputName(path string) string {
	if path == stdinPath {
		return "stdin"
	}
	return path
}

// each hands use a reader of every input in turn, and note what that reader has
// passed over or assumed.
func (in *inputs) each(note func(string), use func(part int, r *lines.Reader) error) error {
	for part, path := range in.paths {
		file := io.NopCloser(os.Stdin)
		if path != stdinPath {
			var err error
			file, err = os.Open(path)
			if err != nil {
				return unreadable(path, err)
			}
		}
		r := lines.NewReader(countingReader{file, &in.read}, inputName(path), in.options)
		err := errors.Join(use(part, r), file.Close())
		for _, text := range r.Notes() {
			note(text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type countingReader struct {
	r     io.Reader
	count *atomic.Int64
}

func (c countingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.count.Add(int64(n))
	return n, err
}
