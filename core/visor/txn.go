package visor

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/wire"
)

const catalogVersion = 1

// The catalog's keys. Names are escaped, so a prefix that ends in a slash
// covers one chronicle or story and no other.
const (
	rootKey         = "root"       // CatalogRoot
	chroniclePrefix = "chronicle/" // ChronicleEntry
	storyPrefix     = "story/"     // StoryEntry
	holdPrefix      = "hold/"      // Story, under a client's lease
	dropPrefix      = "drop/"      // Drop, for ever
	memberPrefix    = "member/"    // Member
	groupPrefix     = "group/"     // GroupEntry
	grantPrefix     = "grant/"     // Grant
	loadPrefix      = "load/"      // LoadReply, for loadMemory
	answerPrefix    = "answer/"    // Envelope, for answerMemory
)

func chronicleKey(chronicle string) string { return chroniclePrefix + name.Escape(chronicle) }
func numberKey(prefix string, n uint64) string {
	var digits [16]byte
	hex.Encode(digits[:], binary.BigEndian.AppendUint64(make([]byte, 0, 8), n))
	return prefix + string(digits[:])
}

// scopeKey returns prefix, the scope's names, and a slash after each.
func scopeKey(prefix string, s *wire.Scope) string {
	if s.Story == nil {
		return prefix + name.Escape(s.Chronicle) + "/"
	}
	return prefix + name.Escape(s.Chronicle) + "/" + name.Escape(*s.Story) + "/"
}

// txn is one try at reading or changing the catalog. It runs offloaded. After a
// read has failed, all reads find nothing, and the try counts for nothing.
type txn struct {
	catalog env.Catalog
	root    *wire.CatalogRoot
	writes  []env.Write
	changed bool // the root has, even if there are no other writes
	err     error
}

func (t *txn) fetch(key string) env.Item {
	if t.err != nil {
		return env.Item{}
	}
	item, err := t.catalog.Get(key)
	t.err = err
	return item
}

func decode[T any](t *txn, item env.Item) *T {
	if t.err != nil || item.Revision == 0 {
		return nil
	}
	value, err := wire.Unmarshal[T](item.Value)
	if err != nil {
		t.err = fmt.Errorf("key %q: %w", item.Key, err)
	}
	return value
}

// get returns a key's value, or nil.
func get[T any](t *txn, key string) *T { return decode[T](t, t.fetch(key)) }

// listPage is how many keys are read at a time.
const listPage = 4096

func (t *txn) page(prefix, after string, limit int) (items []env.Item) {
	if t.err == nil {
		items, t.err = t.catalog.List(prefix, after, limit)
	}
	return items
}

func decodeAll[T any](t *txn, items []env.Item) (values []*T) {
	values = slices.Grow(values, len(items))
	for _, item := range items {
		if value := decode[T](t, item); value != nil {
			values = append(values, value)
		}
	}
	return values
}

// all returns the values of every key with the prefix.
func all[T any](t *txn, prefix string) (values []*T) {
	for after := ""; ; {
		items := t.page(prefix, after, listPage)
		if page := decodeAll[T](t, items); values == nil {
			values = page
		} else {
			values = append(values, page...)
		}
		if len(items) < listPage {
			return values
		}
		after = items[len(items)-1].Key
	}
}

func (t *txn) put(key string, value proto.Message, lease env.Lease) {
	t.writes = append(t.writes, env.Write{Op: env.Put, Key: key, Value: wire.Marshal(value), Lease: lease})
}

func (t *txn) remove(op env.Op, key string) { t.writes = append(t.writes, env.Write{Op: op, Key: key}) }

// transact runs decide and commits what it wrote. Every commit rewrites the
// root and requires it unchanged since before the first read, so changes are
// serializable whichever visor makes them, and one that lands late is harmless.
func transact[R any](catalog env.Catalog, blank *wire.CatalogRoot, decide func(*txn) (*R, error)) (*R, error) {
	const tries = 8
	for range tries {
		t := &txn{catalog: catalog}
		item := t.fetch(rootKey)
		if t.root = decode[wire.CatalogRoot](t, item); t.root == nil {
			t.root, t.changed = proto.CloneOf(blank), true
		}
		if t.root.Version > catalogVersion {
			return nil, errs.New(errs.ProtocolMismatch,
				"the catalog has version %d, and this release reads %d; run a newer one", t.root.Version, catalogVersion)
		}
		reply, refusal := decide(t)
		if t.err != nil {
			return nil, catalogError(t.err)
		}
		if refusal != nil || !t.changed && len(t.writes) == 0 {
			return reply, refusal
		}
		t.put(rootKey, t.root, 0)
		if done, err := catalog.Commit(rootKey, item.Revision, t.writes); err != nil || done {
			return reply, catalogError(err)
		}
	}
	return nil, errs.New(errs.Busy, "the catalog is being changed by others")
}

func catalogError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, env.ErrLeaseGone):
		return errs.New(errs.Interrupted, "%w", err)
	default:
		return errs.New(errs.Unavailable, "the catalog is unavailable: %w", err)
	}
}
