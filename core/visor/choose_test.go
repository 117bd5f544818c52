package visor

import (
	"slices"
	"testing"

	"github.com/tidemark-log/tidemark/core/wire"
)

func silent(m *wire.Member) *wire.Member {
	m.Silent = true
	return m
}

func TestWhichKeepersAClientGets(t *testing.T) {
	draining := keeper(5, 1)
	draining.Tenure = &wire.Tenure{Stage: wire.Tenure_DRAINING}
	healthy := []*wire.Member{grapher(1), keeper(1, 1), keeper(2, 1), keeper(3, 1), keeper(4, 2), draining}
	ailing := []*wire.Member{keeper(1, 1), silent(keeper(2, 1)), keeper(4, 2)}
	for name, c := range map[string]struct {
		members     []*wire.Member
		group       uint32
		client      uint64
		copies      int
		avoid, want []uint64
	}{
		"the group's own":                       {healthy, 1, 0, 2, nil, []uint64{1, 2}},
		"in turns":                              {healthy, 1, 2, 2, nil, []uint64{3, 1}},
		"of any group for a new story":          {healthy, 0, 3, 1, nil, []uint64{4}},
		"the one that works stays":              {healthy, 1, 0, 2, []uint64{1}, []uint64{2, 3}},
		"another group's before a silent one":   {ailing, 1, 1, 2, nil, []uint64{1, 4}},
		"one that failed before a silent one":   {ailing, 1, 1, 2, []uint64{1}, []uint64{4, 1}},
		"a silent one rather than none":         {ailing, 1, 0, 3, nil, []uint64{1, 4, 2}},
		"too few rather than one that drains":   {healthy[4:], 1, 0, 2, nil, []uint64{4}},
		"a group that is heard from if any is":  {ailing[1:], 0, 0, 1, nil, []uint64{4}},
		"none if all that have joined do drain": {healthy[5:], 0, 0, 1, nil, nil},
	} {
		var got []uint64
		for _, m := range chooseKeepers(c.members, c.group, c.client, c.copies, c.avoid) {
			got = append(got, m.Id)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestWhichGrapherAKeeperGets(t *testing.T) {
	of := func(group uint32, process uint64) *wire.Member { return &wire.Member{Group: group, Process: process} }
	for name, c := range map[string]struct {
		graphers []*wire.Member
		want     uint64
	}{
		"none":                         {nil, 0},
		"its group's newest":           {[]*wire.Member{of(1, 5), of(2, 9), of(1, 7), of(1, 6)}, 7},
		"that is heard from":           {[]*wire.Member{of(1, 5), of(2, 9), silent(of(1, 7))}, 5},
		"and can write":                {[]*wire.Member{of(2, 4), {Group: 1, Process: 7, Ailing: true}}, 4},
		"and is not avoided":           {[]*wire.Member{of(2, 4), of(1, 99)}, 4},
		"or else another group's":      {[]*wire.Member{silent(of(1, 5)), silent(of(3, 8)), of(2, 4)}, 4},
		"its own if all seem to be so": {[]*wire.Member{silent(of(1, 5)), silent(of(2, 9))}, 5},
	} {
		if got := chooseGrapher(c.graphers, 1, 99); got.GetProcess() != c.want {
			t.Errorf("%s: got %v, want process %d", name, got, c.want)
		}
	}
}
