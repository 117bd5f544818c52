//go:build !linux

package host

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const searchOnly = unix.O_RDONLY

// syncData also empties the drive's cache on macOS, where a plain fsync does not.
func syncData(f *os.File) error { return f.Sync() }

func startWriteback(*os.File, int64, int64) {}

func setDirect(*os.File, bool) error { return errors.ErrUnsupported }

func preferHugePages([]byte) {}

func allocate(*os.File, int64) error { return errors.ErrUnsupported }

func blockBytes(stat *unix.Statfs_t) int64 { return int64(stat.Bsize) }
