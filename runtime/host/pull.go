package host

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
)

// Regions cross the port on streams of their own, so that no call waits behind
// a chunk. The bytes go from the exposed buffer to the socket, and from the
// socket to the puller's buffer. A stream carries one pull at a time:
//
//	request: the region's id
//	reply:   its size (8 bytes) and its bytes, or noRegion alone
const (
	regionsEndpoint = "regions"
	noRegion        = math.MaxUint64
)

// lend answers pulls until the stream fails.
func (n *Network) lend(s *stream) error {
	for {
		var id regionID
		_, err := io.ReadFull(s.conn, id[:])
		if err != nil {
			return err
		}
		err = errRevoked
		if e := n.regions.find(id); e != nil {
			err = e.read(func() error { return e.sendTo(s) })
		}
		if errors.Is(err, errRevoked) {
			err = s.writeStep(&net.Buffers{binary.BigEndian.AppendUint64(nil, noRegion)})
		}
		if err != nil {
			return err
		}
	}
}

// sendTo gives up the stream if the region is revoked meanwhile, since nothing
// else frees the buffer from a write that waits for the peer.
func (e *exposure) sendTo(s *stream) error {
	defer context.AfterFunc(e.life, s.interrupt)()
	vector := net.Buffers{binary.BigEndian.AppendUint64(nil, uint64(len(e.buf)))}
	for step := range slices.Chunk(e.buf, stepBytes) {
		vector = append(vector, step)
		if err := s.writeStep(&vector); err != nil {
			return err
		}
	}
	return s.writeStep(&vector) // All that an empty buffer has is its size.
}

// pullThroughPort tries an idle stream first. That may have died unnoticed, so
// its failure only means that a new stream is needed.
func (n *Network) pullThroughPort(ctx context.Context, r region, dst []byte) error {
	if s := n.idle.take(r.hostPort); s != nil {
		if err := n.pullOn(ctx, s, r, dst); err == nil || errors.Is(err, errRevoked) || ctx.Err() != nil {
			return err
		}
	}
	s, err := n.dialStream(ctx, r.hostPort, regionsEndpoint)
	if err != nil {
		return err
	}
	return n.pullOn(ctx, s, r, dst)
}

// pullOn takes over the stream.
func (n *Network) pullOn(ctx context.Context, s *stream, r region, dst []byte) error {
	inTime := context.AfterFunc(ctx, s.interrupt)
	err := request(s.conn, r.id, dst)
	if inTime() && (err == nil || errors.Is(err, errRevoked)) {
		n.idle.put(r.hostPort, s)
		return err
	}
	s.close()
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("the region did not come in time: %w", ctx.Err())
	}
	return err
}

func request(conn net.Conn, id regionID, dst []byte) error {
	if _, err := conn.Write(id[:]); err != nil {
		return err
	}
	var size uint64
	switch err := binary.Read(conn, binary.BigEndian, &size); {
	case err != nil:
		return cutShort(err)
	case size == noRegion:
		return errRevoked
	case size != uint64(len(dst)):
		return wrongSize(size, dst)
	}
	_, err := io.ReadFull(conn, dst)
	return cutShort(err)
}
