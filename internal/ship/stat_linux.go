package ship

import (
	"golang.org/x/sys/unix"

	"github.com/tidemark-log/tidemark/core/ship"
)

// stat leaves the device out, since its number may change at a reboot.
func stat(path string) (_ ship.Stat, regular bool, _ error) {
	var x unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &x)
	if err == unix.ENOSYS {
		return portableStat(path)
	}
	nanos := func(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
	s := ship.Stat{Inode: x.Ino, Modified: nanos(x.Mtime), Size: int64(x.Size)}
	if x.Mask&unix.STATX_BTIME != 0 {
		s.Born = nanos(x.Btime)
	}
	return s, x.Mode&unix.S_IFMT == unix.S_IFREG, err
}
