package host

import (
	"context"
	"net"

	"google.golang.org/grpc/test/bufconn"
)

// localSocket is either end of a connection in memory, which has no use for TLS.
type localSocket struct{ net.Conn }

type localPort struct{ *bufconn.Listener }

func (p localPort) Accept() (net.Conn, error) {
	socket, err := p.Listener.Accept()
	return localSocket{socket}, err
}

func (n *Network) openLocalPort() localPort {
	const socketBytes = 256 << 10
	port := localPort{bufconn.Listen(socketBytes)}
	n.Serve(port)
	return port
}

// DialLocal connects to n in memory as if through a port, with the token check
// but without TLS. It suits another Network's Dial option, and ignores the address.
func (n *Network) DialLocal(ctx context.Context, _ string) (net.Conn, error) {
	socket, err := n.localPort().DialContext(ctx)
	if err != nil {
		return nil, err
	}
	return localSocket{socket}, nil
}

func (s *stream) local() bool {
	_, ok := s.socket.(localSocket)
	return ok
}
