package metrics

import (
	"maps"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// samples collects the values of one scrape, and gives each the same labels.
type samples struct {
	scrape chan<- prometheus.Metric
	labels prometheus.Labels
}

// with returns samples that have one more label.
func (out samples) with(label, value string) samples {
	labels := prometheus.Labels{label: strings.ToValidUTF8(value, "\uFFFD")}
	maps.Copy(labels, out.labels)
	return samples{out.scrape, labels}
}

func (out samples) gauge(name string, value float64, help string) {
	out.add(prometheus.GaugeValue, name, value, help)
}

func (out samples) counter(name string, value float64, help string) {
	out.add(prometheus.CounterValue, name, value, help)
}

func (out samples) add(kind prometheus.ValueType, name string, value float64, help string) {
	out.scrape <- prometheus.MustNewConstMetric(prometheus.NewDesc("tidemark_"+name, help, nil, out.labels), kind, value)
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
func (c collector) Collect(out chan<- prometheus.Metric) { c(samples{scrape: out}) }
