//go:build rdma && cgo && linux

package rdma

import (
	"cmp"
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// descriptor lets one goroutine at a time wait for a library's file descriptor
// in Go's netpoller. A wait inside the library would take up a thread, and
// nothing could cancel it.
type descriptor struct {
	file *os.File
	raw  syscall.RawConn
}

// newDescriptor makes fd non-blocking and watches a duplicate, since the library closes its own.
func newDescriptor(fd int) (*descriptor, error) {
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, err
	}
	duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(duplicate), "rdma")
	raw, _ := file.SyscallConn() // fails only for a nil file
	return &descriptor{file, raw}, nil
}

// await calls try, and again whenever the descriptor is readable, until it
// returns anything but EAGAIN. Once ctx has ended a wait, all later ones fail.
func (d *descriptor) await(ctx context.Context, try func() error) (result error) {
	stop := context.AfterFunc(ctx, func() { _ = d.file.SetReadDeadline(time.Unix(1, 0)) })
	err := d.raw.Read(func(uintptr) bool {
		result = try()
		return !errors.Is(result, syscall.EAGAIN)
	})
	if !stop() {
		return context.Cause(ctx) // even after a success, as the descriptor is of no more use
	}
	return cmp.Or(err, result)
}

func (d *descriptor) close() { _ = d.file.Close() }
