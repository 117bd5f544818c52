package catalog

import (
	"crypto/tls"
	"net"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/etcdserver/api/rafthttp"

	"github.com/tidemark-log/tidemark/runtime/ration"
)

// listenForPeers keeps each connection in a lobby until it has shown a member's certificate.
func listenForPeers(addr string, info *transport.TLSInfo, lobby *ration.Lobby) (net.Listener, error) {
	port, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	secure, err := transport.NewTLSListener(strangers{port, lobby}, info)
	if err != nil {
		_ = port.Close() // Nobody has been served.
		return nil, err
	}
	return proven{secure}, nil
}

type strangers struct {
	net.Listener
	lobby *ration.Lobby
}

func (l strangers) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return peerConn{conn, l.lobby.Enter(func() { _ = conn.Close() })}, nil // Closing the connection fails its handshake.
}

// proven takes connections from a listener that yields them only after their handshakes.
type proven struct{ net.Listener }

func (l proven) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		conn.(*tls.Conn).NetConn().(peerConn).leaveLobby()
	}
	return conn, err
}

// peerConn has the time limits by which etcd notices a member that has gone without a word.
type peerConn struct {
	net.Conn
	leaveLobby func()
}

func (c peerConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(rafthttp.ConnReadTimeout)) // If that fails, so does the read.
	return c.Conn.Read(p)
}

func (c peerConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(rafthttp.ConnWriteTimeout)) // If that fails, so does the write.
	return c.Conn.Write(p)
}

func (c peerConn) Close() error {
	defer c.leaveLobby()
	return c.Conn.Close()
}
