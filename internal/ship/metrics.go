package ship

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark-log/tidemark/core/ship"
)

var metrics = []struct {
	name, help string
	kind       prometheus.ValueType
	value      func(ship.Status) float64
}{
	{"logs", "Logs that are followed, with the journal as one.", prometheus.GaugeValue, func(s ship.Status) float64 { return float64(s.Logs) }},
	{"failing_logs", "Logs whose last step failed.", prometheus.GaugeValue, func(s ship.Status) float64 { return float64(s.Failing) }},
	{"behind_bytes", "Bytes of files that are still to be sent.", prometheus.GaugeValue, func(s ship.Status) float64 { return float64(s.Behind) }},
	{"events_total", "Events that were stored.", prometheus.CounterValue, func(s ship.Status) float64 { return float64(s.Events) }},
	{"bytes_total", "Bytes that were sent and stored.", prometheus.CounterValue, func(s ship.Status) float64 { return float64(s.Bytes) }},
	{"undated_events_total", "Events whose time could not be read.", prometheus.CounterValue, func(s ship.Status) float64 { return float64(s.Undated) }},
	{"expired_events_total", "Events that were too old for their story.", prometheus.CounterValue, func(s ship.Status) float64 { return float64(s.Expired) }},
	{"losses_total", "Times that lines may have been gone before they were sent.", prometheus.CounterValue, func(s ship.Status) float64 { return float64(s.Losses) }},
}

// Metrics returns a collector, which gives zeros until Run has begun.
func (s *Shipper) Metrics() prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		status := s.currentStatus()
		for _, m := range metrics {
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc("tidemark_ship_"+m.name, m.help, nil, nil), m.kind, m.value(status))
		}
	})
}

func (s *Shipper) currentStatus() ship.Status {
	if status := s.status.Load(); status != nil {
		return (*status)()
	}
	return ship.Status{}
}

// Ready returns nil while the shipper has reached a server and no log is failing.
func (s *Shipper) Ready(context.Context) error {
	if s.status.Load() == nil || s.currentStatus().Failing > 0 {
		return errors.New("the shipper cannot send")
	}
	return nil
}
