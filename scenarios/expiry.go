package scenarios

import (
	"slices"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/faults"
	"github.com/tidemark-log/tidemark/sim"
)

// No client asks for an expiry, so it enters the history at the instant at which
// the catalog takes the new floor.

func storyKey(n StoryName) string { return "story/" + name.Dir(n.Chronicle, n.Story) + "/" }

// floor returns the highest that the story's living incarnation has had.
func (cl *cluster) floor(n StoryName) uint64 {
	entry := stored[wire.StoryEntry](cl.catalog.Direct(), storyKey(n))
	return max(entry.GetFloor(), cl.floors[lifeKey{n, entry.GetIncarnation()}])
}

func (cl *cluster) watchCommit(writes []env.Write) {
	if cl.shelves != nil {
		cl.shelves.watchCommit(writes)
	}
	cl.watchCalendar()
	cl.watchLives(writes)
	cl.watchInquiry()
	if !slices.ContainsFunc(writes, func(w env.Write) bool { return w.Op == env.Put && strings.HasPrefix(w.Key, "floor/") }) {
		return
	}
	for _, n := range Stories {
		entry := stored[wire.StoryEntry](cl.catalog.Direct(), storyKey(n))
		life := lifeKey{n, entry.GetIncarnation()}
		if entry.GetFloor() == cl.floors[life] || entry.GetFloor() < cl.floors[life] && len(cl.history.rollbacks) > 0 {
			continue
		}
		o := cl.history.begin(Operation{Client: curatorClient, Op: Expire, Story: n, Incarnation: life.incarnation, Floor: entry.Floor})
		cl.history.end(o, nil)
		cl.world.Fail(cl.checkExpiry(o, entry))
		cl.floors[life] = entry.Floor
	}
}

// curatorClient is the client that the history has for an expiry.
const curatorClient = -1

// checkExpiry makes sure that a floor only rises, and only as the retention in force allows.
// So must one that the catalog has forgotten, unless the floor had been reached before.
func (cl *cluster) checkExpiry(o *Operation, entry *wire.StoryEntry) error {
	retention := cl.retentionOf(o.Story)
	if forgotten, binds := cl.binding.retentions[lifeKey{o.Story, o.Incarnation}]; binds {
		retention = forgotten
	}
	highest := sim.Epoch + int64(cl.world.Now()+cl.sharedLead())
	if retention.GetBytes() == 0 {
		highest -= retention.GetAgeNs()
	}
	if !retention.Limits() || o.Floor < cl.floors[lifeKey{o.Story, o.Incarnation}] || o.Floor > uint64(highest) {
		return violation(CheckRemoved, "the retention {%v} does not allow %v", retention, o)
	}
	if retention.Bytes > 0 && (retention.AgeNs == 0 || o.Floor > uint64(highest-retention.AgeNs)) {
		return cl.checkExpiryBySize(o, retention, entry.Retention == nil)
	}
	return nil
}

// drawRestartsInLeaps has the visors start again during some leaps, which they must then tell from a downtime.
func (c *Case) drawRestartsInLeaps(d dice) {
	for i, f := range c.Faults {
		if f.Kind != faults.ClockLeap || d.oneIn(2) {
			continue
		}
		c.Faults[i].For += 5 * sec // for a round of the curator's afterwards
		for _, host := range numbered("visor", c.Shape.Visors) {
			c.Faults = append(c.Faults, faults.Fault{At: f.At, Kind: faults.Crash, Host: host})
		}
	}
}

// calendar is what the checks know of when the catalog may have been told a wrong time.
type calendar struct {
	cluster   uint64
	foundedAt time.Duration
	trusted   time.Duration // the leaps that an operator has called real
}

func (cl *cluster) watchCalendar() {
	if !cl.leaps() {
		return
	}
	if id := cl.root().GetCluster(); id != cl.calendar.cluster {
		cl.calendar.cluster, cl.calendar.foundedAt = id, cl.world.Now()
	}
}

func (cl *cluster) leaps() bool {
	return slices.ContainsFunc(cl.Faults, func(f faults.Fault) bool { return f.Kind == faults.ClockLeap })
}

// sharedLead bounds how far ahead of the true time an age may count back from. That is as far as
// a visor's clock and a grapher's are ever both ahead, apart from the leaps of all clocks together.
// Those count only if a catalog was founded after one began, and so never knew a better time.
func (cl *cluster) sharedLead() time.Duration {
	leads := map[string]time.Duration{}
	var visors time.Duration
	for _, host := range cl.Hosts().All {
		role, _ := roleOf(host)
		leads[role] = max(leads[role], cl.leadOf(host))
		if role == "visor" {
			visors += cl.leadOf(host)
		}
	}
	if !cl.leaps() {
		return min(leads["visor"], leads["grapher"])
	}
	// A grapher whose clock has leapt no longer holds back what the visors' own errors add up to.
	lead := visors + cl.calendar.trusted
	for _, f := range cl.Faults {
		if f.At <= cl.calendar.foundedAt {
			lead += f.Leap()
		}
	}
	return lead
}

// leadOf bounds how far a host's clock is ever ahead by errors of its own.
func (cl *cluster) leadOf(host string) time.Duration {
	lead := max(cl.Shape.Clocks[host], 0)
	for _, f := range cl.Faults {
		if f.Host == host && f.Kind == faults.ClockStep {
			lead += time.Duration(max(f.Count, 0)) * ms
		} else if f.Host == host && f.Kind == faults.ClockDrift {
			lead += f.For
		}
	}
	return lead
}

// trustClock does what a status asks of an operator whose clocks are right.
func (c *client) trustClock(status *wire.Status) {
	if strings.Contains(status.GetProblem(), "--trust-clock") {
		_ = c.session.TrustClock() // the audit goes on until it has worked
	}
}

// floorAt returns a life's floor at a tick, with or without the expiries that the catalog has forgotten.
func (l *life) floorAt(tick int64, forgotten bool) (floor uint64) {
	for _, o := range l.expiries {
		if o.Call < tick && (!o.Forgotten || forgotten) {
			floor = max(floor, o.Floor)
		}
	}
	return floor
}

// forgottenFloor returns the highest floor that the catalog has lost. The events below it may come back, or not.
func (l *life) forgottenFloor() (floor uint64) {
	for _, o := range l.expiries {
		if o.Forgotten {
			floor = max(floor, o.Floor)
		}
	}
	return floor
}

// checkFloor makes sure that a read has started at a floor that its story had meanwhile.
func (l *life) checkFloor(o *Operation) error {
	if len(o.Events) == 0 && !o.finished(wire.State_DEGRADED) {
		return nil
	}
	if o.Floor < l.floorAt(o.Call, false) {
		return violation(CheckInvented, "events up to %s had expired before %v", describeTime(l.floorAt(o.Call, false)), o)
	}
	if o.Floor > l.floorAt(o.Return, true) {
		return violation(CheckLost, "events had expired only up to %s by the end of %v", describeTime(l.floorAt(o.Return, true)), o)
	}
	return nil
}
