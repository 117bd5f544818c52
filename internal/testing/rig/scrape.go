package rig

import (
	"context"
	"fmt"
	"net/http"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Metric returns the sum of the samples that the daemon now has of a counter or gauge.
func (d *Daemon) Metric(ctx context.Context, name string) (sum float64, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+d.IP()+":"+httpPort+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+d.cluster.token)
	transport := &http.Transport{TLSClientConfig: d.cluster.tls.Client, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, fmt.Errorf("cannot scrape %s: %w", d.Name, err)
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil || families[name] == nil {
		return 0, fmt.Errorf("%s answers %s, without %s: %v", d.Name, response.Status, name, err)
	}
	for _, sample := range families[name].Metric {
		sum += sample.GetCounter().GetValue() + sample.GetGauge().GetValue()
	}
	return sum, nil
}

// Busiest returns the first daemon of a role that has the most of a metric, which must be some.
func (c *Cluster) Busiest(ctx context.Context, role, metric string) (busiest *Daemon, _ error) {
	most := 0.0
	for _, d := range c.Role(role) {
		value, err := d.Metric(ctx, metric)
		if err != nil {
			return nil, err
		}
		if value > most {
			busiest, most = d, value
		}
	}
	if busiest == nil {
		return nil, fmt.Errorf("%s is 0 on every %s", metric, role)
	}
	return busiest, nil
}
