package visor

import (
	"testing"

	"github.com/tidemark-log/tidemark/core/wire"
)

// issue has a visor give out a client id, and returns that with the change's stamp.
func (r *rig) issue(a *author) (uint64, *wire.Stamp) {
	id := must(transact(r.catalog.Direct(), a, func(t *txn) (uint64, error) { return t.nextClient(), nil }))
	return id, a.seen
}

func TestAVisorThatMissedALostChangeRepeatsNeitherItsStampNorItsID(t *testing.T) {
	play(t, 1, func(r *rig) {
		ok(r.create(story("c", "s")))
		first, second := &author{random: 1 << 40}, &author{random: 1<<50 + 77}
		r.issue(first)
		_, kept := r.issue(second)
		snapshot := r.catalog.Snapshot()
		lostID, lost := r.issue(first)
		r.catalog.Restore(snapshot)

		if id, _ := r.issue(second); id == lostID {
			t.Errorf("client id %d was given out twice", id)
		}
		if !r.forgot(lost) || r.forgot(kept) {
			t.Errorf("the catalog should lack %v and have %v: %v", lost, kept, r.root())
		}
	})
}

func TestAVisorBeginsAnEraWhenTheCatalogGoesBackWithinAnInquiry(t *testing.T) {
	play(t, 1, func(r *rig) {
		ok(r.create(story("c", "s")))
		ok(Doubt(r.catalog.Direct(), 1<<30, 0))
		a := &author{random: 1 << 40}
		r.issue(a)
		snapshot := r.catalog.Snapshot()
		lostID, lost := r.issue(a)
		r.catalog.Restore(snapshot)

		if id, stamp := r.issue(a); id == lostID || !r.forgot(lost) {
			t.Errorf("id %d and %v repeat %d and %v", id, stamp, lostID, lost)
		}
	})
}

func TestErasThatHaveEndedAreStillKnown(t *testing.T) {
	play(t, 1, func(r *rig) {
		ok(r.create(story("c", "s")))
		var stamps []*wire.Stamp
		for i := range uint64(3 * maxPaused) {
			_, stamp := r.issue(&author{random: (i + 1) << 32})
			stamps = append(stamps, stamp)
		}
		for _, s := range stamps {
			if r.forgot(s) || !r.forgot(&wire.Stamp{Era: s.Era, Serial: s.Serial + 1}) {
				t.Errorf("the catalog has lost track of where era %x ended", s.Era)
			}
		}
		if paused := len(r.root().Paused); paused != maxPaused {
			t.Errorf("the root has %d paused eras", paused)
		}
	})
}
