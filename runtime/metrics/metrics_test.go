package metrics

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/health"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/rdma"
	"github.com/tidemark-log/tidemark/runtime/catalog"
)

func get(o Options, path, authorization string) (status int, body string) {
	request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", authorization)
	Handler(o).ServeHTTP(response, request)
	return response.Code, response.Body.String()
}

// scrape also holds the metrics to Prometheus's conventions.
func scrape(t *testing.T, o Options) string {
	t.Helper()
	status, body := get(o, "/metrics", "")
	problems, err := promlint.New(strings.NewReader(body)).Lint()
	if status != http.StatusOK || err != nil {
		t.Fatalf("status %d, %v:\n%s", status, err, body)
	}
	for _, p := range problems {
		if strings.HasPrefix(p.Metric, "tidemark_") {
			t.Errorf("%s: %s", p.Metric, p.Text)
		}
	}
	return body
}

func wantLines(t *testing.T, body string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(body, "\n"+line+"\n") {
			t.Errorf("the metrics lack %s", line)
		}
	}
}

func withRoles(roles ...Role) Options {
	return Options{Roles: func(context.Context) []Role { return roles }}
}

func withMembers(err error, members ...*wire.Member) Options {
	return Options{Members: func(context.Context) ([]*wire.Member, error) { return members, err }}
}

func TestEveryNumberInAStatusIsExported(t *testing.T) {
	fields := (&wire.Status{}).ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		field, status := fields.Get(i), &wire.Status{}
		switch {
		case field.Kind() == protoreflect.Int64Kind:
			status.ProtoReflect().Set(field, protoreflect.ValueOfInt64(4321e9)) // nanoseconds
		case field.Kind() == protoreflect.Uint64Kind && field.Name() != "keeper":
			status.ProtoReflect().Set(field, protoreflect.ValueOfUint64(4321))
		default:
			continue
		}
		o := withRoles(Role{wire.Role_KEEPER, "k", status}, Role{wire.Role_GRAPHER, "g", status}, Role{wire.Role_PLAYER, "p", status})
		o.Store = func(context.Context) *wire.Status { return status }
		if !regexp.MustCompile(`(?m)^tidemark_.* 4321$`).MatchString(scrape(t, o)) {
			t.Errorf("no metric has %s", field.Name())
		}
	}
}

func TestEachProblemIsExportedOnceWithItsText(t *testing.T) {
	failing := health.Problem{Kind: health.Member, Text: "keeper a: its WAL has gone back"}
	body := scrape(t, Options{Problems: func(context.Context) []health.Problem { return []health.Problem{failing, failing} }})
	wantLines(t, body,
		`tidemark_cluster_problem{kind="member",text="keeper a: its WAL has gone back"} 1`,
		`tidemark_cluster_problems{kind="member"} 1`,
		`tidemark_cluster_problems{kind="disk"} 0`,
	)
}

func TestRoles(t *testing.T) {
	body := scrape(t, withRoles(
		Role{wire.Role_KEEPER, "keeper1", &wire.Status{Keeper: 0xabc, WalBytes: 5, WalCapBytes: 9, WatermarkLagNs: 1500e6, Problem: "full"}},
		Role{wire.Role_KEEPER, "keeper2", nil},
		Role{wire.Role_PLAYER, "a\"\n\xff", &wire.Status{DegradedReplays: 2, PartialReplays: 3}},
	))
	wantLines(t, body,
		`tidemark_keeper_info{id="abc",name="keeper1"} 1`,
		`tidemark_keeper_wal_bytes{name="keeper1"} 5`,
		`tidemark_keeper_wal_cap_bytes{name="keeper1"} 9`,
		`tidemark_keeper_watermark_lag_seconds{name="keeper1"} 1.5`,
		`tidemark_role_failing{name="keeper1",role="keeper"} 1`,
		`tidemark_role_up{name="keeper2",role="keeper"} 0`,
		`tidemark_player_replays_total{name="a\"\n�",state="partial"} 3`,
		`# TYPE go_goroutines gauge`, `# TYPE process_resident_memory_bytes gauge`,
	)
	if strings.Count(body, "keeper2") != 1 {
		t.Error("a role that did not answer has numbers")
	}
}

func TestMembers(t *testing.T) {
	keeper := func(id uint64, membership *wire.Membership) *wire.Member {
		return &wire.Member{Role: wire.Role_KEEPER, Id: id, Group: 1, Address: "k", Membership: membership}
	}
	lost := keeper(10, &wire.Membership{Stage: wire.Membership_FORGOTTEN, Loss: 1, Copies: 2})
	other := keeper(11, &wire.Membership{Copies: 2})
	o := withMembers(nil, lost, other, &wire.Member{Role: wire.Role_GRAPHER, Id: 11, Group: 2, Address: "g", Silent: true})
	body := scrape(t, o)
	wantLines(t, body, "tidemark_catalog_up 1",
		`tidemark_member_up{address="k",group="1",id="b",role="keeper"} 1`,
		`tidemark_member_up{address="g",group="2",id="b",role="grapher"} 0`,
		`tidemark_cluster_keepers{stage="forgotten"} 1`, `tidemark_cluster_keepers{stage="draining"} 0`,
		"tidemark_cluster_unsettled_keepers 1", "tidemark_cluster_unaccepted_loss 0",
	)
	if strings.Contains(body, `id="a"`) {
		t.Error("a forgotten keeper is still watched")
	}
	other.Membership.Handover, lost.Membership.Copies = &wire.Handover{Losses: 1}, 1
	wantLines(t, scrape(t, o), "tidemark_cluster_unsettled_keepers 0", "tidemark_cluster_unaccepted_loss 1")
	lost.Membership.LossAccepted = true
	wantLines(t, scrape(t, o), "tidemark_cluster_unaccepted_loss 0")

	body = scrape(t, withMembers(errors.New("no quorum")))
	wantLines(t, body, "tidemark_catalog_up 0")
	if strings.Contains(body, "tidemark_cluster") {
		t.Error("a visor without a catalog counts keepers")
	}
}

