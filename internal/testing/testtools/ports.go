package testtools

import (
	"fmt"
	"net"
	"syscall"
	"testing"
)

// The system gives out the ports from 32768 on, to whoever asks for any.
const firstLastingPort, firstEphemeralPort = 10_000, 32_768

// LastingPorts returns the first of count TCP ports on loopback that are the test's own until it ends.
// A server that restarts, or must stay out of reach, needs such a port: another test could get one from the system.
func LastingPorts(t testing.TB, count int) int {
	t.Helper()
	for first, port := firstLastingPort, firstLastingPort; port < firstEphemeralPort; port++ {
		if !reserve(t, port) {
			first = port + 1
		} else if port+1-first == count {
			return first
		}
	}
	t.Fatalf("no %d ports in a row are free", count)
	return 0
}

// LastingAddr returns a daemon's address, with the two ports above it for HTTP and its peers.
func LastingAddr(t testing.TB) string {
	t.Helper()
	return fmt.Sprint("127.0.0.1:", LastingPorts(t, 3))
}

// reserve holds the UDP port of that number, as a lock that the tests of other processes see too.
func reserve(t testing.TB, port int) bool {
	lock, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return false
	}
	t.Cleanup(func() { _ = lock.Close() })
	return canBind(port)
}

// canBind does not listen, or a child that is forked just then would keep the port busy until it executes.
func canBind(port int) bool {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(socket)
	return syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1) == nil &&
		syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}) == nil
}
