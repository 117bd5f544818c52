package host

import (
	"bufio"
	"context"
	"net"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// keepAlive frees, in about half a minute, the idle connections of a peer that
// has lost power.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 5 * time.Second, Count: 3}

// stream is a link to another Network.
type stream struct {
	socket  net.Conn
	reader  *bufio.Reader // made by the first recv, so a peer that is refused costs none
	writer  frameWriter
	release func() bool
}

// newStream takes over a socket, which is closed with the Network at the latest.
func (n *Network) newStream(socket net.Conn) *stream {
	if tcp, ok := socket.(*net.TCPConn); ok {
		_ = tcp.SetKeepAliveConfig(keepAlive) // calls have timeouts of their own
	}
	return &stream{
		socket:  socket,
		writer:  frameWriter{to: socket},
		release: context.AfterFunc(n.life, func() { _ = socket.Close() }),
	}
}

func (s *stream) send(frames []env.Frame) error { return s.writer.write(frames) }

func (s *stream) recv() (env.Frame, error) {
	if s.reader == nil {
		s.reader = bufio.NewReaderSize(s.socket, bufferBytes)
	}
	return readFrame(s.reader)
}

func (s *stream) close() {
	s.release()
	_ = s.socket.Close() // nothing is promised of frames in flight
}
