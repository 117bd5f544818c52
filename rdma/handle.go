//go:build rdma && cgo && linux

package rdma

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
)

const handleVersion = 1

// secret admits a peer to one Transport. Only its handles tell it.
type secret [16]byte

// peer is one Transport. A restarted process is another, even on the same port.
type peer struct {
	address netip.AddrPort
	secret  secret
}

// place is where a peer's device finds some registered memory.
type place struct {
	address uint64
	key     uint32
}

// handle is all that it takes to pull an exposed buffer.
type handle struct {
	peer   peer
	stamp  uint64
	size   int
	blocks []place
}

// handleHead is how an encoded handle begins. The places of the blocks follow.
type handleHead struct {
	Version     uint8
	IP          [16]byte
	Port        uint16
	Secret      secret
	Stamp, Size uint64
}

const placeBytes = 8 + 4

var errMalformed = errors.New("the RDMA handle is malformed")

func (h handle) encode() []byte {
	head := handleHead{handleVersion, h.peer.address.Addr().As16(), h.peer.address.Port(), h.peer.secret, h.stamp, uint64(h.size)}
	b, _ := binary.Append(nil, binary.BigEndian, head) // fails only for a type without a fixed size
	for _, p := range h.blocks {
		b = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(b, p.address), p.key)
	}
	return b
}

func decodeHandle(b []byte) (handle, error) {
	if len(b) > 0 && b[0] != handleVersion {
		return handle{}, fmt.Errorf("the RDMA handle has version %d, not %d: run the same release on both hosts", b[0], handleVersion)
	}
	var head handleHead
	n, err := binary.Decode(b, binary.BigEndian, &head)
	if err != nil || head.Stamp == 0 || head.Size > maxExposedBytes || len(b)-n != blocksFor(int(head.Size))*placeBytes {
		return handle{}, errMalformed
	}
	address := netip.AddrPortFrom(netip.AddrFrom16(head.IP).Unmap(), head.Port)
	h := handle{peer: peer{address, head.Secret}, stamp: head.Stamp, size: int(head.Size)}
	for b = b[n:]; len(b) > 0; b = b[placeBytes:] {
		h.blocks = append(h.blocks, place{binary.BigEndian.Uint64(b), binary.BigEndian.Uint32(b[8:])})
	}
	return h, nil
}
