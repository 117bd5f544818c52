package host

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

func TestKernelWatchesThePeer(t *testing.T) {
	n, hostPort := advertised(t, NetworkOptions{})
	for inbound, millis := range map[bool]int{true: 30_000, false: 0} {
		raw, err := n.newStream(dialRaw(t, hostPort), inbound).socket.(*net.TCPConn).SyscallConn()
		must(t, err)
		must(t, raw.Control(func(fd uintptr) {
			for option, want := range map[int]int{unix.TCP_USER_TIMEOUT: millis, unix.TCP_KEEPINTVL: 5, unix.TCP_KEEPCNT: 3} {
				if got, err := unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, option); got != want {
					t.Errorf("inbound %v: option %d is %d (%v), want %d", inbound, option, got, err, want)
				}
			}
		}))
	}
}
