// Package metrics serves a daemon's Prometheus metrics and health probes. It
// keeps no numbers of its own: each scrape asks the roles for theirs.
//
// This package is implementation and may change.
package metrics

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/health"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/rdma"
)

// Options say where the numbers come from. Any of the functions may be nil. They
// are called from many goroutines, and must return when their context ends.
type Options struct {
	// Roles returns the keepers, graphers and players of this process.
	Roles func(context.Context) []Role
	// Members returns the cluster as this process's visor sees it.
	Members func(context.Context) ([]*wire.Member, error)
	// Problems returns what is wrong with the cluster, as this process's visor finds it.
	Problems func(context.Context) []health.Problem
	// Stores returns what this process's visor knows of the stores.
	Stores func(context.Context) (Stores, error)
	// Store returns the account of this process's store, or nil if that does not answer.
	Store func(context.Context) *wire.Status
	// Ready returns nil while the process can do its work.
	Ready func(context.Context) error
	// Authorize returns nil if the token may read the metrics. Without it, anybody may.
	Authorize func(ctx context.Context, token string) error
	// RDMA returns the totals of the process's RDMA transport.
	RDMA func() rdma.Stats
	// Counters returns the counters of the host's RDMA devices. With RDMA set, the
	// default is [rdma.Counters].
	Counters func() ([]rdma.Counter, error)
	// Collectors are of what runs beside the roles, such as the gateway.
	Collectors []prometheus.Collector
}

// Role is one role of a process.
type Role struct {
	Kind wire.Role
	// Name tells it from the process's other roles of that kind.
	Name string
	// Status is nil if the role did not answer.
	Status *wire.Status
}

// askTimeout bounds each question to a role. A scrape has up to three, and must
// end within Prometheus's ten seconds to be able to say which went unanswered.
const askTimeout = 3 * time.Second

// examineTimeout leaves time to wait out a member that does not answer. That goes on beside the other questions.
const examineTimeout = 9 * time.Second

// Handler serves /metrics, /healthz and /readyz. The two probes need no token,
// and so give no reason for their answer.
func Handler(o Options) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", o.guard(promhttp.HandlerFor(o.gatherer(), promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})))
	mux.Handle("GET /healthz", probe(nil))
	mux.Handle("GET /readyz", probe(o.Ready))
	return mux
}

func (o Options) gatherer() prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector(o.collect))
	registry.MustRegister(o.Collectors...)
	if o.Problems != nil {
		registry.MustRegister(collector(o.collectProblems))
	}
	if o.Members == nil {
		return registry
	}
	return prometheus.Gatherers{registry, prometheus.GathererFunc(gatherEtcd)}
}

func (o Options) collectProblems(out samples) {
	ctx, cancel := context.WithTimeout(context.Background(), examineTimeout)
	defer cancel()
	out.addProblems(o.Problems(ctx))
}

func (o Options) collect(out samples) {
	if o.Roles != nil {
		ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
		defer cancel()
		out.addRoles(o.Roles(ctx))
	}
	if o.Members != nil {
		ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
		defer cancel()
		out.addMembers(o.Members(ctx))
		if o.Stores != nil {
			out.addStores(o.Stores(ctx))
		}
	}
	if o.Store != nil {
		ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
		defer cancel()
		out.addStore(o.Store(ctx))
	}
	if o.RDMA != nil {
		out.addTransport(o.RDMA())
		if o.Counters == nil {
			o.Counters = rdma.Counters
		}
	}
	if o.Counters != nil {
		out.addDevices(o.Counters())
	}
}

func probe(check func(context.Context) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), askTimeout)
		defer cancel()
		if check != nil && check(ctx) != nil {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok") // A prober that has left needs no answer.
	}
}

func (o Options) guard(next http.Handler) http.Handler {
	if o.Authorize == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		token = strings.TrimSpace(token)
		if !strings.EqualFold(scheme, "Bearer") || token == "" {
			refuse(w, "send a token that may read every chronicle, as Authorization: Bearer TOKEN")
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), askTimeout)
		defer cancel()
		switch err := o.Authorize(ctx, token); {
		case err == nil:
			next.ServeHTTP(w, r)
		case errs.Transient(err) || ctx.Err() != nil:
			http.Error(w, "the token cannot be checked now; try again", http.StatusServiceUnavailable)
		default:
			refuse(w, err.Error())
		}
	})
}

func refuse(w http.ResponseWriter, reason string) {
	w.Header().Set("WWW-Authenticate", `Bearer realm="tidemark"`)
	http.Error(w, reason, http.StatusUnauthorized)
}
