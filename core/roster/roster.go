// Package roster decides what the absence of some keepers means for a story.
//
// An acknowledged event is on as many keepers as it has copies, and each of those
// either holds it or can name the manifest positions that cover it. So one of them
// is enough, and an event is out of reach only if all are absent.
//
// A keeper that the operator has forgotten is absent for good, and that would use
// up the margin for good. So each of the others hands over: it refuses batches whose
// other copies go to the forgotten one, moves what it has to the archive, and leaves
// its positions in the catalog. From then on, no event depends on that pair.
//
// What a keeper has lost from its WAL is a hole, which counts as a forgotten keeper. One
// that has stopped cleanly rests: the positions that it has left stand in for it.
//
// This package is implementation and may change.
package roster

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Roster is the keepers that may have some events.
type Roster []Seat

// Seat is a keeper, and the fewest copies that an event it acknowledged may have.
type Seat struct {
	*wire.Member
	Copies int
}

// Of returns the roster of each story in a lookup.
func Of(entries *wire.LookupReply) []Roster {
	rosters := make([]Roster, len(entries.Entries))
	for i, entry := range entries.Entries {
		for _, seat := range entry.Seats {
			rosters[i] = append(rosters[i], Seat{entries.Keeper(seat.Keeper), int(seat.Copies)})
		}
	}
	return rosters
}

// OfCluster returns a roster that stands for all stories together.
func OfCluster(members []*wire.Member) (r Roster) {
	for _, m := range members {
		if copies := m.GetMembership().GetCopies(); copies > 0 {
			r = append(r, Seat{m, int(copies)})
		}
	}
	return r
}

// Present returns the keepers that have neither left the cluster nor stopped cleanly.
func (r Roster) Present() (keepers []*wire.Member) {
	for _, s := range r {
		if s.present() {
			keepers = append(keepers, s.Member)
		}
	}
	return keepers
}

// HandedOver returns the positions that the keepers have left in the catalog, and a
// time above those of all the events that only the archive may know of.
func (r Roster) HandedOver() (positions manifest.Positions, timeEnd uint64) {
	positions = manifest.Positions{}
	for _, s := range r {
		for _, each := range []*wire.Handover{s.handover(), s.GetMembership().GetRest()} {
			positions.Raise(each.GetPositions())
			timeEnd = max(timeEnd, each.GetTimeEnd())
		}
		if s.forgotten() {
			timeEnd = math.MaxUint64 // it may have been the only one to archive some, and has not said up to when
		}
	}
	return positions, timeEnd
}

func (s Seat) handover() *wire.Handover { return s.GetMembership().GetHandover() }

// keeper is the same for a keeper and the holes in its WAL, which together have one copy of an event.
func (s Seat) keeper() uint64 { return cmp.Or(s.GetMembership().GetHole().GetKeeper(), s.Id) }

func (s Seat) present() bool { return !s.Gone() && !s.Resting() }

func (s Seat) forgotten() bool { return s.Stage() == wire.Membership_FORGOTTEN }

func (s Seat) hasHandedOverFor(other Seat) bool {
	return other.forgotten() && s.handover().GetLosses() >= other.Membership.Loss
}

// Missing is why keepers that are present cannot be had, by their ids.
type Missing map[uint64]error

// Judge returns the outcome of a read that has the archive up to the handed-over
// positions, and all that the present keepers have, except the missing ones.
func (r Roster) Judge(missing Missing) *wire.Outcome {
	absent, lost := r.absent(missing)
	outcome, state := &wire.Outcome{}, wire.State_DEGRADED
	if lost != nil {
		state = wire.State_PARTIAL
	}
	for _, s := range absent {
		if !s.forgotten() {
			outcome.Lower(state, "%s is missing: %v", s.Label(), missing[s.Id])
		} else if trouble := r.trouble(s, lost); trouble != "" {
			outcome.Lower(state, "%s", trouble)
		}
	}
	return outcome
}

// Trouble returns why a forgotten keeper keeps replays from being complete, or "".
func (r Roster) Trouble(keeper uint64) string {
	forgotten, lost := r.absent(nil)
	if i := slices.IndexFunc(forgotten, func(s Seat) bool { return s.Id == keeper }); i >= 0 {
		return r.trouble(forgotten[i], lost)
	}
	return ""
}

func (r Roster) trouble(s Seat, lost Roster) string {
	cause := s.Label() + " was forgotten"
	if hole := s.Membership.Hole; hole != nil {
		cause = hole.Cause
	}
	switch {
	case slices.Contains(lost, s) && len(lost.Present()) == 0 && !s.Membership.LossAccepted:
		return fmt.Sprintf("%s; some events may have no other copy, and the loss has not been accepted; to go on without them, run 'tidemark keeper accept-loss %x'", cause, s.Id)
	case slices.ContainsFunc(r, func(other Seat) bool { return other.present() && !other.hasHandedOverFor(s) }):
		return cause + "; not all other keepers have flushed since"
	default:
		return ""
	}
}

// absent returns the keepers that cannot be had, and some of them that may have
// every copy of an event, if there are such.
func (r Roster) absent(missing Missing) (absent, lost Roster) {
	for _, s := range r {
		if s.forgotten() || s.present() && missing[s.Id] != nil {
			absent = append(absent, s)
		}
	}
	for copies := 1; copies <= wire.MaxCopies && lost == nil; copies++ {
		lost = absent.allCopies(copies, nil)
	}
	return absent, lost
}

// allCopies returns keepers of r that, with those chosen, could be the only ones
// to know of an event with so many copies. It returns nil if there are none.
func (r Roster) allCopies(copies int, chosen Roster) Roster {
	if len(chosen) == copies {
		if slices.ContainsFunc(chosen, func(s Seat) bool { return !s.GetMembership().GetLossAccepted() }) {
			return chosen
		}
		return nil
	}
	for i, s := range r {
		excludes := func(other Seat) bool {
			return s.keeper() == other.keeper() || s.hasHandedOverFor(other) || other.hasHandedOverFor(s)
		}
		if s.Copies <= copies && !slices.ContainsFunc(chosen, excludes) {
			if all := r[i+1:].allCopies(copies, append(chosen, s)); all != nil {
				return all
			}
		}
	}
	return nil
}

// Verdict returns the worst outcome of any of the rosters.
func Verdict(rosters []Roster, missing Missing) *wire.Outcome {
	outcome := &wire.Outcome{}
	for _, r := range rosters {
		outcome.Absorb(r.Judge(missing))
	}
	return outcome
}
