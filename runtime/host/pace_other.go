//go:build !linux

package host

import (
	"net"
	"time"
)

// limitUnacknowledged leaves it to the system how long to retransmit.
func limitUnacknowledged(*net.TCPConn, time.Duration) {}
