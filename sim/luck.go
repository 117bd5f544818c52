package sim

import "slices"

// badLuckOdds is how seldom a site that is switched on fires.
const badLuckOdds = 4

// SetBadLuck switches the given sites on, and all others off.
func (w *World) SetBadLuck(sites []string) { w.badLuck = sites }

// Unlucky implements env.Luck. A site that fires counts as a probe.
func (p *Process) Unlucky(site string) bool {
	if !slices.Contains(p.world.badLuck, site) || !p.dice.oneIn(badLuckOdds) {
		return false
	}
	p.note("bad luck", site)
	return true
}

// SetKnobs shrinks the given knobs, each to its least size doubled so many times.
func (w *World) SetKnobs(doublings map[string]int) { w.knobs = doublings }

// Knob implements env.Luck. One that is shrunk counts as a probe.
func (p *Process) Knob(name string, usual, least int) int {
	doublings, shrunk := p.world.knobs[name]
	if !shrunk {
		return usual
	}
	p.world.stats.Probes[name]++
	return min(least<<doublings, usual)
}

// Probe implements env.Luck. It leaves no mark on the history, so a new probe
// changes no seed.
func (p *Process) Probe(name string) { p.note("probe", name) }

func (p *Process) note(kind, name string) {
	w := p.world
	w.current.unwindIfDead()
	w.stats.Probes[name]++
	if w.Tracing() {
		w.tracef(w.actor(), "%s: %s", kind, name)
	}
	if w.OnProbe != nil {
		w.OnProbe(p, name)
	}
}
