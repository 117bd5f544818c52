package syslog

import (
	"net"
	"unsafe"

	"golang.org/x/sys/unix"
)

// kernelDrops returns how many datagrams the kernel has dropped for a socket, or 0
// if it does not say. Package unix has no wrapper for this option.
func kernelDrops(port *net.UDPConn) uint32 {
	var info [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(info))
	if raw, err := port.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // Control fails once the port is closed.
			_, _, _ = unix.Syscall6(unix.SYS_GETSOCKOPT, fd, unix.SOL_SOCKET, unix.SO_MEMINFO,
				uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
		})
	}
	return info[unix.SK_MEMINFO_DROPS]
}
