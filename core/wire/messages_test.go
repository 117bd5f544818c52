package wire

import (
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
)

func TestAScopeIncludesItsStoriesAlone(t *testing.T) {
	story := &Story{Chronicle: "c", Name: "s"}
	for scope, want := range map[*Scope]bool{
		nil: true, story.Scope(): true, {Chronicle: "c"}: true, {Chronicle: "c", Story: new("")}: false, {Chronicle: "d"}: false,
	} {
		if scope.Includes(story) != want {
			t.Errorf("%v: want %v", scope, want)
		}
	}
}

func TestTheEmptyStoryIsNotTheWholeChronicleOnTheWire(t *testing.T) {
	for want, scope := range map[string]*Scope{
		`chronicle "c"`: {Chronicle: "c"}, `story "" of chronicle "c"`: (&Story{Chronicle: "c"}).Scope(),
	} {
		if got := must(Unmarshal[Scope](Marshal(scope))); got.Label() != want || got.Check() != nil {
			t.Errorf("got %s and %v, want %s", got.Label(), got.Check(), want)
		}
	}
	for _, scope := range []*Scope{nil, {Chronicle: "\xff"}, {Story: new(strings.Repeat("s", 256))}} {
		is(t, scope.Check(), errs.InvalidArgument)
	}
}

func TestALookupNoticesAnotherIncarnation(t *testing.T) {
	reply := &LookupReply{
		Entries: []*LookupReply_Entry{{Story: &Story{Incarnation: 3}}, {Story: &Story{Incarnation: 5}}},
		Keepers: []*Member{{Id: 7, Address: "/keeper"}, {Id: 8, Address: "b:2/keeper"}},
	}
	is(t, reply.Expect(nil), nil)
	is(t, reply.Expect(reply.Incarnations()), nil)
	is(t, reply.Expect([]uint64{3, 4}), errs.NotExist)
	reply.Doubt = "the catalog has gone back"
	is(t, reply.Expect([]uint64{3, 4}), errs.NotExist)
	is(t, reply.Expect([]uint64{3, 6}), errs.Busy)
	visors := rpc.NewVisors(nil, []env.Addr{"a:1/visor"})
	beside, apart := visors.Resolve(reply.Keeper(7).Address), visors.Resolve(reply.Keeper(8).Address)
	if beside != "a:1/keeper" || apart != "b:2/keeper" || reply.Keeper(9) != nil {
		t.Errorf("got the keepers %s, %s and %v", beside, apart, reply.Keeper(9))
	}
}

func TestAnOutcomeOnlyGetsWorseAndStaysShort(t *testing.T) {
	var o, other Outcome
	o.Lower(State_DEGRADED, "pin %d", 1)
	is(t, o.Err(), nil)
	other.Lower(State_PARTIAL, "file %s", "\xff")
	other.Lower(State_DEGRADED, "pin 1")
	other.Boundary = 9
	o.Absorb(&other)
	o.Absorb(nil)
	if is(t, o.Err(), errs.Partial); o.Boundary != 9 || strings.Join(o.Reasons, ",") != "pin 1,file \uFFFD" {
		t.Errorf("got %v", &o)
	}
	for n := range 100 {
		o.Lower(State_DEGRADED, "pin %d", n)
	}
	if o.State != State_PARTIAL || len(o.Reasons) != maxReasons+1 || o.Reasons[maxReasons] != "and more" {
		t.Errorf("got %v", &o)
	}
}
