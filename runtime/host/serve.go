package host

import (
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"net"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

const (
	// admissionTimeout is how long a peer may hold a connection without being admitted.
	admissionTimeout = 5 * time.Second
	// maxRefusedBytes bounds what is read, and dropped, after a refusal.
	maxRefusedBytes = 4 << 10
)

// Serve accepts connections to every endpoint on port, in the background,
// until Close closes it.
func (n *Network) Serve(port net.Listener) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.life.Err() != nil {
		_ = port.Close()
		return
	}
	ctx, failed := context.WithCancel(n.life)
	n.serving.Go(func() {
		defer failed()
		n.accept(port)
	})
	n.serving.Go(func() {
		<-ctx.Done()
		_ = port.Close()
	})
}

func (n *Network) accept(port net.Listener) {
	var pause time.Duration
	for {
		socket, err := port.Accept()
		if err == nil {
			pause = 0
			n.serving.Go(func() { n.admit(socket) })
			continue
		}
		if n.life.Err() != nil || errors.Is(err, net.ErrClosed) {
			return
		}
		// Most likely the descriptors have run out, which passes.
		if pause == 0 {
			n.options.Log.Warn("cannot accept connections; trying again", "address", port.Addr().String(), "cause", err)
		}
		pause = min(2*pause+5*time.Millisecond, time.Second)
		select {
		case <-time.After(pause):
		case <-n.life.Done():
		}
	}
}

// admit passes a new connection to its endpoint, or closes it.
func (n *Network) admit(socket net.Conn) {
	s := n.newStream(socket)
	endpoint, err := n.screen(socket)
	if err == nil {
		err = n.offer(endpoint, s)
	}
	if err != nil {
		// The peer has been told why, and strangers must not be able to fill the log.
		n.options.Log.Debug("refused a connection", "peer", socket.RemoteAddr().String(), "cause", err)
		s.close()
	}
}

// screen answers a peer's preface, and returns the endpoint if it accepted.
func (n *Network) screen(socket net.Conn) (endpoint string, err error) {
	if err := socket.SetDeadline(time.Now().Add(admissionTimeout)); err != nil {
		return "", err
	}
	p, err := readPreface(socket)
	switch {
	case errors.Is(err, env.ErrProtocol):
		return "", refuse(socket, otherProtocol, err)
	case err != nil:
		return "", err
	case !n.admits(p.token):
		return "", refuse(socket, denied, env.ErrDenied)
	case !n.listening(p.endpoint):
		return "", refuse(socket, notListening, noEndpoint(p.endpoint))
	}
	if _, err := socket.Write(accepted.encode()); err != nil {
		return "", err
	}
	return p.endpoint, socket.SetDeadline(time.Time{})
}

func (n *Network) admits(token digest) bool {
	return n.options.Insecure || n.options.Token != "" && subtle.ConstantTimeCompare(token[:], n.token[:]) == 1
}

// refuse sends the verdict and returns cause. It waits for the peer to hang up,
// since closing with bytes unread resets the connection and may lose the verdict.
func refuse(socket net.Conn, v verdict, cause error) error {
	if _, err := socket.Write(v.encode()); err == nil {
		_, _ = io.CopyN(io.Discard, socket, maxRefusedBytes)
	}
	return cause
}
