package gateway

import (
	"cmp"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tidemark-log/tidemark/core/budget"
)

// metrics have no label that a caller can choose.
type metrics struct {
	all                *prometheus.Registry
	requests           *prometheus.CounterVec
	seconds            *prometheus.HistogramVec
	underWay           prometheus.Gauge
	received, sent     prometheus.Counter
	appended, replayed prometheus.Counter
	aborted            prometheus.Counter
}

func newMetrics(cs *callers, m *memory) *metrics {
	all := prometheus.NewRegistry()
	with := promauto.With(prometheus.WrapRegistererWithPrefix("tidemark_gateway_", all))
	counter := func(name, help string) prometheus.CounterOpts { return prometheus.CounterOpts{Name: name, Help: help} }
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "clients", Help: "Tokens for which the gateway keeps a client."},
		func() float64 { return float64(len(cs.sinks())) })
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "idle_stories", Help: "Stories kept acquired between requests."},
		func() (sum float64) {
			for _, s := range cs.sinks() {
				sum += float64(s.Idle())
			}
			return sum
		})
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "memory_bytes", Help: "What requests use of the gateway's memory budget."},
		m.gauge((*budget.Budget).Used))
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "requests_waiting", Help: "Requests that wait for room in the memory budget."},
		m.gauge((*budget.Budget).Waiting))
	return &metrics{
		all:      all,
		requests: with.NewCounterVec(counter("requests_total", "Requests that have ended, by route and status."), []string{"route", "code"}),
		aborted:  with.NewCounter(counter("aborted_total", "Answers broken off by either side after their status was sent.")),
		seconds: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "request_seconds", Help: "How long requests took.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}, []string{"route"}),
		underWay: with.NewGauge(prometheus.GaugeOpts{Name: "requests_under_way", Help: "Requests being served, follows among them."}),
		received: with.NewCounter(counter("received_bytes_total", "Bytes in the bodies of requests that have ended.")),
		sent:     with.NewCounter(counter("sent_bytes_total", "Bytes in the bodies of answers that have ended.")),
		appended: with.NewCounter(counter("appended_events_total", "Events that POSTs to /events have made durable.")),
		replayed: with.NewCounter(counter("replayed_events_total", "Events sent in replays and follows.")),
	}
}

// observe counts a request, and returns the function to call at its end.
func (m *metrics) observe(pattern string, x *exchange) (end func()) {
	route, began := cmp.Or(pattern, "none"), time.Now()
	m.underWay.Inc()
	return func() {
		m.underWay.Dec()
		m.requests.WithLabelValues(route, strconv.Itoa(x.status)).Inc()
		m.seconds.WithLabelValues(route).Observe(time.Since(began).Seconds())
		m.received.Add(float64(x.body.received.Load()))
		m.sent.Add(float64(x.sent))
		if x.aborted {
			m.aborted.Inc()
		}
	}
}

// Metrics returns the gateway's numbers. What is mounted on it may register its own there.
func (g *Gateway) Metrics() *prometheus.Registry { return g.metrics.all }
