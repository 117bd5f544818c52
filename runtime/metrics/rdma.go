package metrics

import (
	"strconv"

	"github.com/tidemark-log/tidemark/rdma"
)

func (out samples) addTransport(s rdma.Stats) {
	out.gauge("rdma_registrations", float64(s.Registrations), "Memory regions that are registered with the device, in use or pooled.")
	out.gauge("rdma_registered_bytes", float64(s.RegisteredBytes), "Size of the registered regions, which counts as locked memory.")
	out.gauge("rdma_exposed_buffers", float64(s.Exposed), "Buffers that peers may pull now.")
	out.gauge("rdma_connections", float64(s.Connections), "Queue pairs, in both directions.")
	out.counter("rdma_pulls_total", float64(s.Pulls), "Pulls that have succeeded.")
	out.counter("rdma_pulled_bytes_total", float64(s.PulledBytes), "Size of the pulls that have succeeded.")
	out.counter("rdma_failed_pulls_total", float64(s.FailedPulls), "Pulls that have failed.")
	out.counter("rdma_refused_peers_total", float64(s.RefusedPeers), "Peers that were refused for want of a handle's secret.")
}

func (out samples) addDevices(counters []rdma.Counter, err error) {
	out.gauge("rdma_counters_up", oneIf(err == nil), "Whether the counters of all RDMA ports could be read.")
	for _, c := range counters {
		// Drivers choose their counters' names, so a name is a label here.
		port := out.with("device", c.Device).with("port", strconv.Itoa(c.Port)).with("counter", c.Name)
		port.counter("rdma_port_events_total", float64(c.Value), "A counter of an RDMA port, for the whole host, in the driver's unit.")
	}
}
