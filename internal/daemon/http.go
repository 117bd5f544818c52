package daemon

import (
	"context"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/health"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/gateway"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/host"
	"github.com/tidemark-log/tidemark/runtime/metrics"
	"github.com/tidemark-log/tidemark/runtime/node"
)

var errStarting = errs.New(errs.Busy, "the daemon is starting")

// serveHTTP answers from before the node has started, which may wait for the
// visors, so that a supervisor can tell waiting from dead.
func (d *daemon) serveHTTP() (stop func()) {
	if d.ports.http == nil {
		return func() {}
	}
	return gateway.Serve(d.ports.http, gateway.PortOptions{
		Gateway: d.gateway, Monitor: metrics.Handler(d.metricsOptions()), TLS: d.access.tls.Server, Descriptors: d.descriptors, Log: d.Log,
	})
}

func (d *daemon) metricsOptions() metrics.Options {
	o := metrics.Options{
		Roles: func(ctx context.Context) []metrics.Role {
			if n := d.node.Load(); n != nil {
				return n.Statuses(ctx)
			}
			return nil
		},
		Ready: func(ctx context.Context) error {
			if n := d.node.Load(); n != nil {
				return n.Ready(ctx)
			}
			return errStarting
		},
	}
	o.Collectors = append(o.Collectors, d.inputMetrics)
	if d.gateway != nil {
		o.Collectors = append(o.Collectors, d.gateway.Metrics())
	}
	if d.name == config.Gateway {
		o.Ready = d.reachesVisor
	}
	if d.roles&node.Visor != 0 {
		o.Members = func(ctx context.Context) ([]*wire.Member, error) {
			if n := d.node.Load(); n != nil {
				return n.Members(ctx)
			}
			return nil, errStarting
		}
		o.Problems = func(ctx context.Context) []health.Problem {
			if n := d.node.Load(); n != nil {
				return n.Problems(ctx)
			}
			return []health.Problem{health.Unexamined(errStarting)}
		}
		o.Stores = func(ctx context.Context) (metrics.Stores, error) {
			if n := d.node.Load(); n != nil {
				return n.Stores(ctx)
			}
			return metrics.Stores{}, errStarting
		}
	}
	if d.roles == node.Store {
		o.Store = func(ctx context.Context) *wire.Status {
			if n := d.node.Load(); n != nil {
				return n.StoreStatus(ctx)
			}
			return nil
		}
	}
	if !d.Insecure {
		o.Authorize = d.mayWatch
	}
	if d.rdma != nil {
		o.RDMA = d.rdma.Stats
	}
	return o
}

func (d *daemon) mayWatch(ctx context.Context, token string) error {
	bearer, ok := host.CheckToken(d.access.token, token)
	switch n := d.node.Load(); {
	case !ok:
		return host.ErrToken
	case bearer == 0:
		return nil
	case d.name == config.Gateway:
		return d.maySeeStatus(ctx, token)
	case n == nil:
		return errStarting
	default:
		return n.MayWatch(ctx, bearer)
	}
}
