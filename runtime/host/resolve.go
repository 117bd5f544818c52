package host

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tidemark-log/tidemark/core/env"
)

var errNotRegular = errors.New("not a regular file")

// at calls use with the directory that contains name, and name's last element. It
// gets there by descriptors, one element at a time, so that not even a link
// planted meanwhile is followed.
func (d *Dir) at(name string, use func(parent int, base string) error) error {
	if !fs.ValidPath(name) {
		return fs.ErrInvalid
	}
	return control(d.root, func(root int) error {
		parent := root
		leave := func() {
			if parent != root {
				_ = unix.Close(parent)
			}
		}
		defer leave()
		element, rest, more := strings.Cut(name, "/")
		for ; more; element, rest, more = strings.Cut(rest, "/") {
			child, err := openAt(parent, element, searchOnly|unix.O_DIRECTORY)
			if err != nil {
				return err
			}
			leave()
			parent = child
		}
		return use(parent, element)
	})
}

// atNoLink is at for the calls that would act on a link itself. Links are the
// operator's, and stay as they are.
func (d *Dir) atNoLink(name string, use func(parent int, base string) error) error {
	return d.at(name, func(parent int, base string) error {
		if isLink(parent, base) {
			return env.ErrSymlink
		}
		return use(parent, base)
	})
}

func (d *Dir) open(name string, flags int, how func(parent int, base string, flags int) (int, error)) (*os.File, error) {
	var fd int
	err := d.at(name, func(parent int, base string) (err error) {
		fd, err = how(parent, base, flags)
		return err
	})
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), d.fullPath(name)), nil
}

func openAt(parent int, base string, flags int) (int, error) {
	fd, err := unix.Openat(parent, base, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, fileMode)
	// The error for a link varies with the flags and the system.
	if err != nil && !errors.Is(err, unix.ENOENT) && isLink(parent, base) {
		return fd, env.ErrSymlink
	}
	return fd, err
}

// openRegular refuses all but plain files. A FIFO, above all, would block for ever.
func openRegular(parent int, base string, flags int) (int, error) {
	fd, err := openAt(parent, base, flags|unix.O_NONBLOCK)
	if errors.Is(err, unix.EWOULDBLOCK) {
		// Somebody has a lease on the file, as an NFSv4 server has for a delegation, and has now been
		// asked for it. Only a regular file has leases, and the kernel bounds the wait.
		fd, err = openAt(parent, base, flags)
	}
	if err != nil {
		return fd, err
	}
	var stat unix.Stat_t
	err = unix.Fstat(fd, &stat)
	if err == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		err = errNotRegular
	}
	if err == nil {
		err = unix.SetNonblock(fd, false)
	}
	if err != nil {
		_ = unix.Close(fd)
	}
	return fd, err
}

func isLink(parent int, base string) bool {
	var stat unix.Stat_t
	return unix.Fstatat(parent, base, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Mode&unix.S_IFMT == unix.S_IFLNK
}

// control calls use with f's descriptor, which stays open meanwhile. It calls
// again after a signal, such as the Go scheduler's, has interrupted it.
func control(f *os.File, use func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			err = use(int(fd))
		}
	})
	if closed != nil {
		return fs.ErrClosed
	}
	return err
}
