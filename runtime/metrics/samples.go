package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// metric is a name, and what its samples have in common.
type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc("tidemark_"+name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc("tidemark_"+name, help, labels, nil), prometheus.CounterValue}
}

// samples collects the values of one scrape.
type samples chan<- prometheus.Metric

func (out samples) add(m metric, value float64, labels ...string) {
	for i, label := range labels {
		labels[i] = strings.ToValidUTF8(label, "\uFFFD")
	}
	out <- prometheus.MustNewConstMetric(m.desc, m.kind, value, labels...)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// collector describes nothing in advance, since which metrics there are depends
// on the roles that are running.
type collector func(samples)

func (collector) Describe(chan<- *prometheus.Desc)       {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }
