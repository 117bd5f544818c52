package metrics

import (
	"strconv"

	"github.com/tidemark-log/tidemark/rdma"
)

var (
	rdmaRegistrations = gauge("rdma_registrations", "Memory regions that are registered with the device, in use or pooled.")
	rdmaRegistered    = gauge("rdma_registered_bytes", "Size of the registered regions, which counts as locked memory.")
	rdmaExposed       = gauge("rdma_exposed_buffers", "Buffers that peers may pull now.")
	rdmaConnections   = gauge("rdma_connections", "Queue pairs, in both directions.")
	rdmaPulls         = counter("rdma_pulls_total", "Pulls that have succeeded.")
	rdmaPulled        = counter("rdma_pulled_bytes_total", "Size of the pulls that have succeeded.")
	rdmaFailures      = counter("rdma_failed_pulls_total", "Pulls that have failed.")
	rdmaRefusals      = counter("rdma_refused_peers_total", "Peers that were refused for want of a handle's secret.")

	// Drivers choose their counters' names, so a name is a label here.
	rdmaPort    = counter("rdma_port_events_total", "A counter of an RDMA port, for the whole host, in the driver's unit.", "device", "port", "counter")
	rdmaPortsUp = gauge("rdma_counters_up", "Whether the counters of all RDMA ports could be read.")
)

func (out samples) addTransport(s rdma.Stats) {
	out.add(rdmaRegistrations, float64(s.Registrations))
	out.add(rdmaRegistered, float64(s.RegisteredBytes))
	out.add(rdmaExposed, float64(s.Exposed))
	out.add(rdmaConnections, float64(s.Connections))
	out.add(rdmaPulls, float64(s.Pulls))
	out.add(rdmaPulled, float64(s.PulledBytes))
	out.add(rdmaFailures, float64(s.FailedPulls))
	out.add(rdmaRefusals, float64(s.RefusedPeers))
}

func (out samples) addDevices(counters []rdma.Counter, err error) {
	out.add(rdmaPortsUp, oneIf(err == nil))
	for _, c := range counters {
		out.add(rdmaPort, float64(c.Value), c.Device, strconv.Itoa(c.Port), c.Name)
	}
}
