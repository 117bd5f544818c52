package visor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/member"
	"github.com/tidemark-log/tidemark/core/wire"
)

// A catalog that has gone back mends itself in an inquiry. Every keeper testifies, and then a
// grapher does for the archive. Until they have, nothing is created, acquired or called complete.
//
// Keepers refuse the seals from before the inquiry, and testify only after that. So a writer
// whose seat is forgotten either has its events in a testimony, or must acquire a new seat.

// Doubt opens an inquiry in a catalog that no visor is using, and that may lack its last changes.
func Doubt(catalog env.Catalog, random uint64, wall int64) error {
	_, err := transact(catalog, &author{random: random, wall: wall}, func(t *txn) (*wire.Empty, error) {
		if t.root.Cluster != 0 { // or else it is empty, and the witnesses are of another cluster
			t.openInquiry("it was recovered from one visor")
		}
		return nil, nil
	})
	return err
}

// openInquiry starts afresh if one is open.
func (t *txn) openInquiry(cause string) {
	root, before := t.root, t.root.Inquiry
	t.beginEra()
	root.Inquiry = &wire.Inquiry{Id: root.Stamp.Era, Open: true, Cause: cause, Incarnations: root.Incarnations, Positions: before.GetPositions()}
	if before.GetOpen() {
		root.Inquiry.Incarnations = before.Incarnations
	}
	for _, m := range all[wire.Member](t, rolePrefix(wire.Role_KEEPER)) {
		if !m.Gone() {
			root.Inquiry.Awaited = append(root.Inquiry.Awaited, m.Id)
		}
	}
}

// doubt returns what an open inquiry waits for, or "".
func (t *txn) doubt() string {
	inquiry := t.root.Inquiry
	if !inquiry.GetOpen() {
		return ""
	}
	awaited := "a grapher has read the archive; start one if none runs, and see 'tidemark status'"
	if len(inquiry.Awaited) > 0 {
		awaited = fmt.Sprintf("keeper %x has said what it knows; start it, or if its disk is lost run 'tidemark keeper forget %[1]x'", inquiry.Awaited[0])
	}
	return fmt.Sprintf("the catalog may lack its last changes (%s), and waits until %s", inquiry.Cause, awaited)
}

// undoubted returns an error while an inquiry is open.
func undoubted(t *txn) error {
	if doubt := t.doubt(); doubt != "" {
		return errs.New(errs.Busy, "%s", doubt)
	}
	return nil
}

// lastCall is how long a visor that has started keeps an inquiry open for keepers of which nobody knows.
const lastCall = 2 * member.Interval

// summon checks a member's stamps, and returns nil unless it is to testify.
func summon(t *txn, request *wire.HeartbeatRequest, mayEnd bool) *wire.Summons {
	m := request.Member
	knowsMore := t.forgot(request.Stamps...)
	if knowsMore && !t.root.Inquiry.GetOpen() {
		t.openInquiry(m.Label() + " remembers later ones")
	}
	inquiry := t.root.Inquiry
	awaited := m.Role == wire.Role_KEEPER && slices.Contains(inquiry.GetAwaited(), m.Id)
	switch {
	case !inquiry.GetOpen():
		return nil
	case knowsMore && m.Role == wire.Role_KEEPER:
		// The catalog may have forgotten the keeper itself. One that has left may be wiped at any time.
		if !cmp.Or(keeperRecord(t, m.Id), traceOf(t, m.Id)).Gone() {
			await(t, m.Id)
		}
		return &wire.Summons{}
	case knowsMore, awaited:
		return &wire.Summons{}
	case m.Role == wire.Role_GRAPHER && len(inquiry.Awaited) == 0 && mayEnd:
		return &wire.Summons{Archive: true, Positions: inquiry.Positions}
	default:
		return nil
	}
}

// await puts a keeper on the list of those that have yet to testify.
func await(t *txn, keeper uint64) {
	inquiry := t.root.Inquiry
	if !slices.Contains(inquiry.Awaited, keeper) {
		inquiry.Awaited, t.changed = append(inquiry.Awaited, keeper), true
	}
}

// excuse takes a keeper off the list of those that are awaited, and reports whether it was there.
func excuse(t *txn, keeper uint64) bool {
	inquiry := t.root.Inquiry
	i := slices.Index(inquiry.GetAwaited(), keeper)
	if i >= 0 {
		inquiry.Awaited, t.changed = slices.Delete(inquiry.Awaited, i, i+1), true
	}
	return i >= 0
}

// excuseDrained lets a keeper's last handover stand for its testimony, since it may be wiped from now on.
func excuseDrained(t *txn, m *wire.Member) {
	if excuse(t, m.Id) {
		raisePositions(t, m.Membership.Handover.Positions)
	}
}

func raisePositions(t *txn, more manifest.Positions) {
	positions := manifest.Positions{}
	positions.Raise(t.root.Inquiry.Positions)
	positions.Raise(more)
	t.root.Inquiry.Positions, t.changed = positions, true
}

// mending is a step in taking in a testimony. It is repeated until it writes nothing.
type mending func(t *txn) error

// testify takes in a page. Each step can be repeated, and witnesses can come in any order.
func (v *Visor) testify(page *wire.Testimony) (*wire.Stamp, error) {
	if max(len(page.Memory.GetDrops()), len(page.Chronicles), len(page.Stories), len(page.Classes)) > wire.MaxTestified {
		return nil, errs.New(errs.InvalidArgument, "a page of a testimony has at most %d of a kind", wire.MaxTestified)
	}
	steps, at := mendings(page, uint32(v.settings.KeeperCopies)), v.readClock()
	if page.Last {
		steps = append(steps, func(t *txn) error { return conclude(t, page, at) })
	}
	for _, step := range steps {
		if err := v.mend(page.Inquiry, step); err != nil {
			return nil, err
		}
	}
	if page.Archive {
		cluster, _ := v.members(nil)
		v.env.Go("prompt", func() { v.prompt(cluster.GetMembers(), func(*wire.Member) bool { return true }) })
	}
	return v.author.seen, nil
}

func (v *Visor) mend(inquiry uint64, step mending) error {
	for {
		wrote, err := change(v, func(t *txn) (bool, error) {
			if t.root.Inquiry.GetId() != inquiry || !t.root.Inquiry.GetOpen() {
				return false, errs.New(errs.Interrupted, "the inquiry has ended")
			}
			err := step(t)
			return len(t.writes) > 0, err
		})
		if err != nil || !wrote {
			return err
		}
	}
}

// conclude ends a witness's testimony, and with the archive's the inquiry.
func conclude(t *txn, page *wire.Testimony, at reading) error {
	inquiry := t.root.Inquiry
	covered := manifest.Positions(page.Positions).Covers(inquiry.Positions)
	raisePositions(t, page.Positions)
	excuse(t, page.Keeper)
	recallRetained(t, page.AsOf, !page.RetentionLost)
	if page.AsOf != nil && t.forgot(page.AsOf) {
		setLayout(t, page.Layout)
	}
	if page.Archive && covered && len(inquiry.Awaited) == 0 {
		// With an id of its own, the end cannot be taken for one in a history that goes back to the middle.
		inquiry.Open, inquiry.Id = false, t.author.random|1
		noteLoadLoss(t, at)
	}
	return nil
}

// usable returns an error while the catalog's stories are not to be gone by.
func usable(t *txn) error { return cmp.Or(checkNoFounding(t), undoubted(t)) }
