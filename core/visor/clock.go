package visor

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/wire"
)

// A floor never comes down, so events do not expire by the wall clock, which may leap on all
// hosts at once. They expire by the catalog's reckoning, which advances with a visor's monotonic
// clock. Only the time between one visor process and the next has to be taken from the wall clock.
const (
	// briefGap is a gap between two processes that is believed at once. It covers a restart, and recordEvery.
	briefGap = 5 * time.Minute
	// longestDowntime is the longest gap that is believed without an operator.
	longestDowntime = 7 * 24 * time.Hour
	// probation is how long the clock must stand by a gap, so that a host which boots with
	// a wrong clock has time to be corrected.
	probation = time.Hour
	// clockSlack is how far the clock may be from the reckoning before that counts as a leap.
	clockSlack = time.Hour
	// recordEvery is how stale the catalog's reckoning may get while nothing happens to the clock.
	recordEvery = time.Minute
)

// reading is what one visor process sees of the time.
type reading struct {
	visor   uint64
	instant env.Instant
	wall    int64
	steady  int64 // the wall clock, less any leap ahead since the process started
}

func (v *Visor) readClock() reading {
	now, wall := v.env.Now(), v.env.Wall()
	return reading{v.process, now, wall, min(wall, v.startedWall+int64(now.Sub(v.started)))}
}

// trusting returns the reckoning which says that the time is t at the reading.
func (at reading) trusting(t int64) *wire.Reckoning {
	return &wire.Reckoning{Time: t, Wall: at.wall, Visor: at.visor, Instant: int64(at.instant)}
}

// reckon returns what a reckoning has become by a reading. A catalog from before there were any has nil.
func reckon(last *wire.Reckoning, at reading) *wire.Reckoning {
	if last == nil {
		return at.trusting(at.steady)
	}
	r := at.trusting(last.Time)
	r.DowntimeNs, r.WaitedNs = last.DowntimeNs, last.WaitedNs
	if at.visor == last.Visor {
		passed := int64(at.instant) - last.Instant
		r.Time, r.WaitedNs = r.Time+passed, r.WaitedNs+passed
	} else if stillLeapt := leapOf(last) > 0 && at.steady > last.Wall-int64(clockSlack); !stillLeapt {
		bridge(r, time.Duration(at.steady-r.Time-r.DowntimeNs))
	}
	r.DowntimeNs = max(min(r.DowntimeNs, r.Wall-r.Time), 0) // a clock that comes back takes its claim with it
	if !onProbation(last) || !onProbation(r) {
		r.WaitedNs = 0
	}
	if r.WaitedNs >= int64(probation) {
		return at.trusting(presumed(r))
	}
	return r
}

// bridge accounts for a gap in which no visor was counting.
func bridge(r *wire.Reckoning, gap time.Duration) {
	switch {
	case gap <= 0 || gap > longestDowntime:
	case gap <= briefGap:
		r.Time += int64(gap)
	default:
		r.DowntimeNs, r.WaitedNs = r.DowntimeNs+int64(gap), 0
	}
}

// onProbation reports whether the reckoning is to follow the clock if that stays where it is:
// ahead by some downtime, or behind. To follow it back deletes nothing.
func onProbation(r *wire.Reckoning) bool {
	return r.DowntimeNs > 0 || r.Wall < r.Time-int64(clockSlack)
}

// sure returns the time by which events may expire.
func sure(r *wire.Reckoning) int64 { return min(r.Time, r.Wall) }

// presumed returns the time by which events may expire when an operator asks for that.
func presumed(r *wire.Reckoning) int64 { return min(r.Time+r.DowntimeNs, r.Wall) }

// elapsed returns the latest that the time may be. Unlike presumed, it does not go back with the clock.
func elapsed(r *wire.Reckoning) int64 { return r.Time + r.DowntimeNs }

func (t *txn) elapsed(at reading) int64 { return elapsed(reckon(t.root.Reckoning, at)) }

// leapOf returns how far the clock is ahead without an explanation, or 0 if that is not far.
func leapOf(r *wire.Reckoning) time.Duration {
	if leap := time.Duration(r.Wall - presumed(r)); leap > clockSlack {
		return leap
	}
	return 0
}

// keepTime returns the present reckoning, given the catalog's, and records it now and then. The newest visor
// to record it keeps recording it. If visors took turns, each would write at every call, and no probation would ever end.
func (v *Visor) keepTime(last *wire.Reckoning) *wire.Reckoning {
	r := reckon(last, v.readClock())
	var due, written bool
	if r.Visor == last.GetVisor() {
		due = time.Duration(r.Instant-last.Instant) >= recordEvery || (leapOf(r) > 0) != (leapOf(last) > 0)
	} else {
		due = !v.hasKeptTime || v.isAbandoned(last)
	}
	if due {
		err := v.update(func(t *txn) error { // if it fails, the next call tries again
			written = proto.Equal(t.root.Reckoning, last) // a record that is newer than the reading would count some time twice
			if written {
				t.root.Reckoning, t.changed, t.quiet = r, true, true
			}
			return nil
		})
		v.hasKeptTime = v.hasKeptTime || written && err == nil
	}
	return r
}

// lastRecord is the catalog's reckoning, and since when a visor has seen it unchanged.
type lastRecord struct {
	reckoning *wire.Reckoning
	since     env.Instant
}

// isAbandoned reports whether no visor has recorded the reckoning for so long that this one must, before the gap is too long to be believed at once.
func (v *Visor) isAbandoned(recorded *wire.Reckoning) bool {
	if !proto.Equal(recorded, v.recorded.reckoning) {
		v.recorded = lastRecord{recorded, v.env.Now()}
	}
	return v.env.Now().Sub(v.recorded.since) >= 2*recordEvery
}

// trustClock is the operator's word that the clock is right.
func (v *Visor) trustClock(*wire.Empty) (*wire.Empty, error) {
	at := v.readClock()
	if err := v.redateGrants(at.wall); err != nil {
		return nil, err
	}
	return change(v, func(t *txn) (*wire.Empty, error) {
		t.root.Reckoning, t.changed = at.trusting(at.wall), true
		return &wire.Empty{}, nil
	})
}
