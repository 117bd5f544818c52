package visor

import (
	"cmp"
	"slices"

	"github.com/tidemark-log/tidemark/core/wire"
)

// Each visor stamps its changes with an era of its own, which has a random id. It begins one before
// its first change, and another when it finds that the catalog has gone back. So no stamp is made
// twice, and the catalog can tell a stamp that it has forgotten from one of its own, whatever their serials.

// maxPaused bounds the eras that the root has besides the latest. A visor whose era has ended begins another.
const maxPaused = 8

// eraPrefix has the last Stamp of each era that has ended.
const eraPrefix = "era/"

const (
	// eraLeap and issuerLeap bound the random steps of the counters, at a new era and when another visor gives out an id.
	eraLeap, issuerLeap = 1 << 20, 1 << 14
	// unheardRise is more than a counter rises between two heartbeats, with all its leaps.
	unheardRise = 1 << 26
)

// processLeap is about a second, since a grapher's number is its start time unless that is too low.
const processLeap = 1 << 30

// beginEra also has the counters leap, so that they miss those of a history that nobody
// remembers. Only that depends on the clock: where a witness does remember, an inquiry raises them.
func (t *txn) beginEra() {
	root := t.root
	if len(root.Paused) == maxPaused {
		t.put(numberKey(eraPrefix, root.Paused[0].Era), root.Paused[0], 0)
		root.Paused = root.Paused[1:]
	}
	t.author.era = (t.author.random + root.Stamp.GetSerial()) | 1
	root.Issuer = t.author.era
	t.enterEra()
	t.passCounters(max(t.pastAll(eraLeap), uint64(max(t.author.wall/1000, 0))))
	if root.Process != 0 { // a grapher starts before the inquiry ends, since that needs one
		root.Process += t.author.random % processLeap
	}
}

// enterEra makes the author's era the latest, and pauses the era that was.
func (t *txn) enterEra() {
	root, own := t.root, t.author.era
	if root.Stamp.GetEra() == own {
		return
	}
	root.Paused = slices.DeleteFunc(root.Paused, func(s *wire.Stamp) bool { return s.Era == own })
	if root.Stamp != nil {
		root.Paused = append(root.Paused, root.Stamp)
	}
	root.Stamp = &wire.Stamp{Era: own, Serial: root.Stamp.GetSerial()}
}

// lastOf returns the last stamp of an era that has not ended, or nil.
func (t *txn) lastOf(era uint64) *wire.Stamp {
	if t.root.Stamp.GetEra() == era {
		return t.root.Stamp
	}
	if i := slices.IndexFunc(t.root.Paused, func(s *wire.Stamp) bool { return s.Era == era }); i >= 0 {
		return t.root.Paused[i]
	}
	return nil
}

// beginIssuing comes before an id is given out. The ids leap if another visor gave out the last.
// That one may have given out more, in a history which the catalog has lost and this visor has not seen.
func (t *txn) beginIssuing() {
	if root := t.root; root.Issuer != t.author.era {
		root.Issuer, root.Least = t.author.era, t.pastAll(issuerLeap)
		root.Clients = root.Least
	}
}

// nextClient gives out a client id.
func (t *txn) nextClient() uint64 {
	t.beginIssuing()
	t.root.Clients++
	t.changed = true
	return t.root.Clients
}

// pastAll returns a random number that is above all counters by half a leap to a whole one.
func (t *txn) pastAll(leap uint64) uint64 { return t.highest() + leap/2 + t.author.random%(leap/2) }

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
	return &wire.Stamp{Era: t.author.era, Serial: t.root.Stamp.GetSerial() + 1}
}

// forgot reports whether any of the stamps is of a change that the catalog does not have.
// They must have been made before the transaction began.
func (t *txn) forgot(stamps ...*wire.Stamp) bool {
	return slices.ContainsFunc(stamps, func(s *wire.Stamp) bool {
		if s.GetEra() == 0 {
			return false
		}
		last := t.lastOf(s.Era)
		if last == nil {
			tidied := &wire.Stamp{Serial: t.root.Tidying.GetErasThrough()} // which stands for the eras that have been removed
			last = cmp.Or(get[wire.Stamp](t, numberKey(eraPrefix, s.Era)), tidied)
		}
		return s.Serial > last.GetSerial()
	})
}

// recall says whether the catalog has lost the change that has a stamp.
func (v *Visor) recall(stamp *wire.Stamp) (*wire.RecallReply, error) {
	return view(v, func(t *txn) (*wire.RecallReply, error) { return &wire.RecallReply{Forgotten: t.forgot(stamp)}, nil })
}
