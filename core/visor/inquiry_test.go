package visor

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/wire"
)

func (r *rig) wantProblem(phrase string) {
	r.t.Helper()
	if got := r.problem(); !strings.Contains(got, phrase) || phrase == "" && got != "" {
		r.t.Errorf("the problem is %q, want %q", got, phrase)
	}
}

// testify sends a witness's only page.
func (r *rig) testify(page *wire.Testimony) {
	page.Inquiry, page.Last = r.root().Inquiry.Id, true
	must(call(r, wire.Testify, page))
}

func (r *rig) doubt() { ok(Doubt(r.catalog.Direct(), r.env.Random(), r.env.Wall())) }

func TestAnInquiryHearsEveryKeeperAndThenTheArchive(t *testing.T) {
	play(t, 1, func(r *rig) {
		r.beat(keeper(1, 1))
		r.beat(keeper(2, 1))
		ok(r.create(story("c", "destroyed")))
		putBack := r.snapshot()
		ok(r.create(story("c", "forgotten")))
		ok(r.destroy(story("c", "destroyed"), false))
		forgotten, last := r.incarnation("forgotten"), r.beat(keeper(1, 1))

		putBack("b")
		r.wantProblem("")
		if reply := must(call(r, wire.Heartbeat, &wire.HeartbeatRequest{Cluster: r.cluster, Member: keeper(1, 1), Stamps: []*wire.Stamp{last.Stamp}})); reply.Summons == nil {
			t.Error("the keeper that knows more is not summoned")
		}
		r.testify(&wire.Testimony{
			Keeper: 1, Memory: &wire.Memory{Highest: last.Highest, Drops: last.Drops}, Positions: map[string]uint64{"1": 5},
			Stories: []*wire.Inventory_Story{{Chronicle: "c", Name: "forgotten", Incarnation: forgotten}},
		})
		r.wantProblem("waits until keeper 2 has said what it knows")
		if r.beat(grapher(1)).Summons != nil || r.beat(keeper(1, 1)).Summons != nil || r.beat(keeper(2, 1)).Summons == nil {
			t.Error("another than the awaited keeper is summoned")
		}
		r.is(r.create(story("c", "new")), errs.Busy)
		r.is(errOf(r.list(nil)), errs.Busy)
		r.is(errOf(r.lookup("c", "absent")), errs.Busy)

		r.testify(&wire.Testimony{Keeper: 2})
		r.env.Sleep(lastCall)
		summons := r.beat(grapher(1)).Summons
		r.testify(&wire.Testimony{Archive: true, Positions: map[string]uint64{"1": 4}}) // short of what a keeper has freed
		r.wantProblem("waits until a grapher has read the archive")
		r.testify(&wire.Testimony{Archive: summons.Archive, Positions: summons.Positions})
		r.wantProblem("")

		ok(r.create(story("c", "new")))
		back := must(r.lookup("c", "forgotten"))
		if back.Story.Incarnation != forgotten || wire.SeatOf(back.Seats, 1) == nil || r.incarnation("new") <= last.Highest {
			t.Errorf("the story is back as %v, and a new one has %d after %d", back, r.incarnation("new"), last.Highest)
		}
		if names := must(r.list(new("c"))); !slices.Equal(names, []string{"forgotten", "new"}) {
			t.Errorf("the stories are %q", names)
		}
		r.is(errOf(call(r, wire.Testify, &wire.Testimony{Inquiry: r.root().Inquiry.Id, Last: true})), errs.Interrupted)
	})
}

func TestAnInquiryRevokesOnlyTokensThatAWitnessKnowsToBeGone(t *testing.T) {
	play(t, 1, func(r *rig) {
		issue := func() *wire.Grant {
			return must(call(r, wire.Issue, &wire.IssueRequest{Nonce: r.nonce(), Grant: &wire.Grant{Rights: uint32(wire.Grant_READ)}}))
		}
		_, kept, later := issue(), issue(), issue()
		r.doubt()
		r.testify(&wire.Testimony{Archive: true, Memory: &wire.Memory{GrantsVersion: kept.Version, Bearers: []uint64{kept.Bearer}}})
		left := must(call(r, wire.ListGrants, &wire.Empty{})).Grants
		if len(left) != 2 || left[0].Bearer != kept.Bearer || left[1].Bearer != later.Bearer {
			t.Errorf("the grants are %v, want %v and %v", left, kept, later)
		}
	})
}

func TestAKeeperThatIsForgottenBeforeItTestifiesCountsForEveryStory(t *testing.T) {
	play(t, 1, func(r *rig) {
		r.beat(keeper(1, 1))
		ok(r.create(story("c", "s")))
		r.doubt()
		r.wantProblem("'tidemark keeper forget 1'")
		r.env.Sleep(2 * silentAfter)
		must(call(r, wire.Retire, &wire.RetireRequest{Keeper: 1, Step: wire.RetireRequest_FORGET}))
		r.testify(&wire.Testimony{Archive: true})
		r.wantProblem("")
		if entry := must(r.lookup("c", "s")); wire.SeatOf(entry.Seats, 1) == nil {
			t.Errorf("the story is %v", entry)
		}
	})
}

func TestAVisorNoticesThatItsCatalogHasGoneBackUnderIt(t *testing.T) {
	play(t, 1, func(r *rig) {
		earlier := r.value(rootKey)
		ok(r.create(story("c", "s")))
		r.put(rootKey, earlier)
		r.wantProblem("a visor remembers later ones")
	})
}
