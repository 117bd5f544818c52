package host

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

func TestKernelWatchesThePeerUnderTLS(t *testing.T) {
	server, client, hostPort := overTLS(t)
	listen(t, server, echo)
	s, err := client.dialStream(t.Context(), string(hostPort), "x")
	must(t, err)
	raw, err := s.socket.(*net.TCPConn).SyscallConn()
	must(t, err)
	must(t, raw.Control(func(fd uintptr) {
		for option, want := range map[int]int{unix.TCP_USER_TIMEOUT: 30_000, unix.TCP_KEEPINTVL: 5, unix.TCP_KEEPCNT: 3} {
			if got, err := unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, option); got != want {
				t.Errorf("option %d is %d (%v), want %d", option, got, err, want)
			}
		}
	}))
}
