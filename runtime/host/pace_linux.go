package host

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// limitUnacknowledged replaces the quarter of an hour for which Linux would retransmit.
func limitUnacknowledged(tcp *net.TCPConn, limit time.Duration) {
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
		})
	}
}
