package catalog

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/storage/mvcc"

	"github.com/tidemark-log/tidemark/core/env"
)

// Local implements env.Replica.
func (c *Catalog) Local() env.Reader { return local{c} }

// local reads this member's store. Etcd's own reads would each wait for a majority, and
// would count every key in their range, however few they return.
type local struct{ catalog *Catalog }

func (l local) Get(key string) (env.Item, error) {
	items, err := l.read(key, nil, 1)
	if len(items) == 0 {
		return env.Item{Key: key}, err
	}
	return items[0], nil
}

func (l local) List(prefix, after string, limit int) ([]env.Item, error) {
	if limit <= 0 {
		return nil, nil // The store would take it for no limit.
	}
	end := []byte{} // An empty end stands for the end of all keys.
	if prefix != "" {
		end = []byte(clientv3.GetPrefixRangeEnd(prefix))
	}
	return l.read(max(prefix, after+"\x00"), end, limit)
}

func (l local) read(first string, end []byte, limit int) ([]env.Item, error) {
	c := l.catalog
	found, err := call(c.adapter, callTimeout, func(ctx context.Context) (*mvcc.RangeResult, error) {
		return c.etcd.Server.KV().Range(ctx, []byte(first), end, mvcc.RangeOptions{Limit: int64(limit)})
	})
	if err != nil {
		return nil, err
	}
	return itemsOf(found.KVs), nil
}
