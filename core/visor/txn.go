package visor

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"iter"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/wire"
)

const catalogVersion = 2

// The catalog's keys. Names are escaped, so a prefix that ends in a slash
// covers one chronicle or story and no other.
const (
	rootKey         = "root"       // CatalogRoot
	chroniclePrefix = "chronicle/" // ChronicleEntry
	storyPrefix     = "story/"     // StoryEntry
	holdPrefix      = "hold/"      // Story, under a client's lease
	dropPrefix      = "drop/"      // Drop, until there are many newer
	memberPrefix    = "member/"    // Member
	groupPrefix     = "group/"     // GroupEntry
	grantPrefix     = "grant/"     // Grant
	answerPrefix    = "answer/"    // Answer, by its turn and nonce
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
	local   env.Reader // if the catalog has a copy at hand, which the read of the root has brought up to date
	author  *author
	root    *wire.CatalogRoot
	writes  []env.Write
	changed bool // the root has, even if there are no other writes
	quiet   bool // nothing depends on the change, so it gets no stamp
	err     error
}

func (t *txn) reader() env.Reader { return cmp.Or(t.local, env.Reader(t.catalog)) }

func (t *txn) fetch(key string) env.Item {
	if t.err != nil {
		return env.Item{}
	}
	item, err := t.reader().Get(key)
	t.err = err
	return item
}

func decode[T any](t *txn, item env.Item) *T {
	if t.err != nil || item.Revision == 0 {
		return nil
	}
	data, err := t.check(item)
	if err == nil {
		var value *T
		value, err = wire.Unmarshal[T](data)
		if err == nil {
			return value
		}
	}
	t.err = damaged(item.Key)
	return nil
}

// get returns a key's value, or nil.
func get[T any](t *txn, key string) *T { return decode[T](t, t.fetch(key)) }

func (t *txn) page(prefix, after string, limit int) (items []env.Item) {
	if t.err == nil {
		items, t.err = t.reader().List(prefix, after, limit)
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

// items ranges over every key with the prefix.
func (t *txn) items(prefix string) iter.Seq[env.Item] { return t.itemsAfter(prefix, "") }

func (t *txn) itemsAfter(prefix, start string) iter.Seq[env.Item] {
	return func(yield func(env.Item) bool) {
		for after := start; ; {
			page := t.page(prefix, after, t.sizes().listPage)
			for _, item := range page {
				if !yield(item) {
					return
				}
			}
			if len(page) < t.sizes().listPage {
				return
			}
			after = page[len(page)-1].Key
		}
	}
}

// all returns the values of every key with the prefix.
func all[T any](t *txn, prefix string) (values []*T) {
	for item := range t.items(prefix) {
		if value := decode[T](t, item); value != nil {
			values = append(values, value)
		}
	}
	return values
}

func (t *txn) put(key string, value proto.Message, lease env.Lease) {
	t.writes = append(t.writes, env.Write{Op: env.Put, Key: key, Value: AppendChecksum(key, wire.Marshal(value)), Lease: lease})
}

func (t *txn) remove(op env.Op, key string) { t.writes = append(t.writes, env.Write{Op: op, Key: key}) }

// author is what a transaction knows of the visor that makes it. Each has a copy of its own.
type author struct {
	blank  *wire.CatalogRoot // the root, should the catalog be empty
	random uint64
	wall   int64
	sizes  sizes

	era uint64 // The visor may go on with it for as long as the root has it.
	// seen is the latest stamp that the visor has read or written, in the catalog of this cluster.
	// A catalog in an outside etcd can be put back while its visors run.
	seen    *wire.Stamp
	cluster uint64
}

// transact runs decide and commits what it wrote. Every commit rewrites the
// root and requires it unchanged since before the first read, so changes are
// serializable whichever visor makes them, and one that lands late is harmless.
func transact[R any](catalog env.Catalog, a *author, decide func(*txn) (R, error)) (none R, _ error) {
	const tries = 8
	for range tries {
		t := &txn{catalog: catalog, author: a}
		revision, err := t.readRoot()
		if err != nil {
			return none, err
		}
		wentBack := t.root.Cluster == a.cluster && t.forgot(a.seen)
		if wentBack {
			a.era = 0 // or else it would make some stamps again
		}
		if wentBack && !t.root.Inquiry.GetOpen() {
			t.openInquiry("a visor remembers later ones")
			if _, err := t.commit(revision); err != nil {
				return none, err
			}
			continue
		}
		asRead, era, hasEra := t.root.Stamp, a.era, t.lastOf(a.era) != nil
		reply, refusal := decide(t)
		if t.err != nil {
			return none, catalogError(t.err)
		}
		if refusal != nil || !t.changed && len(t.writes) == 0 {
			a.seen, a.cluster = asRead, t.root.Cluster
			return reply, refusal
		}
		if !hasEra && a.era == era && !t.quiet {
			if err := beginEra(catalog, a); err != nil {
				return none, err
			}
			continue
		}
		if done, err := t.commit(revision); err != nil || done {
			return reply, err
		}
	}
	return none, errs.New(errs.Busy, "the catalog is being changed by others")
}

// beginEra is a change by itself, which leaves each other change all its room.
func beginEra(catalog env.Catalog, a *author) error {
	t := &txn{catalog: catalog, author: a}
	revision, err := t.readRoot()
	if err == nil {
		t.beginEra()
		_, err = t.commit(revision)
	}
	return err
}

func (t *txn) readRoot() (revision int64, err error) {
	item := t.fetch(rootKey)
	if replica, ok := t.catalog.(env.Replica); ok {
		t.local = replica.Local()
	}
	t.root = decode[wire.CatalogRoot](t, item)
	if t.root == nil {
		t.root = cmp.Or(proto.CloneOf(t.author.blank), &wire.CatalogRoot{})
		t.changed = t.author.blank != nil
	}
	if value, _ := checkValue(item); item.Revision != 0 && t.root.Version == catalogVersion && len(value) == len(item.Value) {
		t.err = cmp.Or(t.err, damaged(rootKey)) // it has lost its checksum
	}
	if t.root.Version > catalogVersion {
		return 0, errs.New(errs.ProtocolMismatch,
			"the catalog has version %d, and this release reads %d; run a newer one", t.root.Version, catalogVersion)
	}
	return item.Revision, catalogError(t.err)
}

// commit reports whether the root was unchanged.
func (t *txn) commit(revision int64) (bool, error) {
	if t.err != nil {
		return false, catalogError(t.err)
	}
	if !t.quiet {
		t.enterEra()
		t.root.Stamp = t.nextStamp()
	}
	t.root.Version = catalogVersion
	t.put(rootKey, t.root, 0)
	done, err := t.catalog.Commit(rootKey, revision, t.writes)
	if a := t.author; done {
		a.seen, a.cluster = t.root.Stamp, t.root.Cluster
	}
	return done, catalogError(err)
}

func catalogError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, env.ErrLeaseGone):
		return errs.New(errs.Interrupted, "%w", err)
	case errors.Is(err, errDamaged):
		return errs.New(errs.Unavailable, "in the catalog, %w", err)
	default:
		return errs.New(errs.Unavailable, "the catalog is unavailable: %w", err)
	}
}
