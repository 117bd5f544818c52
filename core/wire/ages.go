package wire

import (
	"cmp"
	"slices"
	"time"
)

// Of returns how long a story's events are kept, or 0 if age does not limit that. The ages may be nil.
func (a *Ages) Of(s *Story) time.Duration {
	if s.Incarnation <= a.GetSpared() {
		return 0
	}
	byIncarnation := func(own *Ages_Story, incarnation uint64) int { return cmp.Compare(own.Incarnation, incarnation) }
	if i, found := slices.BinarySearchFunc(a.GetStories(), s.Incarnation, byIncarnation); found {
		return time.Duration(a.Stories[i].AgeNs)
	}
	return time.Duration(a.chronicle(s.Chronicle).GetAgeNs())
}

// LimitsOf returns a chronicle's limits, or nil. The ages may be nil.
func (a *Ages) LimitsOf(chronicle string) *Limits { return a.chronicle(chronicle).GetLimits() }

func (a *Ages) chronicle(name string) *Ages_Chronicle {
	byName := func(c *Ages_Chronicle, name string) int { return cmp.Compare(c.Name, name) }
	if i, found := slices.BinarySearchFunc(a.GetChronicles(), name, byName); found {
		return a.Chronicles[i]
	}
	return nil
}
