package host

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/tidemark-log/tidemark/core/env"
)

// A stream opens with the dialler's preface and the listener's answer:
//
//	preface: magic, version (2 bytes), the token's SHA-256, length (1 byte), endpoint
//	answer:  magic, version (2 bytes), verdict (1 byte)
//
// Every version must keep the first two fields. The magic ends a line, so that
// an HTTP server dialled by mistake objects at once rather than wait for more.
const (
	magic            = "TIDEMARK\r\n"
	protocolVersion  = 1
	maxEndpointBytes = math.MaxUint8
)

// digest stands for a token. Having one length, it is compared in constant time.
type digest = [sha256.Size]byte

type preface struct {
	token    digest
	endpoint string
}

type verdict byte

const (
	accepted verdict = iota
	denied
	otherProtocol
	notListening
)

func checkEndpoint(endpoint string) error {
	if len(endpoint) > maxEndpointBytes {
		return fmt.Errorf("an endpoint's name has at most %d bytes, not %d", maxEndpointBytes, len(endpoint))
	}
	return nil
}

func greeting() []byte { return binary.BigEndian.AppendUint16([]byte(magic), protocolVersion) }

func readGreeting(r io.Reader) error {
	var got [len(magic) + 2]byte
	n, err := io.ReadFull(r, got[:])
	if n = min(n, len(magic)); string(got[:n]) != magic[:n] {
		return fmt.Errorf("%w: it is not Tidemark, and began with %q", env.ErrProtocol, got[:n])
	}
	if err != nil {
		return err
	}
	if version := binary.BigEndian.Uint16(got[len(magic):]); version != protocolVersion {
		return fmt.Errorf("%w: it speaks version %d, and this release %d", env.ErrProtocol, version, protocolVersion)
	}
	return nil
}

func (p preface) encode() []byte {
	b := append(greeting(), p.token[:]...)
	b = append(b, byte(len(p.endpoint)))
	return append(b, p.endpoint...)
}

// readPreface reads no byte past the preface.
func readPreface(r io.Reader) (preface, error) {
	if err := readGreeting(r); err != nil {
		return preface{}, err
	}
	var fixed [sha256.Size + 1]byte
	if _, err := io.ReadFull(r, fixed[:]); err != nil {
		return preface{}, err
	}
	endpoint := make([]byte, fixed[sha256.Size])
	if _, err := io.ReadFull(r, endpoint); err != nil {
		return preface{}, err
	}
	return preface{token: digest(fixed[:]), endpoint: string(endpoint)}, nil
}

func (v verdict) encode() []byte { return append(greeting(), byte(v)) }

// readAnswer returns nil if the peer has accepted a preface for the endpoint.
func readAnswer(r io.Reader, endpoint string) error {
	var v [1]byte
	err := readGreeting(r)
	if err == nil {
		_, err = io.ReadFull(r, v[:])
	}
	if err != nil {
		return err
	}
	switch verdict(v[0]) {
	case accepted:
		return nil
	case denied:
		return env.ErrDenied
	case notListening:
		return noEndpoint(endpoint)
	default:
		return env.ErrProtocol
	}
}
