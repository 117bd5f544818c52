package roster

import (
	"errors"
	"testing"

	"github.com/tidemark-log/tidemark/core/wire"
)

func serving(handedOver uint64) *wire.Membership {
	return &wire.Membership{Handover: &wire.Handover{Losses: handedOver}}
}

func forgotten(loss, handedOver uint64) *wire.Membership {
	t := serving(handedOver)
	t.Stage, t.Loss = wire.Membership_FORGOTTEN, loss
	return t
}

func holeIn(keeper uint64) *wire.Membership {
	t := forgotten(1, 0)
	t.Hole = &wire.Hole{Keeper: keeper}
	return t
}

func accepted(t *wire.Membership) *wire.Membership {
	t.LossAccepted = true
	return t
}

func TestWhatAbsentKeepersMean(t *testing.T) {
	const complete, degraded, partial = wire.State_COMPLETE, wire.State_DEGRADED, wire.State_PARTIAL
	drained := &wire.Membership{Stage: wire.Membership_DRAINED}
	type memberships = []*wire.Membership
	for name, c := range map[string]struct {
		copies      []int
		memberships memberships
		missing     []uint64
		want        wire.State
	}{
		"none":                            {[]int{2, 2}, memberships{nil, nil}, nil, complete},
		"the only copy":                   {[]int{1, 1}, memberships{nil, nil}, []uint64{0}, partial},
		"one of two copies":               {[]int{2, 2, 2}, memberships{nil, nil, nil}, []uint64{0}, degraded},
		"two of two":                      {[]int{2, 2, 2}, memberships{nil, nil, nil}, []uint64{0, 2}, partial},
		"two of three":                    {[]int{3, 3, 3}, memberships{nil, nil, nil}, []uint64{0, 2}, degraded},
		"one from before copies rose":     {[]int{1, 2, 2}, memberships{nil, nil, nil}, []uint64{0}, partial},
		"one from after":                  {[]int{1, 2, 2}, memberships{nil, nil, nil}, []uint64{1}, degraded},
		"a drained one":                   {[]int{1, 1}, memberships{drained, nil}, []uint64{0}, complete},
		"forgotten, before all settle":    {[]int{2, 2, 2}, memberships{forgotten(1, 0), serving(1), nil}, nil, degraded},
		"forgotten, after":                {[]int{2, 2, 2}, memberships{forgotten(1, 0), serving(1), serving(1)}, nil, complete},
		"and one that has not handedOver": {[]int{2, 2, 2}, memberships{forgotten(1, 0), serving(1), nil}, []uint64{2}, partial},
		"and one that has":                {[]int{2, 2, 2}, memberships{forgotten(1, 0), serving(1), nil}, []uint64{1}, degraded},
		"two lost one after another":      {[]int{2, 2, 2}, memberships{forgotten(1, 0), forgotten(2, 1), serving(2)}, nil, complete},
		"one and a hole in its own WAL":   {[]int{2, 2, 2}, memberships{nil, nil, holeIn(1)}, []uint64{1}, degraded},
		"one and a hole in another's":     {[]int{2, 2, 2}, memberships{nil, nil, holeIn(1)}, []uint64{0}, partial},
		"two lost at once":                {[]int{2, 2, 2}, memberships{forgotten(1, 0), forgotten(2, 0), serving(2)}, nil, partial},
		"with half of it accepted":        {[]int{2, 2, 2}, memberships{accepted(forgotten(1, 0)), forgotten(2, 0), serving(2)}, nil, partial},
		"with all of it accepted":         {[]int{2, 2, 2}, memberships{accepted(forgotten(1, 0)), accepted(forgotten(2, 0)), serving(2)}, nil, complete},
		"the only copy, forgotten":        {[]int{1, 1}, memberships{forgotten(1, 0), serving(1)}, nil, partial},
		"accepting one excuses no more":   {[]int{2, 2}, memberships{accepted(forgotten(1, 0)), nil}, []uint64{1}, partial},
	} {
		var r Roster
		for i, copies := range c.copies {
			r = append(r, Seat{&wire.Member{Role: wire.Role_KEEPER, Id: uint64(i), Membership: c.memberships[i]}, copies})
		}
		missing := Missing{}
		for _, id := range c.missing {
			missing[id] = errors.New("down")
		}
		if got := r.Judge(missing); got.State != c.want || (got.State == complete) != (len(got.Reasons) == 0) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
