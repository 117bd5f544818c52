package syslog

import (
	"net"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// metrics has every series from the start, so that an alert sees a first increase.
type metrics struct {
	tcp, tls, udp, relp        prometheus.Counter
	stored                     prometheus.Counter
	connections                prometheus.Gauge
	unreadable, ahead, expired prometheus.Counter
	badAddress, badHandshake   prometheus.Counter
	badProtocol                prometheus.Counter
	split, cut, overflow       prometheus.Counter
	dropped                    prometheus.Counter
}

func newMetrics(r prometheus.Registerer, unsaved *atomic.Int64, udp *net.UDPConn) *metrics {
	const prefix = "tidemark_syslog_"
	with := promauto.With(r)
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: prefix + name, Help: help})
	}
	counters := func(name, label, help string) func(...string) prometheus.Counter {
		return with.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, []string{label}).WithLabelValues
	}
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + "waiting_events", Help: "Events that have been read and are not yet durable."},
		func() float64 { return float64(unsaved.Load()) })
	if udp != nil {
		with.NewCounterFunc(prometheus.CounterOpts{Name: prefix + "kernel_dropped_total", Help: "Datagrams that the socket's buffer had no room for."},
			func() float64 { return float64(kernelDrops(udp)) })
	}
	received := counters("received_total", "transport", "Events read from senders.")
	retimed := counters("arrival_time_total", "reason", "Events that were given the time of their arrival.")
	refused := counters("refused_total", "reason", "Connections and datagrams from those who may not send.")
	return &metrics{
		tcp: received("tcp"), tls: received("tls"), udp: received("udp"), relp: received("relp"),
		unreadable: retimed("unreadable"), ahead: retimed("ahead"), expired: retimed("expired"),
		badAddress: refused("address"), badHandshake: refused("handshake"), badProtocol: refused("protocol"),
		stored:      counter("stored_total", "Events that are durable."),
		dropped:     counter("dropped_total", "Datagrams that were read while the queue was full."),
		split:       counter("split_total", "Messages too long for one event."),
		cut:         counter("cut_total", "Octet-counted messages whose connection ended before they did."),
		overflow:    counter("overflow_total", "Events sent to the overflow story, as their own could not be made."),
		connections: with.NewGauge(prometheus.GaugeOpts{Name: prefix + "connections", Help: "Open TCP and TLS connections."}),
	}
}
