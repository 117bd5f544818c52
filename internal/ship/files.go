package ship

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/tidemark-log/tidemark/core/ship"
)

// fileSystem is the host's files as ship.Files.
type fileSystem struct {
	// watcher, if set, is given each directory that is listed.
	watcher *watcher
}

func (*fileSystem) Dirs(pattern string) ([]string, error) { return filepath.Glob(pattern) }

func (f *fileSystem) List(dir string) ([]string, error) {
	d, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if errors.Is(err, syscall.ENOTDIR) {
		return nil, fs.ErrNotExist
	} else if err != nil {
		return nil, err
	}
	defer d.Close()
	f.watcher.add(dir)
	names, err := d.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

func (*fileSystem) Stat(path string) (ship.Stat, error) {
	s, regular, err := stat(path)
	switch {
	case err == nil && regular:
		return s, nil
	case err == nil, errors.Is(err, syscall.ENOTDIR):
		err = ship.ErrNotFile
	default:
		if _, notLink := os.Readlink(path); notLink == nil && errors.Is(err, fs.ErrNotExist) {
			err = ship.ErrNotFile
		}
	}
	return s, &fs.PathError{Op: "stat", Path: path, Err: err}
}

func (*fileSystem) Open(path string, packed bool) (ship.Content, error) {
	// If the file has just been replaced by a FIFO, a plain open would wait for a writer.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	switch {
	case err != nil:
		return nil, err
	case packed:
		return &packedFile{plainFile: plainFile{f}}, nil
	}
	return plainFile{f}, nil
}

type plainFile struct{ *os.File }

// Sync takes a file system that cannot sync, or is read-only, to have nothing to lose.
func (f plainFile) Sync() error {
	err := f.File.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// portableStat does not know when a file was made.
func portableStat(path string) (_ ship.Stat, regular bool, _ error) {
	info, err := os.Stat(path)
	if err != nil {
		return ship.Stat{}, false, errors.Unwrap(err)
	}
	return ship.Stat{Inode: info.Sys().(*syscall.Stat_t).Ino, Modified: info.ModTime().UnixNano(), Size: info.Size()}, info.Mode().IsRegular(), nil
}
