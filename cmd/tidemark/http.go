package main

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/runtime/host"
	"github.com/tidemark-log/tidemark/runtime/metrics"
	"github.com/tidemark-log/tidemark/runtime/node"
)

// What a caller of the HTTP port can hold, with or without a token.
const (
	httpReadTimeout  = 5 * time.Second
	httpWriteTimeout = 20 * time.Second
	httpMaxHeader    = 8 << 10
	httpMaxConns     = 256
)

var errStarting = errs.New(errs.Busy, "the daemon is starting")

// serveHTTP answers from before the node has started, which may wait for the
// visors, so that a supervisor can tell waiting from dead.
func (d *daemon) serveHTTP() (stop func()) {
	if d.ports.http == nil {
		return func() {}
	}
	server := &http.Server{
		Handler:     http.MaxBytesHandler(metrics.Handler(d.metricsOptions()), 0),
		ReadTimeout: httpReadTimeout, WriteTimeout: httpWriteTimeout, MaxHeaderBytes: httpMaxHeader,
		ErrorLog: slog.NewLogLogger(d.log.Handler(), slog.LevelDebug), // strangers must not fill the log
	}
	port := netutil.LimitListener(d.ports.http, httpMaxConns)
	if config := d.access.tls.Server.Clone(); config != nil {
		config.MinVersion = tls.VersionTLS13
		port = tls.NewListener(port, config)
	}
	go func() {
		if err := server.Serve(port); !errors.Is(err, http.ErrServerClosed) {
			d.log.Error("the HTTP port has failed", "cause", err)
		}
	}()
	return func() { _ = server.Close() } // its listener has nothing to report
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
	if d.roles&node.Visor != 0 {
		o.Members = func(ctx context.Context) ([]*wire.Member, error) {
			if n := d.node.Load(); n != nil {
				return n.Members(ctx)
			}
			return nil, errStarting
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
	if !d.insecure {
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
	case n == nil:
		return errStarting
	default:
		return n.MayWatch(ctx, bearer)
	}
}
