package host

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

const (
	// admissionTimeout is how long a peer may keep a connection without being admitted.
	admissionTimeout = 5 * time.Second
	// maxStrangerBytes bounds what is read in a TLS handshake, or dropped after a refusal.
	maxStrangerBytes = 16 << 10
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
			s := n.newStream(socket, true)
			leave := n.lobby.Enter(s.interrupt)
			n.serving.Go(func() { n.admit(s, leave) })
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
func (n *Network) admit(s *stream, leaveLobby func()) {
	endpoint, err := n.screen(s)
	leaveLobby()
	switch {
	case err != nil:
	case endpoint == regionsEndpoint:
		err = n.lend(s)
	default:
		err = n.offer(endpoint, s)
	}
	if err != nil {
		// The peer has been told why, and strangers must not be able to fill the log.
		n.options.Log.Debug("closed a connection", "peer", s.socket.RemoteAddr().String(), "cause", err)
		s.close()
	}
}

// screen is the listener's half of the handshake. It returns the endpoint if it accepted.
func (n *Network) screen(s *stream) (endpoint string, err error) {
	if err := s.socket.SetDeadline(time.Now().Add(admissionTimeout)); err != nil {
		return "", err
	}
	if err := n.secureAccepted(s); err != nil {
		return "", err
	}
	endpoint, err = readPreface(s.conn)
	if errors.Is(err, env.ErrProtocol) {
		return "", refuse(s.conn, append(greeting(), byte(otherProtocol)), err)
	} else if err != nil {
		return "", err
	}
	genuine, signature, err := n.challenge(s, endpoint)
	if err != nil {
		return "", err
	}
	if v := n.judge(s, endpoint, genuine); v != accepted {
		return "", refuse(s.conn, []byte{byte(v)}, v.err(endpoint))
	}
	if _, err := s.conn.Write(append([]byte{byte(accepted)}, signature[:]...)); err != nil {
		return "", err
	}
	return endpoint, s.socket.SetDeadline(time.Time{})
}

// challenge reports whether the peer has a token of ours, and notes whose. The signature
// is for such a peer alone, since a stranger could try guesses at the token on it.
func (n *Network) challenge(s *stream, endpoint string) (genuine bool, signature digest, err error) {
	asked := challenge{freshNonce(), placeOf(s.socket.LocalAddr(), s.socket.RemoteAddr())}
	if _, err := s.conn.Write(asked.message()); err != nil {
		return false, signature, err
	}
	var got proof
	if err := binary.Read(s.conn, binary.BigEndian, &got); err != nil {
		return false, signature, err
	}
	if n.options.Insecure {
		return true, signature, nil
	}
	bearer := derive(n.options.Token, got.Bearer)
	want := bearer.prove(asked, got.Nonce, endpoint, s.session)
	s.proved = got.Bearer
	return n.options.Token != "" && same(got.Signature, want.Signature), bearer.countersign(want), nil
}

func (n *Network) judge(s *stream, endpoint string, genuine bool) verdict {
	switch {
	case !genuine, endpoint == regionsEndpoint && s.proved != 0:
		return denied
	case endpoint != regionsEndpoint && !n.listening(endpoint):
		return notListening
	case !n.shares.join(s):
		return crowded
	case !n.spareDescriptor(s):
		return outOfFiles
	default:
		return accepted
	}
}

// spareDescriptor counts a stream against the process's descriptors until it is closed, and reports whether it fits.
func (n *Network) spareDescriptor(s *stream) bool {
	if s.local() {
		return true
	}
	share := n.mintedPeers
	if s.proved == 0 {
		share = n.ownPeers
	}
	release, err := share.Take()
	if err != nil {
		n.shortage.Do(func() { n.options.Log.Warn("refusing connections", "cause", err) })
		return false
	}
	context.AfterFunc(s.life, release)
	return true
}

// refuse sends an answer and returns cause. It waits for the peer to hang up,
// since closing with bytes unread resets the connection and may lose the answer.
func refuse(conn net.Conn, answer []byte, cause error) error {
	if _, err := conn.Write(answer); err == nil {
		_, _ = io.CopyN(io.Discard, conn, maxStrangerBytes)
	}
	return cause
}
