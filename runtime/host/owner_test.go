package host

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/tidemark-log/tidemark/core/env"
)

// relayTo returns a port that passes each connection on, and lets alter see what comes back.
func relayTo(t *testing.T, hostPort env.Addr, alter func(near, far net.Conn)) env.Addr {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = port.Close() })
	go func() {
		near, err := port.Accept()
		if err != nil {
			return
		}
		defer near.Close()
		far, err := net.Dial("tcp", string(hostPort))
		if err != nil {
			return
		}
		defer far.Close()
		go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
		alter(near, far)
		_, _ = io.Copy(near, far)
	}()
	return env.Addr(port.Addr().String())
}

func unaltered(_, _ net.Conn) {}

// amongStrangers returns a Network to which every listener is another user's.
func amongStrangers(t *testing.T, o NetworkOptions) *Network {
	n := newNetwork(t, o)
	n.ownListener = func(_, _ *net.TCPAddr) bool { return false }
	return n
}

func TestAnotherUsersPortCannotRelayAHandshake(t *testing.T) {
	server, _, hostPort := overTCP(t)
	listen(t, server, echo)
	for _, token := range []string{"secret", MintToken("secret", 7)} {
		client := amongStrangers(t, NetworkOptions{Token: token})
		must(t, tryDial(t, client, hostPort+"/x"))
		wantError(t, tryDial(t, client, relayTo(t, hostPort, unaltered)+"/x"), ErrUnproved)

		// A relay that names its own place gets a proof which the server does not take.
		lying := relayTo(t, hostPort, func(near, far net.Conn) {
			asked, _ := readChallenge(far) // the dial shows any failure
			asked.Place = placeOf(near.LocalAddr(), near.RemoteAddr())
			_, _ = near.Write(asked.message())
		})
		wantError(t, tryDial(t, client, lying+"/x"), ErrToken)
	}
	must(t, tryDial(t, amongStrangers(t, NetworkOptions{Token: "secret", Insecure: true}), relayTo(t, hostPort, unaltered)+"/x"))
}

func TestAnotherUsersPortCannotPoseAsTheServer(t *testing.T) {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	impostor, addr := newNetwork(t, NetworkOptions{Insecure: true}), env.Addr(port.Addr().String()+"/x")
	impostor.Serve(port)
	listen(t, impostor, echo)
	wantError(t, tryDial(t, amongStrangers(t, NetworkOptions{Token: "secret"}), addr), ErrUnproved)
	must(t, tryDial(t, amongStrangers(t, NetworkOptions{Token: "secret", Insecure: true}), addr))
}

func TestTheUsersOwnTunnelNeedsNoProof(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux says whose a socket is")
	}
	server, client, hostPort := overTCP(t)
	listen(t, server, echo)
	must(t, tryDial(t, client, relayTo(t, hostPort, unaltered)+"/x"))
}

func TestWhoseListenerItIs(t *testing.T) {
	defer func(real []string) { socketTables = real }(socketTables)
	socketTables = []string{filepath.Join(t.TempDir(), "tcp")}
	near, far := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 40000}, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 7600}
	row := func(local, remote *net.TCPAddr, state string, uid, inode int) string {
		return fmt.Sprintf("1: %s %s %s 00000000:00000000 00:00000000 00000000 %d 0 %d 1\n", tableForm(local), tableForm(remote), state, uid, inode)
	}
	me, elsewhere := os.Geteuid(), &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2), Port: 7600}
	for table, want := range map[string]bool{
		row(far, near, "01", me, 5):       true,
		row(far, near, "01", 0, 6):        true,
		row(far, near, "01", me+1, 5):     false,
		row(far, near, "05", 0, 0):        false,
		row(far, near, "01", 0, 0):        false,
		row(elsewhere, near, "01", me, 5): false,
	} {
		must(t, os.WriteFile(socketTables[0], []byte(row(near, far, "01", me, 4)+table), 0o600))
		if got := ownListener(near, far); got != want {
			t.Errorf("%s is taken for the user's own: %v", table, got)
		}
	}
}