func TestEtcdIsReportedOnlyOnceItRuns(t *testing.T) {
	if !etcdHasRun && strings.Contains(scrape(t, withMembers(nil)), "etcd_") {
		t.Error("there are metrics of an etcd that has not started")
	}
	etcdHasRun = true
	c, err := catalog.Embed(t.TempDir(), 0, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	body := scrape(t, withMembers(nil))
	for _, name := range etcdMetrics {
		if !strings.Contains(body, "# TYPE "+name+" ") {
			t.Errorf("etcd has no %s", name)
		}
	}
}

// etcdHasRun lets the test be repeated, although etcd's metrics are global.
var etcdHasRun bool

func TestAccess(t *testing.T) {
	o := Options{
		Ready: func(context.Context) error { return errors.New("a secret") },
		Authorize: func(_ context.Context, token string) error {
			return map[string]error{"weak": errs.New(errs.NotAuthorized, "no right"), "new": errs.New(errs.Busy, "no word")}[token]
		},
	}
	for _, c := range []struct {
		path, authorization string
		status              int
		says                string
	}{
		{"/metrics", "Bearer good", http.StatusOK, "go_goroutines"},
		{"/metrics", "bearer  good", http.StatusOK, "go_goroutines"},
		{"/metrics", "", http.StatusUnauthorized, "send a token"},
		{"/metrics", "Bearer ", http.StatusUnauthorized, "send a token"},
		{"/metrics", "Basic good", http.StatusUnauthorized, "send a token"},
		{"/metrics", "Bearer weak", http.StatusUnauthorized, "no right"},
		{"/metrics", "Bearer new", http.StatusServiceUnavailable, "try again"},
		{"/healthz", "", http.StatusOK, "ok"},
		{"/readyz", "", http.StatusServiceUnavailable, "not ready"},
		{"/debug/pprof/", "Bearer good", http.StatusNotFound, ""},
	} {
		if status, body := get(o, c.path, c.authorization); status != c.status || !strings.Contains(body, c.says) || strings.Contains(body, "secret") {
			t.Errorf("%s with %q: got %d %.80q, want %d %q", c.path, c.authorization, status, body, c.status, c.says)
		}
	}
	o.Ready = func(context.Context) error { return nil }
	if status, _ := get(o, "/readyz", ""); status != http.StatusOK {
		t.Errorf("a process that is ready answers %d", status)
	}
}

func TestRDMA(t *testing.T) {
	if strings.Contains(scrape(t, Options{}), "tidemark_rdma") {
		t.Error("a process without RDMA has metrics of it")
	}
	wantLines(t, scrape(t, Options{
		RDMA: func() rdma.Stats { return rdma.Stats{Registrations: 2, RegisteredBytes: 4096, PulledBytes: 70} },
		Counters: func() ([]rdma.Counter, error) {
			return []rdma.Counter{{Device: "rxe0", Port: 1, Name: "sent_pkts", Value: 7}}, errors.New("another port cannot be read")
		},
	}),
		"tidemark_rdma_registrations 2", "tidemark_rdma_registered_bytes 4096", "tidemark_rdma_pulled_bytes_total 70",
		`tidemark_rdma_port_events_total{counter="sent_pkts",device="rxe0",port="1"} 7`, "tidemark_rdma_counters_up 0",
	)
}

func TestOnlyThePlannersVisorReportsRepair(t *testing.T) {
	stores, o := Stores{Known: 1}, withMembers(nil)
	o.Stores = func(context.Context) (Stores, error) { return stores, nil }
	body := scrape(t, o)
	wantLines(t, body, "tidemark_planner_up 0")
	if strings.Contains(body, "tidemark_repair_") {
		t.Errorf("a visor without the planner reports repair:\n%s", body)
	}
	entry := &wire.StoreEntry{Id: 10, Address: "s", Disks: []*wire.StoreDisk{{Used: 1}, {Used: 2}}}
	stores.Survey = &wire.Survey{Endangered: 4, Queues: []uint64{0, 5}, Pause: "delayed", Stores: []*wire.Survey_Store{{Entry: entry, Connected: true}}}
	wantLines(t, scrape(t, o), "tidemark_planner_up 1", "tidemark_repair_paused 1", `tidemark_repair_objects_at_risk{state="endangered"} 4`,
		`tidemark_repair_queue_length{queue="2"} 5`, `tidemark_planner_store_used_bytes{address="s",id="a"} 3`)
}
