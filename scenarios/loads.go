package scenarios

import (
	"slices"

	"github.com/tidemark-log/tidemark/faults"
)

// CheckLoad fails when a load that is run again gives its lines another time.
const CheckLoad Check = "a load has one time"

// checkLoads holds each run of a load to the runs before it, once one of those has stored a line for good.
func (cl *cluster) checkLoads() error {
	h := cl.history
	if slices.ContainsFunc(cl.Faults, func(f faults.Fault) bool { return f.Kind == faults.ClockLeap }) || cl.beyondRepair() {
		return nil // the week may have passed, or the lines may be lost
	}
	for _, l := range h.lives() {
		appends := slices.DeleteFunc(slices.Clone(h.Operations), func(o *Operation) bool { return !o.Untimed || o.Incarnation != l.incarnation })
		for i, o := range appends {
			known := slices.ContainsFunc(appends[:i], func(earlier *Operation) bool { return earlier.Event.Time() == o.Event.Time() })
			stored := slices.IndexFunc(appends[:i], func(earlier *Operation) bool {
				e := l.byRecord[string(earlier.Event)]
				expired := slices.ContainsFunc(l.expiries, func(x *Operation) bool { return x.Floor > earlier.Event.Time() })
				return earlier.Err == nil && earlier.Return < o.Asked && !e.frail && !e.unwitnessed && !expired
			})
			if !known && stored >= 0 && !h.dark(o.Asked, o.Call) && h.mustLive(lifeKey{l.story, l.incarnation}, o.Call) {
				return violation(CheckLoad, "the second repeats the load of the first, at another time:\n\t%v\n\t%v", appends[stored], o)
			}
		}
	}
	return nil
}
