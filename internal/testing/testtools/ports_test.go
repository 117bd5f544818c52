package testtools

import (
	"fmt"
	"net"
	"testing"
)

func TestLastingPortsAreGivenOnce(t *testing.T) {
	if a, b := LastingPorts(t, 5), LastingPorts(t, 5); max(a, b)-min(a, b) < 5 {
		t.Errorf("the five ports from %d and from %d overlap", a, b)
	}
}

func TestAPortThatIsListenedOnIsNotFree(t *testing.T) {
	port := LastingPorts(t, 1)
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if canBind(port) {
		t.Errorf("port %d counts as free", port)
	}
}
