package repair

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

// onHosts has a store for each letter, on the host of that name.
func onHosts(t failer, expression, hosts string) *rig {
	r := newRig(t, plain(), expression, "")
	for i, host := range hosts {
		r.change(uint64(i+1), func(s *Store) { s.Host = string(host) })
	}
	return r
}

// spread returns how many of the stores each host has, in rising order.
func (r *rig) spread(stores []uint64) string {
	onHost := map[string]int{}
	for _, id := range stores {
		onHost[r.infos[id].Host]++
	}
	return strings.Trim(fmt.Sprint(slices.Sorted(maps.Values(onHost))), "[]")
}

func (r *rig) spreadOf(path string) string {
	var stores []uint64
	for _, at := range r.spots() {
		if at.path == path && r.connected(at.store) != nil {
			stores = append(stores, at.store)
		}
	}
	return r.spread(stores)
}

func TestNewObjectsAreSpreadOverTheHosts(t *testing.T) {
	for _, c := range []struct{ class, hosts, want string }{
		{"2", "aaab", "1 1"}, {"3", "aabbcc", "1 1 1"}, {"3", "aaabbb", "1 2"}, {"2", "aa", "2"},
		{"@4+2", "aaaabbbbcccc", "2 2 2"}, {"@4+2", "aaaaaaab", "1 5"},
	} {
		r := onHosts(t, c.class, c.hosts)
		for i := range 50 {
			targets, _, err := r.Place(r.now, fmt.Sprint("d/", i), nil)
			equal(t, "the error", err, nil)
			var stores []uint64
			for _, target := range targets {
				stores = append(stores, target.Store)
			}
			equal(t, c.class+" on "+c.hosts, r.spread(stores), c.want)
		}
	}
}

func TestALostPieceIsMadeAgainOnAnotherHost(t *testing.T) {
	r := onHosts(t, "2", "aaaabb")
	r.putMany("d/", 20, "1 5")
	r.disconnect(5)
	for _, o := range r.run(time.Minute) {
		equal(t, "the store of an order", o.Store, 6)
	}
	equal(t, "the last object", r.layout("d/19"), "1 5 6")
}

func TestPiecesThatShareAHostMoveApartAndComeToRest(t *testing.T) {
	for _, c := range []struct{ class, hosts, layout, want string }{
		{"2", "aab", "1 2", "1 1"},
		{"2", "aabb", "1 2 3 4", "1 1"},
		{"3", "aaabbb", "1 2 3", "1 2"},
		{"3", "aaabc", "1 2 3", "1 1 1"},
		{"2", "aaa", "1 2", "2"},
		{"@4+2", "aaaaaabbbccc", parts(4, 6), "2 2 2"},
	} {
		r := onHosts(t, c.class, c.hosts)
		r.put("d/f", c.layout)
		r.run(time.Minute)
		equal(t, c.class+" on "+c.hosts, r.spreadOf("d/f"), c.want)
		equal(t, "objects off their class", r.Stats().OffClass, 0)
		r.quiet(20 * time.Minute)
	}
}

func TestLabelsComeBeforeHosts(t *testing.T) {
	r := newRig(t, plain(), "2A", "A A -")
	for id, host := range []string{"a", "a", "b"} {
		r.change(uint64(id+1), func(s *Store) { s.Host = host })
	}
	r.put("d/f", "1 2")
	r.quiet(20 * time.Minute)
}

func TestRebalancingKeepsPiecesApart(t *testing.T) {
	r := onHosts(t, "2", "aab")
	r.putMany("d/", 20, "1 3")
	r.use(1, 50)
	r.use(3, 90)
	if orders := r.run(20 * time.Minute); len(orders) == 0 {
		t.Error("nothing has moved to the empty store")
	}
	for i := range 20 {
		equal(t, "an object", r.spreadOf(fmt.Sprint("d/", i)), "1 1")
	}
	equal(t, "the pieces on the host with one store", r.Stats().Stores[2].Pieces, 20)
}
