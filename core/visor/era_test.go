package visor

import (
	"slices"
	"testing"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/wire"
)

// write commits behind the visors' backs.
func (r *rig) write(writes ...env.Write) {
	direct := r.catalog.Direct()
	for some := range slices.Chunk(writes, env.MaxWrites) {
		must(direct.Commit(rootKey, must(direct.Get(rootKey)).Revision, some))
	}
}

// snapshot returns what puts the catalog back as it is now. The rig then has a new
// visor, and the earlier one goes on with the later catalog, so that it is no witness.
func (r *rig) snapshot() (putBack func(host string)) {
	var writes []env.Write
	for _, item := range r.items() {
		writes = append(writes, env.Write{Key: item.Key, Value: item.Value})
	}
	return func(host string) {
		r.catalog = r.world.NewCatalog()
		r.write(writes...)
		r.visor = r.startVisor(host)
	}
}

func (r *rig) forgot(stamp *wire.Stamp) bool {
	return (&txn{catalog: r.catalog.Direct(), root: r.root()}).forgot(stamp)
}

func (r *rig) incarnation(name string) uint64 { return must(r.lookup("c", name)).Story.Incarnation }

func TestACatalogKnowsItsOwnStampsFromThoseThatItHasForgotten(t *testing.T) {
	play(t, 1, func(r *rig) {
		ok(r.create(story("c", "first")))
		own := []*wire.Stamp{nil, r.root().Stamp}
		putBack := r.snapshot()
		ok(r.create(story("c", "same era")))
		lost := []*wire.Stamp{r.root().Stamp}
		r.visor = r.startVisor("b")
		ok(r.create(story("c", "later era")))
		lost = append(lost, r.root().Stamp)

		// The new history passes the serials of the lost one.
		putBack("c")
		for _, host := range []string{"d", "e", "f"} {
			ok(r.create(story("c", host)))
			own = append(own, r.root().Stamp)
			r.visor = r.startVisor(host)
		}
		if slices.ContainsFunc(own, r.forgot) || !r.forgot(lost[0]) || !r.forgot(lost[1]) || r.root().Stamp.Serial <= lost[1].Serial {
			t.Errorf("the catalog at %v is wrong about its own %v, or the lost %v", r.root().Stamp, own, lost)
		}
	})
}

func TestNoNumberIsGivenOutTwiceThoughNobodyRemembersIt(t *testing.T) {
	play(t, 1, func(r *rig) {
		ok(r.create(story("c", "first")))
		putBack, given := r.snapshot(), map[uint64]bool{}
		for _, host := range []string{"b", "c", "d", "e"} {
			ok(r.create(story("c", "s")))
			grant := must(call(r, wire.Issue, &wire.IssueRequest{Nonce: r.nonce(), Grant: &wire.Grant{Rights: uint32(wire.Grant_READ)}}))
			given[r.incarnation("s")], given[grant.Bearer] = true, true
			putBack(host)
		}
		if len(given) != 2*4 {
			t.Errorf("four histories have given out %v", given)
		}
	})
}
