package daemon

import (
	"context"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/health"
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

// askNode returns a function that asks the node, or has the given answer while the node is starting.
func askNode[T any](d *daemon, ask func(*node.Node, context.Context) T, starting T) func(context.Context) T {
	return func(ctx context.Context) T {
		if n := d.node.Load(); n != nil {
			return ask(n, ctx)
		}
		return starting
	}
}

// tryNode is askNode for a question that can fail, as it does while the node is starting.
func tryNode[T any](d *daemon, ask func(*node.Node, context.Context) (T, error)) func(context.Context) (T, error) {
	return func(ctx context.Context) (none T, _ error) {
		if n := d.node.Load(); n != nil {
			return ask(n, ctx)
		}
		return none, errStarting
	}
}

func (d *daemon) metricsOptions() metrics.Options {
	o := metrics.Options{Roles: askNode(d, (*node.Node).Statuses, nil), Ready: askNode[error](d, (*node.Node).Ready, errStarting)}
	o.Collectors = append(o.Collectors, d.inputMetrics)
	if d.gateway != nil {
		o.Collectors = append(o.Collectors, d.gateway.Metrics())
	}
	if d.name == config.Gateway {
		o.Ready = d.reachesVisor
	}
	if d.roles&node.Visor != 0 {
		o.Members, o.Stores = tryNode(d, (*node.Node).Members), tryNode(d, (*node.Node).Stores)
		o.Problems = askNode(d, (*node.Node).Problems, []health.Problem{health.Unexamined(errStarting)})
	}
	if d.roles == node.Store {
		o.Store = askNode(d, (*node.Node).StoreStatus, nil)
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
