package sim

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// CatalogFaults says how a catalog behaves. The zero value is a healthy one.
type CatalogFaults struct {
	// Down fails every call, at once or after Timeout. Leases go on lapsing.
	Down bool
	// LostRequest and LostReply are the chances that a call times out without
	// and with its effect.
	LostRequest, LostReply float64
	// LateCommit is the chance that a Commit times out, and lands up to five
	// timeouts later.
	LateCommit float64
	// Latency is the time one way, by default 100 µs to 1 ms.
	Latency Range
	// Timeout is how long a caller waits for a reply that is lost, by default 2 s.
	Timeout time.Duration
}

var defaultCatalogLatency = Range{100 * time.Microsecond, time.Millisecond}

// Catalog stands in for etcd.
type Catalog struct {
	// OnCommit, if set, is told of each commit right after it has taken effect.
	OnCommit func([]env.Write)

	store    store
	dice     dice
	faults   CatalogFaults
	restores int
}

// NewCatalog adds an empty catalog, which is on no host.
func (w *World) NewCatalog() *Catalog {
	return &Catalog{
		store: store{world: w, dice: w.seeds.fork(), leases: map[env.Lease]*lease{}},
		dice:  w.seeds.fork(),
	}
}

// Direct returns the catalog without faults, time or a scheduler. Reading
// through it leaves no mark on the history.
func (c *Catalog) Direct() env.Catalog { return &c.store }

// SetFaults replaces the catalog's behaviour.
func (c *Catalog) SetFaults(f CatalogFaults) { c.faults = f }

// ExpireLeases makes every lease that has no more than the given time left lapse
// now. That is how it looks to holders whose clocks have stood still for so long.
func (c *Catalog) ExpireLeases(within time.Duration) {
	c.store.world.fault("catalog", "catalog.expire-leases")
	for _, id := range slices.Sorted(maps.Keys(c.store.leases)) {
		if c.store.leases[id].timer.at <= c.store.world.in(within) {
			c.store.lapse(id)
		}
	}
}

func (c *Catalog) suffers(chance float64, kind string) bool {
	if !c.dice.chance(chance) {
		return false
	}
	c.store.world.fault("catalog", kind)
	return true
}

func (c *Catalog) latency() time.Duration {
	return c.dice.within(c.faults.Latency.or(defaultCatalogLatency))
}

func (c *Catalog) timeout() time.Duration { return cmp.Or(c.faults.Timeout, 2*time.Second) }

// Connect returns the catalog as the process reaches it.
func (p *Process) Connect(c *Catalog) env.Catalog { return &catalogClient{c, p} }

type catalogClient struct {
	*Catalog
	process *Process
}

// request is one call to the catalog.
type request[T any] struct {
	act      func() (T, error)
	describe func(T) string // for the trace
	late     func()         // arranges for act to happen later; nil if it cannot
}

func roundTrip[T any](c *catalogClient, name string, r request[T]) (result T, err error) {
	t, w := c.process.enterOffloaded(name), c.process.world
	t.sleep(c.latency())
	wait := c.timeout()
	switch {
	case c.faults.Down:
		w.fault("catalog", "catalog.down")
		err = ErrTimedOut
		if c.dice.oneIn(2) {
			wait, err = c.latency(), ErrRefused
		}
	case c.suffers(c.faults.LostRequest, "catalog.lost-request"):
		err = ErrTimedOut
	case r.late != nil && c.suffers(c.faults.LateCommit, "catalog.late-commit"):
		r.late()
		err = ErrTimedOut
	case c.suffers(c.faults.LostReply, "catalog.lost-reply"):
		_, _ = r.act() // whatever it was, the caller never hears
		err = ErrTimedOut
	default:
		result, err = r.act()
		wait = c.latency()
	}
	w.recordText(name)
	w.record(uint64(c.store.revision))
	w.recordOutcome(err)
	if w.Tracing() {
		w.tracef(t.String(), "%s %s%s", name, r.describe(result), outcome(err))
	}
	t.sleep(wait)
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return result, err
}

func (c *catalogClient) Get(key string) (env.Item, error) {
	return roundTrip(c, "catalog get", request[env.Item]{
		act: func() (env.Item, error) {
			c.store.world.recordText(key)
			return c.store.Get(key)
		},
		describe: func(i env.Item) string { return fmt.Sprintf("%q = revision %d", key, i.Revision) },
	})
}

func (c *catalogClient) List(prefix, after string, limit int) ([]env.Item, error) {
	return roundTrip(c, "catalog list", request[[]env.Item]{
		act: func() ([]env.Item, error) {
			c.store.world.recordText(prefix)
			c.store.world.recordText(after)
			return c.store.List(prefix, after, limit)
		},
		describe: func(items []env.Item) string {
			return fmt.Sprintf("%q after %q = %d items", prefix, after, len(items))
		},
	})
}

func (c *catalogClient) Commit(guard string, revision int64, writes []env.Write) (bool, error) {
	return roundTrip(c, "catalog commit", request[bool]{
		act:      func() (bool, error) { return c.commit(guard, revision, writes) },
		describe: func(done bool) string { return describeCommit(guard, revision, writes, done) },
		late:     func() { c.commitLater(guard, revision, writes) },
	})
}

func (c *Catalog) commit(guard string, revision int64, writes []env.Write) (bool, error) {
	w := c.store.world
	w.recordText(guard)
	for _, write := range writes {
		w.recordText(write.Key)
		w.record(digest(write.Value) + uint64(write.Op))
		w.record(uint64(write.Lease))
	}
	done, err := c.store.Commit(guard, revision, writes)
	if done && c.OnCommit != nil {
		c.OnCommit(writes)
	}
	return done, err
}

func (c *Catalog) commitLater(guard string, revision int64, writes []env.Write) {
	kept := slices.Clone(writes)
	for i := range kept {
		kept[i].Value = bytes.Clone(kept[i].Value)
	}
	w, restores := c.store.world, c.restores
	w.After(c.dice.within(Range{c.timeout(), 6 * c.timeout()}), func() {
		if c.restores != restores {
			return
		}
		done, err := c.commit(guard, revision, kept)
		if w.Tracing() {
			w.tracef("catalog", "late commit %s%s", describeCommit(guard, revision, kept, done), outcome(err))
		}
	})
}

func describeCommit(guard string, revision int64, writes []env.Write, done bool) string {
	verbs := map[env.Op]string{env.Put: "put", env.Delete: "delete", env.DeletePrefix: "delete all of"}
	var parts []string
	for _, w := range writes {
		parts = append(parts, fmt.Sprintf("%s %q", verbs[w.Op], w.Key))
	}
	return fmt.Sprintf("if %q is at %d {%s} = %t", guard, revision, strings.Join(parts, ", "), done)
}

func (c *catalogClient) Grant(ttl time.Duration) (env.Lease, error) {
	return roundTrip(c, "catalog grant", request[env.Lease]{
		act:      func() (env.Lease, error) { return c.store.Grant(ttl) },
		describe: func(id env.Lease) string { return fmt.Sprintf("%v = lease %d", ttl, id) },
	})
}

func (c *catalogClient) Renew(id env.Lease) error {
	_, err := roundTrip(c, "catalog renew", request[struct{}]{
		act:      func() (struct{}, error) { return struct{}{}, c.store.Renew(id) },
		describe: func(struct{}) string { return fmt.Sprintf("lease %d", id) },
	})
	return err
}
