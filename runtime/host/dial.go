package host

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/tidemark-log/tidemark/core/env"
)

func dialTCP(ctx context.Context, hostPort string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", hostPort)
}

func (n *Network) dial(ctx context.Context, addr env.Addr) (link, error) {
	hostPort, endpoint := addr.Split()
	if err := checkEndpoint(endpoint); err != nil {
		return nil, err
	}
	if hostPort == "" || hostPort == n.options.Advertise {
		near, far := newPipe()
		return near, n.offer(endpoint, far)
	}
	return n.dialStream(ctx, hostPort, endpoint)
}

// dialStream returns a stream that another Network has admitted.
func (n *Network) dialStream(ctx context.Context, hostPort, endpoint string) (*stream, error) {
	if n.life.Err() != nil {
		return nil, errNetworkClosed
	}
	socket, err := n.options.Dial(ctx, hostPort)
	if err != nil {
		return nil, err
	}
	s := n.newStream(socket, false)
	inTime := context.AfterFunc(ctx, s.interrupt)
	err = n.secureDialled(s, hostPort)
	if err == nil {
		err = n.introduce(s, endpoint)
	}
	switch {
	case !inTime():
		err = fmt.Errorf("connected, but got no answer: %w", ctx.Err())
	case errors.Is(err, io.EOF):
		err = fmt.Errorf("connected, but the peer hung up: %w", err)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// introduce is the dialler's half of the handshake.
func (n *Network) introduce(s *stream, endpoint string) error {
	if _, err := s.conn.Write(preface(endpoint)); err != nil {
		return err
	}
	asked, err := readChallenge(s.conn)
	if err != nil {
		return err
	}
	if asked.Place != placeOf(s.socket.RemoteAddr(), s.socket.LocalAddr()) && !n.takesOnTrust(s) {
		return fmt.Errorf("%w: it relays to a server elsewhere", ErrUnproved)
	}
	own := n.credential.prove(asked, freshNonce(), endpoint, s.session)
	if err := binary.Write(s.conn, binary.BigEndian, own); err != nil {
		return err
	}
	if err := readVerdict(s.conn, endpoint); err != nil {
		return err
	}
	var signature digest
	if _, err := io.ReadFull(s.conn, signature[:]); err != nil {
		return err
	}
	if !same(signature, n.credential.countersign(own)) && !n.takesOnTrust(s) {
		return fmt.Errorf("%w: it admits anybody, and does not know the token", ErrUnproved)
	}
	return nil
}

// takesOnTrust reports whether the listener need not prove itself with the token: a
// certificate or the kernel vouches for it, or the dialler has asked for no proof.
func (n *Network) takesOnTrust(s *stream) bool {
	near, nearIsTCP := s.socket.LocalAddr().(*net.TCPAddr)
	far, farIsTCP := s.socket.RemoteAddr().(*net.TCPAddr)
	return s.session != nil || n.options.Insecure || n.options.Token == "" || !nearIsTCP || !farIsTCP || n.ownListener(near, far)
}
