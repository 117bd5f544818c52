package catalog

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/storage/mvcc"

	"github.com/tidemark-log/tidemark/core/env"
)

// Local implements env.Replica.
func (c *Catalog) Local() env.Reader { return reader(c.readLocal) }

// readLocal reads this member's store. Etcd's own reads would each wait for a majority, and
// would count every key in their range, however few they return.
func (c *Catalog) readLocal(key string, options ...clientv3.OpOption) ([]env.Item, error) {
	op := clientv3.OpGet(key, options...)
	end := op.RangeBytes()
	if string(end) == "\x00" {
		end = []byte{} // The client and the store each have their own way to name the end of all keys.
	}
	found, err := call(c.adapter, callTimeout, func(ctx context.Context) (*mvcc.RangeResult, error) {
		return c.etcd.Server.KV().Range(ctx, []byte(key), end, mvcc.RangeOptions{Limit: op.Limit()})
	})
	if err != nil {
		return nil, err
	}
	return itemsOf(found.KVs), nil
}
