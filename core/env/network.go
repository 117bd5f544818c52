package env

import (
	"errors"
	"strings"
	"time"
)

// MaxFrameBytes bounds the head and body of a frame together. It leaves room
// for one event of the largest size beside a full page.
const MaxFrameBytes = 32 << 20

// Errors that no retry will cure. Dial returns them wrapped.
var (
	ErrDenied   = errors.New("the access token was refused")
	ErrProtocol = errors.New("the peer does not speak this protocol version")
)

// Addr names a listening role as "host:port/endpoint". One port may serve
// several endpoints. An empty host:port means the same process.
type Addr string

// Split returns the two halves of the address.
func (a Addr) Split() (hostPort, endpoint string) {
	hostPort, endpoint, _ = strings.Cut(string(a), "/")
	return hostPort, endpoint
}

// From returns a, which was learnt from the role at origin, as the learner
// must dial it: a role in origin's process is reached through origin's port.
func (a Addr) From(origin Addr) Addr {
	if !strings.HasPrefix(string(a), "/") {
		return a
	}
	hostPort, _ := origin.Split()
	return Addr(hostPort) + a
}

// Frame is one message. Its bytes belong to nobody once it is sent: sender
// and receiver may both keep them, and neither may change them.
type Frame struct {
	Head, Body []byte
}

// Network connects roles. A frame arrives whole or not at all. The core must
// not count on more: the simulator loses, repeats and reorders frames.
type Network interface {
	// Listen opens an endpoint of this process. It does not block.
	Listen(endpoint string) (Listener, error)
	// Dial blocks until it has a connection or the timeout has passed.
	Dial(addr Addr, timeout time.Duration) (Conn, error)

	// Expose lets other roles pull buf, which must not change until it is
	// revoked. It may block.
	Expose(buf []byte) (Region, error)
	// Revoke ends an exposure. A pull under way may then fail or return wrong
	// bytes, so what is pulled carries checksums. It does not block.
	Revoke(r Region)
	// Pull blocks while it fills dst, which is as long as the exposed buffer.
	Pull(r Region, dst []byte, timeout time.Duration) error
}

// Region names an exposed buffer to other roles. Only the Network reads it.
type Region []byte

// Listener accepts the connections to one endpoint while its process lives.
type Listener interface {
	// Accept blocks until a peer has connected.
	Accept() Conn
	// Addr is where other roles reach the endpoint.
	Addr() Addr
}

// Conn carries frames both ways. One task at a time may send, and one receive.
type Conn interface {
	// Send blocks while the peer is slow to read.
	Send(frames ...Frame) error
	// Offer is Send for a frame that can leave without anybody waiting for it. It
	// reports whether it took the frame, and may decline any. It does not block.
	Offer(frame Frame) bool
	// Recv blocks until a frame has come or the connection has ended.
	Recv() (Frame, error)
	// Close ends the connection and fails calls that are blocked on it. It
	// does not block, and may be repeated.
	Close()
	// Bearer returns the number of the access token that an accepted peer has
	// proved to have. It is 0 for the cluster's own token, which has every right.
	Bearer() uint64
}
