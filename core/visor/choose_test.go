package visor

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/wire"
)

func silent(m *wire.Member) *wire.Member {
	m.Silent = true
	return m
}

func TestWhichKeepersAClientGets(t *testing.T) {
	draining := keeper(5, 1)
	draining.Membership = &wire.Membership{Stage: wire.Membership_DRAINING}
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
		for _, m := range chooseKeepers(c.members, func(m *wire.Member) string { return fmt.Sprint(m.Id) }, c.group, c.client, c.copies, c.avoid) {
			got = append(got, m.Id)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestCopiesAreSpreadOverTheHostsThatWork(t *testing.T) {
	for _, c := range []struct {
		addresses string // a keeper with an exclamation mark is silent
		copies    int
		want      []int // how many copies the hosts get, in rising order
	}{
		{"a:1 a:2 b:1 b:2", 2, []int{1, 1}},
		{"a:1 A:2 a:3 b:1", 2, []int{1, 1}},
		{"[::1]:1 [::1]:2 [::2]:1 [::2]:2 [::3]:1", 3, []int{1, 1, 1}},
		{"a:1 a:2 a:3 b:1 b:2 b:3", 3, []int{1, 2}},
		{"a:1 a:2 a:3", 2, []int{2}},
		{"a:1 a:2 b:1!", 2, []int{2}},
	} {
		var members []*wire.Member
		for i, address := range strings.Fields(c.addresses) {
			m := keeper(uint64(i+1), uint32(1+i/3))
			m.Address, m.Silent = strings.CutSuffix(address, "!")
			m.Address += "/keeper-0"
			members = append(members, m)
		}
		hostOf := new(Visor).hostOf
		for client := range uint64(len(members)) {
			copiesOn := map[string]int{}
			for _, m := range chooseKeepers(members, hostOf, 1, client, c.copies, nil) {
				copiesOn[hostOf(m)]++
			}
			if got := slices.Sorted(maps.Values(copiesOn)); !slices.Equal(got, c.want) {
				t.Errorf("client %d of %s: got %v, want %v", client, c.addresses, copiesOn, c.want)
			}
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
