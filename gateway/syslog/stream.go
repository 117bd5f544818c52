package syslog

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"github.com/tidemark-log/tidemark/runtime/ration"
)

const (
	handshakeTimeout = 5 * time.Second
	// failurePause follows a failure that may pass, such as a want of file descriptors.
	failurePause = 100 * time.Millisecond
)

// accept serves a TCP port, with TLS unless secure is nil.
func (s *Server) accept(port *net.TCPListener, secure *tls.Config, received prometheus.Counter) {
	defer port.Close()
	beforeWait, unwatch := s.ports.watch(port.SetDeadline)
	defer unwatch()
	slots := semaphore.NewWeighted(int64(s.MaxConnections))
	descriptors := s.Descriptors.Share(ration.Unbounded)
	for {
		freeSlot, release := s.takeSlot(slots), s.takeDescriptor(descriptors)
		free := func() { freeSlot(); release() }
		beforeWait()
		conn, err := port.AcceptTCP()
		if err != nil {
			free()
			if s.ended(err) {
				return
			}
			continue
		}
		s.connections.Go(func() {
			defer free()
			s.serveConn(conn, secure, received)
		})
	}
}

// takeSlot waits for a slot, but not in a stop: the senders in the port's backlog have sent messages too.
func (s *Server) takeSlot(slots *semaphore.Weighted) (free func()) {
	if !slots.TryAcquire(1) {
		s.warnings.full.Do(func() { s.Log.Warn("new syslog senders must wait, as a port has syslog.max_connections") })
		if slots.Acquire(s.ports.stopping, 1) != nil {
			return func() {}
		}
	}
	return func() { slots.Release(1) }
}

// takeDescriptor waits even in a stop, when the connections that end make room. Syslog has no way to refuse a sender.
func (s *Server) takeDescriptor(share *ration.Share) (release func()) {
	for ; ; time.Sleep(failurePause) {
		release, err := share.Take()
		if err == nil {
			return release
		}
		s.warnings.full.Do(func() { s.Log.Warn("new syslog senders must wait", "cause", err) })
	}
}

// ended reports whether a port's error comes from the stop, and otherwise pauses.
func (s *Server) ended(err error) bool {
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, net.ErrClosed) {
		return true
	}
	s.warnings.port.Do(func() { s.Log.Warn("a syslog port has failed, and is tried again", "cause", err) })
	time.Sleep(failurePause)
	return false
}

// lingeringConn is a connection that a stage watches.
type lingeringConn struct {
	net.Conn
	beforeWait func()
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
	beforeWait, release := s.connections.watch(raw.SetReadDeadline)
	defer release()
	var conn net.Conn = lingeringConn{raw, beforeWait}
	if secure != nil {
		session := tls.Server(conn, secure)
		if err := handshake(session); err != nil {
			s.metrics.badHandshake.Inc()
			s.Log.Debug("a syslog sender's TLS handshake failed", "peer", peer, "cause", err)
			return
		}
		conn = session
	}
	var err error
	if r := bufio.NewReader(conn); opensRELP(r) {
		err = s.serveRELP(conn, r, peer.String())
	} else {
		// A sender that looks before it writes, as rsyslog does, then keeps the rest for the next server.
		defer context.AfterFunc(s.connections.stopping, func() { _ = raw.CloseWrite() })()
		err = s.readPlain(r, peer.String(), received)
	}
	if err == errForeign || err == errRELPFrame {
		s.metrics.badProtocol.Inc()
		s.warnings.foreign.Do(func() { s.Log.Warn("a connection to a syslog port is refused", "peer", peer, "cause", err) })
	} else if err != nil {
		s.Log.Debug("a syslog connection has ended", "peer", peer, "cause", err)
	}
}

func handshake(session *tls.Conn) error {
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	defer cancel()
	return session.HandshakeContext(ctx)
}
