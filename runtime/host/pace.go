package host

import (
	"net"
	"time"
)

// A connection may be idle for ever. But once a frame is under way, each
// stepBytes of it must move within stallTimeout, so that neither silence nor a
// trickle keeps memory in use.
const (
	stepBytes    = 256 << 10
	stallTimeout = 10 * time.Second
)

// pacedReader sets a deadline only when it has to read in mid-frame, so short frames cost none.
type pacedReader struct {
	conn      net.Conn
	insisting bool
	owed      int // The peer earns a new deadline after so many more bytes.
	armed     bool
}

func (r *pacedReader) insist() { r.insisting, r.owed = true, 0 }
func (r *pacedReader) relax()  { r.insisting = false }

func (r *pacedReader) Read(p []byte) (int, error) {
	// If a deadline cannot be set, the read fails too.
	switch {
	case r.insisting && r.owed <= 0:
		_ = r.conn.SetReadDeadline(time.Now().Add(stallTimeout))
		r.owed, r.armed = stepBytes, true
	case !r.insisting && r.armed:
		_ = r.conn.SetReadDeadline(time.Time{})
		r.armed = false
	}
	n, err := r.conn.Read(p)
	r.owed -= n
	return n, err
}

// deadPeerTimeout is how long the connections of a peer that has lost power last.
const deadPeerTimeout = 30 * time.Second

// watchPeer has the kernel notice a dead peer, as far as it can: by probes while
// the connection is idle, and otherwise by data that is not acknowledged. The
// second way would also take a server that pushes back for dead, so a dialler
// relies on the timeouts of its calls.
func watchPeer(tcp *net.TCPConn, inbound bool) {
	const probes = 3
	_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{
		Enable: true, Idle: deadPeerTimeout / 2, Interval: deadPeerTimeout / 2 / probes, Count: probes,
	})
	if inbound {
		limitUnacknowledged(tcp, deadPeerTimeout)
	}
}
