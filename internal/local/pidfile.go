package local

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// A pid file outlives its process, whose number may then go to any other. So a
// daemon keeps a lock on its file, and we go by the process that the kernel names as the lock's owner.

// LockPIDFile writes this process's id to a file, which stays locked until it is closed.
func LockPIDFile(path string) (io.Closer, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = syscall.FcntlFlock(f.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK})
	if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES) {
		err = fmt.Errorf("%s belongs to a process that is running", path)
	}
	if err == nil {
		err = f.Truncate(0)
	}
	if err == nil {
		_, err = fmt.Fprintln(f, os.Getpid())
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// PID returns the id of a daemon's process, or 0 if it is not running.
func (c *Cluster) PID(d Daemon) (int, error) {
	f, err := os.Open(c.pidFile(d))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer f.Close()
	lock := syscall.Flock_t{Type: syscall.F_RDLCK}
	switch err := syscall.FcntlFlock(f.Fd(), syscall.F_GETLK, &lock); {
	case err != nil:
		return 0, fmt.Errorf("%s: %w", f.Name(), err)
	case lock.Type == syscall.F_UNLCK:
		return 0, nil
	case lock.Pid <= 0:
		return 0, fmt.Errorf("%s runs on another host or in another container; run this command there", d.Name())
	default:
		return int(lock.Pid), nil
	}
}
