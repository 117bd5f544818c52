// Package rdma moves bulk bytes between processes with one-sided RDMA READs,
// and reads the counters of RDMA devices.
//
// The transport needs Linux, cgo and the build tag "rdma". It loads libibverbs
// and librdmacm when it is opened, so the same binary runs where they are not
// installed. In any other build Open fails, and Counters still works.
//
// This package is implementation and may change.
package rdma

import (
	"log/slog"
	"net/netip"
)

// Options configure a Transport.
type Options struct {
	// Address is where peers reach this process. It chooses the device.
	Address netip.Addr
	// Log hears of refused peers and of a device that fails. It may be nil.
	Log *slog.Logger
}

// Stats is what a Transport holds, and what it has done since it was opened.
type Stats struct {
	Registrations   int   // memory regions that the device knows, in use or pooled
	RegisteredBytes int64 // their size, all of which counts as locked memory
	Exposed         int   // buffers that have not been revoked
	Connections     int   // queue pairs, in both directions

	Pulls        uint64 // that succeeded
	PulledBytes  uint64 // by those
	FailedPulls  uint64
	RefusedPeers uint64 // that did not have the secret of a handle
}
