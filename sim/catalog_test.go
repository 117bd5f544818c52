package sim_test

import (
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/sim"
)

func has(c *sim.Catalog, key string) string {
	if item := must(c.Direct().Get(key)); item.Revision != 0 {
		return string(item.Value)
	}
	return absent
}

func TestCatalogFaults(t *testing.T) {
	for kind, c := range map[string]struct {
		faults sim.CatalogFaults
		want   string // the key when the call has failed, and long after
	}{
		"catalog.down":         {sim.CatalogFaults{Down: true}, "--"},
		"catalog.lost-request": {sim.CatalogFaults{LostRequest: 1}, "--"},
		"catalog.lost-reply":   {sim.CatalogFaults{LostReply: 1}, "vv"},
		"catalog.late-commit":  {sim.CatalogFaults{LateCommit: 1}, "-v"},
	} {
		t.Run(kind, func(t *testing.T) {
			outcomes(t, func(seed uint64) (got string) {
				w := newWorld(t, seed)
				p, catalog := idle(w.NewHost("h")), w.NewCatalog()
				catalog.SetFaults(c.faults)
				offload(t, w, p, func() {
					value := []byte("v")
					done, err := p.Connect(catalog).Commit("k", 0, []env.Write{{Key: "k", Value: value}})
					equal(t, done || err == nil, false)
					clear(value)
					got = has(catalog, "k")
				})
				between(t, w.Now(), 1, 3*time.Second)
				p.Crash()
				ok(w.RunFor(time.Minute))
				equal(t, w.Stats().Faults[kind], 1)
				return got + has(catalog, "k")
			}, c.want)
		})
	}
}

func TestALateCommitStillMeetsItsGuard(t *testing.T) {
	w := newWorld(t, 1)
	p, catalog := idle(w.NewHost("h")), w.NewCatalog()
	catalog.SetFaults(sim.CatalogFaults{LateCommit: 1})
	offload(t, w, p, func() {
		is(t, errOf(p.Connect(catalog).Commit("k", 0, []env.Write{{Key: "k", Value: []byte("late")}})), sim.ErrTimedOut)
		must(catalog.Direct().Commit("k", 0, []env.Write{{Key: "k", Value: []byte("retry")}}))
	})
	ok(w.RunFor(time.Minute))
	equal(t, has(catalog, "k"), "retry")
}

func TestLeasesLapseOnTrueTime(t *testing.T) {
	outcomes(t, func(seed uint64) string {
		w := newWorld(t, seed)
		p, catalog := idle(w.NewHost("h")), w.NewCatalog()
		p.Host().SetDrift(500_000)
		offload(t, w, p, func() {
			client := p.Connect(catalog)
			must(client.Commit("k", 0, []env.Write{{Key: "k", Value: []byte("v"), Lease: must(client.Grant(time.Minute))}}))
		})
		is(t, w.Run(time.Minute, never), sim.ErrLimit)
		got := has(catalog, "k")
		ok(w.RunFor(time.Second))
		return got + has(catalog, "k")
	}, "v-")
}

func TestExpireLeases(t *testing.T) {
	w := newWorld(t, 1)
	catalog := w.NewCatalog()
	direct := catalog.Direct()
	lease := must(direct.Grant(time.Hour))
	must(direct.Commit("k", 0, []env.Write{{Key: "leased", Lease: lease}, {Key: "plain", Value: []byte("v")}}))
	catalog.ExpireLeases(time.Minute)
	equal(t, has(catalog, "leased"), "")
	catalog.ExpireLeases(2 * time.Hour)
	equal(t, has(catalog, "leased")+has(catalog, "plain"), "-v")
	is(t, direct.Renew(lease), env.ErrLeaseGone)
	is(t, w.Run(day, never), sim.ErrIdle)
}

func TestCommitsThatEtcdWouldRefuse(t *testing.T) {
	direct := newWorld(t, 1).NewCatalog().Direct()
	mentions(t, errOf(direct.Commit("k", 0, make([]env.Write, env.MaxWrites+1))), "too large")
	mentions(t, errOf(direct.Commit("k", 0, []env.Write{{Key: "a"}, {Op: env.Delete, Key: "a"}})), "overlap")
	mentions(t, errOf(direct.Commit("k", 0, []env.Write{{Key: "a/b"}, {Op: env.DeletePrefix, Key: "a/"}})), "overlap")
	equal(t, len(must(direct.List("", "", 10))), 0)
}
