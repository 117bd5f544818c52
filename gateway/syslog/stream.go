package syslog

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	handshakeTimeout = 5 * time.Second
	// failurePause follows a failure that may pass, such as a want of file descriptors.
	failurePause = 100 * time.Millisecond
)

// accept serves a TCP port, with TLS unless secure is nil.
func (s *Server) accept(port *net.TCPListener, secure *tls.Config, received prometheus.Counter) {
	defer port.Close()
	l := s.linger(port.SetDeadline)
	defer l.release()
	slots := make(chan struct{}, s.MaxConnections)
	for {
		select {
		case slots <- struct{}{}:
		default:
			s.warnings.full.Do(func() {
				s.Log.Warn("syslog senders must wait, as a port has syslog.max_connections", "port", port.Addr())
			})
			slots <- struct{}{}
		}
		l.beforeWait()
		conn, err := port.AcceptTCP()
		if err != nil {
			if <-slots; s.ended(err) {
				return
			}
			continue
		}
		s.readers.Go(func() {
			s.serveConn(conn, secure, received)
			<-slots
		})
	}
}

// ended reports whether a port's error is that of the stop, and otherwise pauses.
func (s *Server) ended(err error) bool {
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, net.ErrClosed) {
		return true
	}
	s.warnings.port.Do(func() { s.Log.Warn("a syslog port has failed, and is tried again", "cause", err) })
	time.Sleep(failurePause)
	return false
}

// lingeringConn is a connection whose reads end as its lingerer says.
type lingeringConn struct {
	net.Conn
	*lingerer
}

func (c lingeringConn) Read(p []byte) (int, error) {
	c.beforeWait()
	return c.Conn.Read(p)
}

func (s *Server) serveConn(raw *net.TCPConn, secure *tls.Config, received prometheus.Counter) {
	defer raw.Close()
	peer := hostOf(raw.RemoteAddr().(*net.TCPAddr).AddrPort())
	if !s.admits(peer) {
		return
	}
	s.metrics.connections.Inc()
	defer s.metrics.connections.Dec()
	l := s.linger(raw.SetReadDeadline)
	defer l.release()
	var conn net.Conn = lingeringConn{raw, l}
	if secure != nil {
		session := tls.Server(conn, secure)
		if err := handshake(session); err != nil {
			s.metrics.badHandshake.Inc()
			s.Log.Debug("a syslog sender's TLS handshake failed", "peer", peer, "cause", err)
			return
		}
		conn = session
	}
	// A sender that looks before it writes, as rsyslog does, then keeps the rest for the next server.
	defer context.AfterFunc(s.stopping, func() { _ = raw.CloseWrite() })()
	if err := s.readStream(conn, peer.String(), received); err != nil {
		s.Log.Debug("a syslog connection has ended", "peer", peer, "cause", err)
	}
}

func handshake(session *tls.Conn) error {
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	defer cancel()
	return session.HandshakeContext(ctx)
}

// readStream reads no further while the queue is full, which pushes back on the sender.
func (s *Server) readStream(r io.Reader, peer string, received prometheus.Counter) error {
	var e event // later pieces go where the first did
	return readPieces(r, func(p piece) bool {
		if p.first {
			e = s.place(p.data, peer)
		}
		if p.first && !p.last {
			s.metrics.split.Inc()
		}
		if p.cut {
			s.metrics.cut.Inc()
		}
		if len(p.data) == 0 {
			return true
		}
		e.data = bytes.Clone(p.data)
		s.unsaved.Add(1)
		received.Inc()
		return s.queue.put(e)
	})
}
