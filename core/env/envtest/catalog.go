package envtest

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// CatalogHarness runs task in a new process that has an empty Catalog, and
// returns when task has.
type CatalogHarness func(t *testing.T, task func(env.Env, env.Catalog))

// TestCatalog checks an implementation of env.Catalog. The cases about leases
// take a few seconds each on the Env's clock.
func TestCatalog(t *testing.T, run CatalogHarness) {
	for _, tc := range []struct {
		name string
		body func(catalogCase)
	}{
		{"LeaseTakesItsKeys", catalogCase.leaseTakesItsKeys},
		{"RenewalPutsOffTheLapse", catalogCase.renewalPutsOffTheLapse},
		{"RevisionsRise", catalogCase.revisionsRise},
		{"GuardDecidesAllWrites", catalogCase.guardDecidesAllWrites},
		{"ValuesAreCopied", catalogCase.valuesAreCopied},
		{"ListPages", catalogCase.listPages},
		{"Deletes", catalogCase.deletes},
		{"BoundsWrites", catalogCase.boundsWrites},
		{"OneRivalWins", catalogCase.oneRivalWins},
	} {
		t.Run(tc.name, func(t *testing.T) {
			ended := expectEnd(t)
			run(t, func(e env.Env, catalog env.Catalog) {
				check(t, func(c *checker) { tc.body(catalogCase{c, e, catalog}) })
				ended()
			})
		})
	}
}

type catalogCase struct {
	*checker
	env     env.Env
	catalog env.Catalog
}

func put(key, value string) env.Write { return env.Write{Op: env.Put, Key: key, Value: []byte(value)} }

func leased(key string, lease env.Lease) env.Write {
	return env.Write{Op: env.Put, Key: key, Lease: lease}
}

func (c catalogCase) get(key string) env.Item {
	c.t.Helper()
	item, err := env.Get(c.env, func() (env.Item, error) { return c.catalog.Get(key) })
	c.ok(err)
	return item
}

func (c catalogCase) list(prefix, after string, limit int) []env.Item {
	c.t.Helper()
	items, err := env.Get(c.env, func() ([]env.Item, error) { return c.catalog.List(prefix, after, limit) })
	c.ok(err)
	return items
}

func (c catalogCase) keys(prefix, after string, limit int) string {
	c.t.Helper()
	var keys []string
	for _, item := range c.list(prefix, after, limit) {
		keys = append(keys, item.Key)
	}
	return strings.Join(keys, " ")
}

func (c catalogCase) commit(guard string, revision int64, writes ...env.Write) (bool, error) {
	return env.Get(c.env, func() (bool, error) { return c.catalog.Commit(guard, revision, writes) })
}

func (c catalogCase) commits(guard string, revision int64, writes ...env.Write) bool {
	c.t.Helper()
	done, err := c.commit(guard, revision, writes...)
	c.ok(err)
	return done
}

func (c catalogCase) apply(writes ...env.Write) {
	c.t.Helper()
	c.that(c.commits("absent", 0, writes...), "a guard on an absent key failed at revision 0")
}

func (c catalogCase) grant(ttl time.Duration) env.Lease {
	c.t.Helper()
	lease, err := env.Get(c.env, func() (env.Lease, error) { return c.catalog.Grant(ttl) })
	c.ok(err)
	c.that(lease != 0, "granted the lease that means none")
	return lease
}

func (c catalogCase) renew(lease env.Lease) error {
	return env.Do(c.env, func() error { return c.catalog.Renew(lease) })
}

// awaitLapse waits for a leased key to go, which it may not before earliest.
func (c catalogCase) awaitLapse(key string, earliest env.Instant) {
	c.t.Helper()
	for c.get(key).Revision != 0 {
		c.that(c.env.Now() < earliest.Add(patience), "%s outlives its lease", key)
		c.env.Sleep(50 * time.Millisecond)
	}
	early := earliest.Sub(c.env.Now())
	c.that(early <= 0, "the lease lapsed %v early", early)
}

func (c catalogCase) revisionsRise() {
	c.equal(c.get("k").Revision, int64(0))
	var last int64
	for _, value := range []string{"one", "one", "", "\x00\xff"} {
		c.apply(put("k", value))
		item := c.get("k")
		c.equal(item.Key+"="+string(item.Value), "k="+value)
		c.that(item.Revision > last, "revision %d follows %d", item.Revision, last)
		last = item.Revision
	}
	c.apply(put("other", ""))
	c.equal(c.get("k").Revision, last)
	c.apply(env.Write{Op: env.Delete, Key: "k"})
	c.equal(c.get("k").Revision, int64(0))
	c.apply(put("k", "again"))
	c.that(c.get("k").Revision > last, "a key that was made again has an old revision")
}

