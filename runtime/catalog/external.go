package catalog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tidemark-log/tidemark/core/env"
)

const keepAliveInterval = 10 * time.Second

// Etcd names a cluster that somebody else runs.
type Etcd struct {
	URLs []string // They are all http, or all https.
	// Prefix begins each of our keys, with a slash added if it ends in none.
	Prefix string
	// TLS is for https. Without a CA, the system's authorities are trusted.
	TLS TLSFiles
}

// External is an env.Catalog on such a cluster. It is safe for concurrent use.
type External struct {
	*adapter
	client *clientv3.Client
	end    context.CancelCauseFunc
}

var _ env.Catalog = (*External)(nil)

// Connect waits, until ctx ends, for the cluster to answer.
func Connect(ctx context.Context, e Etcd, log *slog.Logger) (*External, error) {
	client, err := newClient(e)
	if err != nil {
		return nil, fmt.Errorf("cannot use the etcd at %s: %w", strings.Join(e.URLs, ","), err)
	}
	prefix := strings.TrimSuffix(e.Prefix, "/") + "/"
	if err := awaitAnswer(ctx, client, prefix, log); err != nil {
		_ = client.Close() // Close only reports that it was cancelled.
		return nil, fmt.Errorf("cannot use the etcd at %s: %w", strings.Join(e.URLs, ","), err)
	}
	life, end := context.WithCancelCause(context.Background())
	a := newAdapter(life, namespace.NewKV(client.KV, prefix), client.Lease, func() error { return nil })
	a.tryTimeout = sharedTryTimeout
	return &External{a, client, end}, nil
}

func newClient(e Etcd) (_ *clientv3.Client, err error) {
	// Left alone, gRPC would come back to a member only after up to two minutes.
	reconnect := grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: callTimeout}
	reconnect.Backoff.BaseDelay, reconnect.Backoff.MaxDelay = heartbeatInterval, electionTimeout
	config := clientv3.Config{
		Endpoints: e.URLs, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{grpc.WithConnectParams(reconnect)},
		DialKeepAliveTime: keepAliveInterval, DialKeepAliveTimeout: sharedTryTimeout,
	}
	if strings.HasPrefix(e.URLs[0], "https:") {
		config.TLS, err = e.TLS.info().ClientConfig()
		if err != nil {
			return nil, err
		}
	}
	return clientv3.New(config)
}

// awaitAnswer goes round the client, which reports any failure to connect as a timeout.
func awaitAnswer(ctx context.Context, client *clientv3.Client, key string, log *slog.Logger) error {
	kv := etcdserverpb.NewKVClient(client.ActiveConnection())
	for warned := false; ; time.Sleep(heartbeatInterval) {
		try, cancel := context.WithTimeout(ctx, callTimeout)
		_, err := kv.Range(try, &etcdserverpb.RangeRequest{Key: []byte(key)}, grpc.WaitForReady(false))
		cancel()
		switch fault := status.Convert(err); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil:
			return nil
		case fault.Code() != codes.Unavailable && fault.Code() != codes.DeadlineExceeded:
			return errors.New(fault.Message())
		case !warned:
			warned = true
			log.Warn("waiting for etcd", "cause", fault.Message())
		}
	}
}

// Writable returns an error while etcd refuses changes. It asks for a change whose condition cannot be true.
func (x *External) Writable() error {
	const noRevision = -1
	_, err := x.Commit(anyKey, noRevision, []env.Write{{Op: env.Put, Key: anyKey}})
	if errors.Is(err, env.ErrNoSpace) {
		return fmt.Errorf("%w; have etcd compacted and defragmented, and its alarm disarmed", err)
	}
	return err
}

// Close fails the calls under way. It may be repeated.
func (x *External) Close() error {
	x.end(errClosed)
	_ = x.client.Close() // Close only reports that it was cancelled.
	return nil
}
