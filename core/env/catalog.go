package env

import (
	"errors"
	"time"
)

// ErrLeaseGone is returned, wrapped, for a lease that has lapsed.
var ErrLeaseGone = errors.New("the lease has lapsed")

// Reader reads a Catalog.
type Reader interface {
	// Get returns a key's item, which has revision 0 if the key is absent.
	Get(key string) (Item, error)
	// List returns, in key order, up to limit items whose keys begin with
	// prefix and sort above after.
	List(prefix, after string, limit int) ([]Item, error)
}

// Catalog is a small, durable, linearizable key-value store. Every call blocks,
// for a bounded time, and belongs inside Offload. A call that fails with
// anything but ErrLeaseGone may have taken effect, or may yet.
type Catalog interface {
	Reader
	// Commit applies all the writes at once if the key guard still has the
	// given revision, and reports whether it did. No two writes may overlap,
	// and there are at most MaxWrites.
	Commit(guard string, revision int64, writes []Write) (bool, error)
	// Grant starts a lease, which lapses no sooner than ttl after its grant or
	// last renewal and takes its keys with it.
	Grant(ttl time.Duration) (Lease, error)
	// Renew starts a lease's time again.
	Renew(lease Lease) error
}

// Replica is implemented by a Catalog that has a copy of its keys at hand.
type Replica interface {
	// Local reads that copy and asks no other. It is at least as new as what any earlier read of this Catalog has returned.
	Local() Reader
}

// Gauge is implemented by a Catalog that knows how full it is.
type Gauge interface {
	// Crowded reports whether the catalog is so near its quota that nothing new should be kept in it. It does not block.
	Crowded() bool
	// Full reports whether the little room that is left should be kept for changes that free some. It belongs inside Offload.
	Full() bool
	// Writable returns an error while changes are refused for want of room. It belongs inside Offload.
	Writable() error
}

// MaxWrites bounds one Commit.
const MaxWrites = 128

// Lease identifies a lease. Zero is none.
type Lease int64

// Item is a key as it is stored. Its revision rises with each write to it.
type Item struct {
	Key      string
	Value    []byte
	Revision int64
}

// Write is one change in a Commit.
type Write struct {
	Op    Op
	Key   string
	Value []byte
	Lease Lease
}

// Op says what a Write does.
type Op uint8

// The kinds of Write.
const (
	Put          Op = iota // set Key to Value, for as long as Lease lasts
	Delete                 // remove Key
	DeletePrefix           // remove every key that begins with Key
)
