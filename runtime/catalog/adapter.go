package catalog

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tidemark-log/tidemark/core/env"
)

const (
	callTimeout = 5 * time.Second
	// sharedTryTimeout is how long one try may take where etcd has several members.
	// What was sent to a leader that has died is never answered, and by then
	// there is another.
	sharedTryTimeout = 2 * electionTimeout
	retryPause       = 50 * time.Millisecond
	// maxCalls bounds the calls in etcd at once, including calls that were given up on.
	maxCalls = 256
)

var errTimedOut = errors.New("etcd did not answer in time")

// adapter implements env.Catalog on an etcd client, wherever its server is.
type adapter struct {
	kv     clientv3.KV
	leases clientv3.Lease
	life   context.Context // Once life has ended, calls fail with its cause.
	room   func() error    // It refuses a change that the server should not be asked for.
	calls  chan struct{}

	tryTimeout time.Duration
}

func newAdapter(life context.Context, kv clientv3.KV, leases clientv3.Lease, room func() error) *adapter {
	return &adapter{kv: kv, leases: leases, life: life, room: room, calls: make(chan struct{}, maxCalls), tryTimeout: callTimeout}
}

func (a *adapter) Get(key string) (env.Item, error) { return reader(a.read).Get(key) }

func (a *adapter) List(prefix, after string, limit int) ([]env.Item, error) {
	return reader(a.read).List(prefix, after, limit)
}

// reader implements env.Reader on a function that reads a key, or with options a range of keys.
type reader func(key string, options ...clientv3.OpOption) ([]env.Item, error)

// Get returns a key's item, which has revision 0 if the key is absent.
func (read reader) Get(key string) (env.Item, error) {
	items, err := read(key)
	if len(items) == 0 {
		return env.Item{Key: key}, err
	}
	return items[0], nil
}

// List returns up to limit items whose keys begin with prefix and sort above after.
func (read reader) List(prefix, after string, limit int) ([]env.Item, error) {
	if limit <= 0 {
		return nil, nil // Etcd would take it for no limit.
	}
	first := max(prefix, after+"\x00")
	return read(first, clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix)), clientv3.WithLimit(int64(limit)))
}

func (a *adapter) read(key string, options ...clientv3.OpOption) ([]env.Item, error) {
	reply, err := repeat(a, func(ctx context.Context) (*clientv3.GetResponse, error) {
		return a.kv.Get(ctx, key, options...)
	})
	if err != nil {
		return nil, err
	}
	return itemsOf(reply.Kvs), nil
}

func itemsOf(kvs []*mvccpb.KeyValue) []env.Item {
	items := make([]env.Item, len(kvs))
	for i, kv := range kvs {
		items[i] = env.Item{Key: string(kv.Key), Value: kv.Value, Revision: kv.ModRevision}
	}
	return items
}

// Commit applies all the writes if the key guard still has the given revision.
func (a *adapter) Commit(guard string, revision int64, writes []env.Write) (bool, error) {
	unchanged := clientv3.Compare(clientv3.ModRevision(guard), "=", revision)
	ops := make([]clientv3.Op, len(writes))
	for i, w := range writes {
		ops[i] = operation(w)
	}
	reply, err := call(a, a.tryTimeout, func(ctx context.Context) (*clientv3.TxnResponse, error) {
		if err := a.room(); err != nil {
			return nil, err
		}
		return a.kv.Txn(ctx).If(unchanged).Then(ops...).Commit()
	})
	return err == nil && reply.Succeeded, err
}

func operation(w env.Write) clientv3.Op {
	switch w.Op {
	case env.Put:
		return clientv3.OpPut(w.Key, string(w.Value), clientv3.WithLease(clientv3.LeaseID(w.Lease)))
	case env.Delete:
		return clientv3.OpDelete(w.Key)
	case env.DeletePrefix:
		return clientv3.OpDelete(w.Key, clientv3.WithPrefix())
	default:
		panic(fmt.Sprintf("catalog: unknown kind of write %d", w.Op))
	}
}

// Grant starts a lease. It may well outlast ttl: etcd counts whole seconds,
// looks for lapsed leases twice a second, and renews them all when it restarts.
func (a *adapter) Grant(ttl time.Duration) (env.Lease, error) {
	reply, err := repeat(a, func(ctx context.Context) (*clientv3.LeaseGrantResponse, error) {
		if err := a.room(); err != nil {
			return nil, err
		}
		return a.leases.Grant(ctx, int64(math.Ceil(ttl.Seconds())))
	})
	if err != nil {
		return 0, err
	}
	return env.Lease(reply.ID), nil
}

// Renew starts a lease's time again.
func (a *adapter) Renew(lease env.Lease) error {
	_, err := repeat(a, func(ctx context.Context) (*clientv3.LeaseKeepAliveResponse, error) {
		return a.leases.KeepAliveOnce(ctx, clientv3.LeaseID(lease))
	})
	return err
}

// repeat rides out an election, for a request that does no harm if it is made twice.
func repeat[R any](a *adapter, request func(context.Context) (*R, error)) (*R, error) {
	for deadline := time.Now().Add(callTimeout); ; time.Sleep(retryPause) {
		reply, err := call(a, min(a.tryTimeout, time.Until(deadline)), request)
		if !passing(err) || time.Until(deadline) < 2*retryPause {
			return reply, err
		}
	}
}

// passing reports whether an error is of the kind that a change of leader brings.
func passing(err error) bool {
	refusal, ok := errors.AsType[rpctypes.EtcdError](err)
	return errors.Is(err, errTimedOut) || ok && refusal.Code() == codes.Unavailable || status.Code(err) == codes.Unavailable
}

// call bounds a request's time. A context is not enough: a request to an
// embedded server is a function call, which may be stuck behind the disk.
func call[R any](a *adapter, timeout time.Duration, request func(context.Context) (R, error)) (none R, _ error) {
	ctx, cancel := context.WithTimeoutCause(a.life, timeout, errTimedOut)
	defer cancel()
	if !a.enter(ctx) {
		return none, context.Cause(ctx)
	}
	var reply R
	done := make(chan error, 1)
	go func() {
		defer a.leave()
		var err error
		reply, err = request(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil || ctx.Err() == nil {
			return reply, translate(err)
		}
	case <-ctx.Done():
	}
	return none, context.Cause(ctx)
}

func (a *adapter) enter(ctx context.Context) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case a.calls <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (a *adapter) leave() { <-a.calls }

// drain waits, once life has ended, until no call is in etcd and none can enter.
func (a *adapter) drain() {
	for range maxCalls {
		a.calls <- struct{}{}
	}
}

func translate(err error) error {
	switch {
	case errors.Is(err, rpctypes.ErrLeaseNotFound):
		return fmt.Errorf("etcd: %w", env.ErrLeaseGone)
	case errors.Is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%w: the catalog has reached etcd's quota", env.ErrNoSpace)
	default:
		return err
	}
}