func (c catalogCase) guardDecidesAllWrites() {
	c.equal(c.commits("guard", 1, put("a", "")), false)
	c.equal(c.commits("guard", 0, put("guard", "1"), put("b", "")), true)
	revision := c.get("guard").Revision
	for _, wrong := range []int64{0, revision + 1} {
		c.equal(c.commits("guard", wrong, put("c", ""), env.Write{Op: env.Delete, Key: "b"}), false)
	}
	c.equal(c.commits("guard", revision), true)
	c.equal(c.commits("guard", revision, put("guard", "2"), put("d", "")), true)
	c.equal(c.commits("guard", revision, put("e", "")), false)
	c.equal(c.keys("", "", 10), "b d guard")
}

func (c catalogCase) valuesAreCopied() {
	write := put("k", "kept")
	c.apply(write)
	clear(write.Value)
	clear(c.get("k").Value)
	c.equal(string(c.get("k").Value), "kept")
}

func (c catalogCase) listPages() {
	c.apply(put("p/b", "B"), put("p0", ""), put("p/", ""), put("p", ""), put("p/a", ""), put("p/a/x", ""), put("p/\xff", ""))
	for _, tc := range []struct {
		prefix, after string
		limit         int
		want          string
	}{
		{"p/", "", 10, "p/ p/a p/a/x p/b p/\xff"},
		{"p/", "", 2, "p/ p/a"},
		{"p/", "", 0, ""},
		{"p/", "p/a", 2, "p/a/x p/b"},
		{"p/", "p/aa", 10, "p/b p/\xff"},
		{"p/", "p/", 1, "p/a"},
		{"p/", "a", 1, "p/"},
		{"p/", "p/\xff", 10, ""},
		{"p/", "z", 10, ""},
		{"p/\xff", "", 10, "p/\xff"},
		{"q", "", 10, ""},
		{"", "", 2, "p p/"},
		{"", "p/b", 10, "p/\xff p0"},
	} {
		got := c.keys(tc.prefix, tc.after, tc.limit)
		c.that(got == tc.want, "List(%q, %q, %d) gave %q, want %q", tc.prefix, tc.after, tc.limit, got, tc.want)
	}
	c.equal(c.list("p/b", "", 1), []env.Item{c.get("p/b")})

	// No key sorts above all the keys with this prefix.
	c.apply(put("\xffa", ""))
	c.equal(c.keys("\xff", "", 10), "\xffa")
}

func (c catalogCase) deletes() {
	c.apply(put("a", ""), put("ab", ""), put("p", ""), put("p/", ""), put("p/x", ""), put("p0", ""))
	c.apply(
		env.Write{Op: env.Delete, Key: "a"},
		env.Write{Op: env.Delete, Key: "never"},
		env.Write{Op: env.DeletePrefix, Key: "p/"},
		env.Write{Op: env.DeletePrefix, Key: "none/"},
	)
	c.equal(c.keys("", "", 10), "ab p p0")
}

func (c catalogCase) boundsWrites() {
	var writes []env.Write
	for i := range env.MaxWrites {
		writes = append(writes, put(fmt.Sprint("k", i), ""))
	}
	c.apply(writes...)
	c.equal(len(c.list("k", "", 2*env.MaxWrites)), env.MaxWrites)
}

func (c catalogCase) oneRivalWins() {
	const rivals = 8
	var winners []string
	var failure error
	finished, changed := 0, c.env.NewCond()
	for i := range rivals {
		c.env.Go("rival", func() {
			won, err := c.commit("prize", 0, put("prize", fmt.Sprint(i)))
			if won {
				winners = append(winners, fmt.Sprint(i))
			}
			failure = errors.Join(failure, err)
			finished++
			changed.Broadcast()
		})
	}
	c.that(env.Await(changed, c.env.Now().Add(patience), func() bool { return finished == rivals }), "a commit hangs")
	c.ok(failure)
	c.equal(winners, []string{string(c.get("prize").Value)})
}

func (c catalogCase) leaseTakesItsKeys() {
	const ttl = 1900 * time.Millisecond // shows a catalog that rounds down to seconds
	earliest := c.env.Now().Add(ttl)
	short, long := c.grant(ttl), c.grant(time.Hour)
	c.apply(leased("a", short), leased("b", short), leased("freed", short), leased("moved", short), leased("other", long))
	c.apply(put("freed", ""), leased("moved", long))
	c.awaitLapse("a", earliest)
	c.equal(c.keys("", "", 10), "freed moved other")

	c.is(c.renew(short), env.ErrLeaseGone)
	c.is(errOf(c.commit("absent", 0, put("plain", ""), leased("late", short))), env.ErrLeaseGone)
	c.equal(c.keys("", "", 10), "freed moved other")
	c.ok(c.renew(long))
}

func (c catalogCase) renewalPutsOffTheLapse() {
	const ttl = 2 * time.Second
	earliest := c.env.Now().Add(ttl)
	lease := c.grant(ttl)
	c.apply(leased("k", lease))
	c.env.Sleep(ttl / 2)
	asked := c.env.Now()
	// On a stalled machine the renewal may come too late, and rightly fail.
	if err := c.renew(lease); c.env.Now() < earliest || err == nil {
		c.ok(err)
		earliest = asked.Add(ttl)
	}
	c.awaitLapse("k", earliest)
}
