package host

import (
	"os"

	"golang.org/x/sys/unix"
)

// searchOnly opens a directory just to look names up in it, which needs neither
// permission to read it nor, on NFS, a round trip.
const searchOnly = unix.O_PATH

func syncData(f *os.File) error { return control(f, unix.Fdatasync) }

// startWriteback does not wait, and so leaves any failure for the sync to report.
func startWriteback(f *os.File, offset, size int64) {
	_ = control(f, func(fd int) error { return unix.SyncFileRange(fd, offset, size, unix.SYNC_FILE_RANGE_WRITE) })
}

// setDirect has the file's reads and writes bypass the page cache, or use it again.
func setDirect(f *os.File, on bool) error {
	flags := 0
	if on {
		flags = unix.O_DIRECT
	}
	return control(f, func(fd int) error {
		_, err := unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags)
		return err
	})
}

func preferHugePages(b []byte) { _ = unix.Madvise(b, unix.MADV_HUGEPAGE) }

func allocate(f *os.File, size int64) error {
	return control(f, func(fd int) error { return unix.Fallocate(fd, 0, 0, size) })
}

func blockBytes(stat *unix.Statfs_t) int64 { return int64(stat.Frsize) } //nolint:unconvert // 32 bits on some processors
