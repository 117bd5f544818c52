package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tidemark-log/tidemark/core/env"
)

// What a Dir makes is for its user alone.
const (
	fileMode = 0o600
	dirMode  = 0o700
)

// Dir implements env.FS on a directory. It follows no symbolic link below its
// root, which os.Root would if the link led back inside. It is safe for
// concurrent use.
type Dir struct {
	path string
	root *os.File

	mu    sync.Mutex
	files map[*file]struct{} // These files are still open. The map is nil after Close.
}

var _ env.FS = (*Dir)(nil)

// OpenDir opens a directory that exists. The path may lead through symbolic links.
func OpenDir(path string) (*Dir, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	root, err := openRoot(absolute)
	if err != nil {
		return nil, err
	}
	return &Dir{path: absolute, root: root, files: map[*file]struct{}{}}, nil
}

func openRoot(path string) (*os.File, error) {
	root, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	return root, pathError("open", path, err)
}

// SyncDir makes the entries of the directory at path durable.
func SyncDir(path string) error {
	dir, err := OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.SyncDir("."), dir.Close())
}

// SyncParent makes the name of a directory durable that this process may have made.
func SyncParent(path string) error {
	err := SyncDir(filepath.Join(path, ".."))
	if errors.Is(err, fs.ErrPermission) {
		return nil // Then somebody else made the directory.
	}
	return err
}

// Close closes the directory and all its files that are still open, which a
// role leaves behind when it is stopped. It may be repeated.
func (d *Dir) Close() error {
	d.mu.Lock()
	files := d.files
	d.files = nil
	d.mu.Unlock()
	if files == nil {
		return nil
	}
	err := d.root.Close()
	for f := range files {
		err = errors.Join(err, f.Close())
	}
	return err
}

// Create makes a file that must not exist.
func (d *Dir) Create(name string) (env.File, error) {
	return d.openFile("create", name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL)
}

// Open opens a file for reading.
func (d *Dir) Open(name string) (env.File, error) { return d.openFile("open", name, unix.O_RDONLY) }

// Edit opens a file for reading and writing.
func (d *Dir) Edit(name string) (env.File, error) { return d.openFile("open", name, unix.O_RDWR) }

func (d *Dir) openFile(op, name string, flags int) (env.File, error) {
	handle, err := d.open(name, flags, openRegular)
	if err != nil {
		return nil, d.fail(op, name, err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.files == nil {
		_ = handle.Close() // Nothing was written.
		return nil, d.fail(op, name, fs.ErrClosed)
	}
	f := &file{dir: d, handle: handle}
	d.files[f] = struct{}{}
	return f, nil
}

func (d *Dir) forget(f *file) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.files, f)
}

// Mkdir makes a directory that must not exist, in a parent that does.
func (d *Dir) Mkdir(name string) error {
	return d.fail("mkdir", name, d.atNoLink(name, func(parent int, base string) error {
		return unix.Mkdirat(parent, base, dirMode)
	}))
}

// Rename moves a file, replacing any that has the new name.
func (d *Dir) Rename(from, to string) error {
	err := d.atNoLink(from, func(fromParent int, fromBase string) error {
		return d.atNoLink(to, func(toParent int, toBase string) error {
			return unix.Renameat(fromParent, fromBase, toParent, toBase)
		})
	})
	if err != nil {
		return &os.LinkError{Op: "rename", Old: d.fullPath(from), New: d.fullPath(to), Err: classify(err)}
	}
	return nil
}

// Remove deletes a file.
func (d *Dir) Remove(name string) error {
	return d.fail("remove", name, d.atNoLink(name, func(parent int, base string) error {
		return unix.Unlinkat(parent, base, 0)
	}))
}

// List returns the names in a directory, sorted.
func (d *Dir) List(dir string) (names []string, err error) {
	err = d.withDir("list", dir, func(handle *os.File) (err error) {
		names, err = handle.Readdirnames(0)
		return err
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	return names, nil
}

// SyncDir makes a directory's entries durable.
func (d *Dir) SyncDir(dir string) error { return d.withDir("sync", dir, (*os.File).Sync) }

// Revalidate opens and closes a directory.
func (d *Dir) Revalidate(dir string) error {
	if dir != "." {
		return d.withDir("open", dir, func(*os.File) error { return nil })
	}
	// NFS asks the server when a directory is opened by its name, which "." is not.
	root, err := openRoot(d.path)
	if errors.Is(err, fs.ErrNotExist) {
		return d.fail("open", dir, env.ErrReplaced)
	} else if err != nil {
		return err
	}
	return errors.Join(root.Close(), d.fail("open", dir, d.checkPath()))
}

// checkPath makes sure that the path still leads to the open directory.
func (d *Dir) checkPath() error {
	opened, err := d.root.Stat()
	if err != nil {
		return err
	}
	named, err := os.Stat(d.path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(opened, named) {
		return env.ErrReplaced
	}
	return err
}

// Free returns how many more bytes the disk would take from an ordinary user.
func (d *Dir) Free() (int64, error) {
	var stat unix.Statfs_t
	err := control(d.root, func(fd int) error { return unix.Fstatfs(fd, &stat) })
	return int64(stat.Bavail) * blockBytes(&stat), d.fail("statfs", ".", err)
}

func (d *Dir) withDir(op, name string, use func(*os.File) error) error {
	handle, err := d.open(name, unix.O_RDONLY|unix.O_DIRECTORY, openAt)
	if err == nil {
		err = use(handle)
		_ = handle.Close() // It was only read.
	}
	// Checked last, this keeps a file that has been synced into the wrong tree from counting as durable.
	if errors.Is(d.checkPath(), env.ErrReplaced) {
		name, err = ".", env.ErrReplaced
	}
	return d.fail(op, name, err)
}

// fullPath does not clean the name, so an error shows an invalid one as it was given.
func (d *Dir) fullPath(name string) string {
	if name == "." {
		return d.path
	}
	return d.path + "/" + name
}

func (d *Dir) fail(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return pathError(op, d.fullPath(name), err)
}
