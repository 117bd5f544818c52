package repair

import (
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/env"
)

// Pause is the set of reasons why repair waits, and 0 if it does not.
type Pause uint8

// The reasons for a pause.
const (
	Delayed     Pause = 1 << iota // the planner's initial delay has not passed
	Settling                      // it does not yet know all that the stores hold
	Maintenance                   // every absent store is expected back
)

func (p Pause) String() string {
	var reasons []string
	for i, reason := range []string{"delayed", "settling", "maintenance"} {
		if p&(1<<i) != 0 {
			reasons = append(reasons, reason)
		}
	}
	return strings.Join(reasons, ", ")
}

func (p *Planner) delayEnd() env.Instant { return p.started.Add(p.settings.InitialDelay) }

// Paused returns why repair waits, if it does.
func (p *Planner) Paused() (pause Pause) {
	if p.now < p.delayEnd() {
		pause |= Delayed
	}
	if p.sweep.settling > 0 {
		pause |= Settling
	}
	absent, expected := 0, 0
	for _, s := range p.stores {
		if s.state == Registering {
			pause |= Settling
		}
		if s.state == Disconnected {
			absent, expected = absent+1, expected+one(s.inMaintenance(p.now))
		}
	}
	if absent > 0 && absent == expected {
		pause |= Maintenance
	}
	return pause
}

func (p *Planner) notePause() {
	if pause := p.Paused(); pause != p.pause {
		p.pause = pause
		p.wake()
	}
}

// mayServe reports whether the pause lets any entry of q be worked on.
func (p *Planner) mayServe(q queue) bool {
	return p.pause == 0 || q == clientWaits || q.urgent() && p.pause&Delayed == 0 && !p.settings.Strict
}

// mayWork reports whether the pause lets this entry of a queue that is being
// served be worked on.
func (p *Planner) mayWork(o *object, q queue) bool {
	return p.pause == 0 || q == clientWaits || !p.mayTurnUp(o)
}

// mayTurnUp reports whether what an object lacks may be on a store that is
// expected to report it.
func (p *Planner) mayTurnUp(o *object) bool {
	expected := func(s *store) bool {
		return s.state == Registering || s.state == Disconnected && !s.forgotten && s.inMaintenance(p.now)
	}
	explained := false
	for _, c := range o.pieces {
		d := p.disks.slots[c.disk]
		if d.gone && expected(d.store) {
			return true
		}
		explained = explained || d.gone || !c.valid
	}
	// This planner never saw the lost pieces, so they may be wherever it has not looked.
	return !explained && slices.ContainsFunc(p.stores, func(s *store) bool { return !s.heard && expected(s) })
}
