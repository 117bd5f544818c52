package visor

import (
	"cmp"
	"slices"

	"github.com/tidemark-log/tidemark/core/wire"
)

// The catalog's history is a row of eras, each with a random id. A visor begins one before
// its first change. So a catalog that has been put back goes on in another era than the one
// it has forgotten, and can tell a stamp of that from one of its own, whatever their serials.

// eraPrefix has the last Stamp of each era that has ended.
const eraPrefix = "era/"

// leap is more than a counter rises between two heartbeats.
const leap = 1 << 20

// processLeap is about a second, since a grapher's number is its start time unless that is too low.
const processLeap = 1 << 30

// beginEra also has the counters leap, so that they miss those of a history that nobody
// remembers. Only that depends on the clock: where a witness does remember, an inquiry raises them.
func (t *txn) beginEra() {
	root, ended := t.root, t.root.Stamp
	if ended != nil {
		t.put(numberKey(eraPrefix, ended.Era), ended, 0)
	}
	root.Stamp = &wire.Stamp{Era: (t.author.random + ended.GetSerial()) | 1, Serial: ended.GetSerial()}
	t.passCounters(max(t.highest()+leap/2+t.author.random%(leap/2), uint64(max(t.author.wall/1000, 0))))
	if root.Process != 0 { // a grapher starts before the inquiry ends, since that needs one
		root.Process += t.author.random % processLeap
	}
}

// highest returns a number that no counter is above.
func (t *txn) highest() uint64 {
	root := t.root
	return max(root.Least, root.Incarnations, root.Drops, root.Clients, root.Floors, root.Grants, root.Changes)
}

// passCounters has every counter go on above a number. Two of them must stay the last value
// that was given out, and go by next.
func (t *txn) passCounters(least uint64) {
	root := t.root
	for _, counter := range []*uint64{&root.Least, &root.Clients, &root.Floors, &root.Grants, &root.Changes} {
		*counter = max(*counter, least)
	}
	t.changed = true
}

// next gives out a counter's next value.
func (t *txn) next(counter *uint64) uint64 {
	*counter = max(*counter, t.root.Least) + 1
	return *counter
}

// nextStamp returns the stamp that the transaction will have once it has committed.
func (t *txn) nextStamp() *wire.Stamp {
	return &wire.Stamp{Era: t.root.Stamp.GetEra(), Serial: t.root.Stamp.GetSerial() + 1}
}

// forgot reports whether any of the stamps is of a change that the catalog does not have.
// They must have been made before the transaction began.
func (t *txn) forgot(stamps ...*wire.Stamp) bool {
	return slices.ContainsFunc(stamps, func(s *wire.Stamp) bool {
		if s.GetEra() == 0 {
			return false
		}
		last := t.root.Stamp
		if last.GetEra() != s.Era {
			tidied := &wire.Stamp{Serial: t.root.Tidying.GetErasThrough()} // which stands for the eras that have been removed
			last = cmp.Or(get[wire.Stamp](t, numberKey(eraPrefix, s.Era)), tidied)
		}
		return s.Serial > last.GetSerial()
	})
}
