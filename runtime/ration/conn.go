package ration

import (
	"context"
	"net"
)

// Conn is a connection that gives up its place in a share or a lobby when it is closed.
type Conn struct {
	*net.TCPConn
	// Refusal is why it has no place in its share, or nil.
	Refusal error
	release func()
}

// Close may be repeated.
func (c *Conn) Close() error {
	defer c.release()
	return c.TCPConn.Close()
}

// Dial opens a TCP connection that counts against the share.
func (s *Share) Dial(ctx context.Context, hostPort string) (net.Conn, error) {
	release, err := s.Take()
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", hostPort)
	if err != nil {
		release()
		return nil, err
	}
	return &Conn{TCPConn: conn.(*net.TCPConn), release: release}, nil
}

// Limit returns a TCP port whose connections are Conns. Connections beyond the share wait in a lobby, to be told their Refusal.
func (s *Share) Limit(port net.Listener) net.Listener { return limited{port, s, s.of.Lobby()} }

type limited struct {
	net.Listener
	share *Share
	lobby *Lobby
}

func (l limited) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	conn := &Conn{TCPConn: accepted.(*net.TCPConn)}
	conn.release, conn.Refusal = l.share.Take()
	if conn.Refusal != nil {
		conn.release = l.lobby.Enter(func() { _ = accepted.Close() }) // Whoever reads it then closes the Conn.
	}
	return conn, nil
}
