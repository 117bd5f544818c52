package deploy

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tidemark-log/tidemark/core/health"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/gateway"
	"github.com/tidemark-log/tidemark/gateway/syslog"
	"github.com/tidemark-log/tidemark/internal/ship"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
	"github.com/tidemark-log/tidemark/rdma"
	"github.com/tidemark-log/tidemark/runtime/catalog"
	"github.com/tidemark-log/tidemark/runtime/metrics"
)

const (
	alertsFile  = "prometheus/alerts.yml"
	casesFile   = "prometheus/alerts_test.yml"
	alertsPage  = "../docs/guides/monitoring.md"
	metricsPage = "../docs/reference/metrics.md"
)

func TestPromtoolAccepts(t *testing.T) {
	promtool := testtools.Program(t, "promtool")
	testtools.Run(t, promtool, "check", "rules", alertsFile)
	testtools.Run(t, promtool, "check", "config", "--syntax-only", "prometheus/prometheus.yml")
	testtools.Run(t, promtool, "test", "rules", casesFile)
}

// find returns the groups of each match, of which there must be some.
func find(t *testing.T, pattern, text string) [][]string {
	t.Helper()
	matches := regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
	if len(matches) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return matches
}

func TestEveryAlertHasACaseAndIsInTheManual(t *testing.T) {
	for _, alert := range find(t, `- alert: (\w+)`, read(t, alertsFile)) {
		for _, file := range []string{casesFile, alertsPage} {
			if !strings.Contains(read(t, file), alert[1]) {
				t.Errorf("%s lacks %s", file, alert[1])
			}
		}
	}
}

// exported returns a scrape of a process that has all that there is.
func exported(t *testing.T) string {
	etcd, err := catalog.Embed(t.TempDir(), 0, slog.New(slog.DiscardHandler))
	check(t, err)
	defer etcd.Close()
	var roles []metrics.Role
	var members []*wire.Member
	for _, kind := range []wire.Role{wire.Role_KEEPER, wire.Role_GRAPHER, wire.Role_PLAYER} {
		roles, members = append(roles, metrics.Role{Kind: kind, Status: &wire.Status{}}), append(members, &wire.Member{Role: kind})
	}
	front := gateway.New(gateway.Options{})
	defer front.Close()
	front.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/v1/status", nil))
	response := httptest.NewRecorder()
	metrics.Handler(metrics.Options{
		Roles:    func(context.Context) []metrics.Role { return roles },
		Members:  func(context.Context) ([]*wire.Member, error) { return members, nil },
		Problems: func(context.Context) []health.Problem { return []health.Problem{{Kind: health.File}} },
		Store:    func(context.Context) *wire.Status { return &wire.Status{} },
		Stores: func(context.Context) (metrics.Stores, error) {
			return metrics.Stores{Known: 1, Survey: &wire.Survey{Queues: []uint64{0}, Stores: []*wire.Survey_Store{{Connected: true}}}}, nil
		},
		Collectors: []prometheus.Collector{front.Metrics(), new(ship.Shipper).Metrics()},
		RDMA:       func() rdma.Stats { return rdma.Stats{} },
		Counters:   func() ([]rdma.Counter, error) { return []rdma.Counter{{}}, nil },
	}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return response.Body.String()
}

// exportedBySyslog returns a scrape of the syslog input, whose metrics have a page of their own.
func exportedBySyslog(t *testing.T) string {
	port, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	registry, response := prometheus.NewRegistry(), httptest.NewRecorder()
	input := syslog.Start(syslog.Options{Ports: syslog.Ports{UDP: port}, Log: slog.New(slog.DiscardHandler), Metrics: registry})
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	check(t, input.Stop(t.Context()))
	return response.Body.String()
}

func TestAlertsAndManualAgreeWithTheMetrics(t *testing.T) {
	scrape, ofSyslog, page := exported(t), exportedBySyslog(t), read(t, metricsPage)
	const name = `\b((?:tidemark|etcd)_\w+)`
	for _, used := range find(t, name+`(?:\{(\w+=)(?:~|("\w+")))?`, read(t, alertsFile)+read(t, alertsPage)+page) {
		label := used[2] + used[3]
		if used[2] == "job=" { // which Prometheus adds
			label = ""
		}
		if !regexp.MustCompile(`(?m)^` + used[1] + `(_count)?\b.*` + label).MatchString(scrape + ofSyslog) {
			t.Errorf("no daemon exports %s", used[0])
		}
	}
	for _, metric := range find(t, `# TYPE `+name, scrape) {
		if !strings.Contains(page, "`"+metric[1]+"`") {
			t.Errorf("%s lacks %s", metricsPage, metric[1])
		}
	}
	for _, metric := range find(t, `# TYPE tidemark_syslog_(\w+)`, ofSyslog) {
		if !strings.Contains(read(t, "../docs/guides/syslog.md"), "`"+metric[1]+"`") {
			t.Errorf("syslog.md lacks %s", metric[1])
		}
	}
}
