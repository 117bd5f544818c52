package env

import "time"

// Luck lets the simulator steer the core into rare paths, and see that it got
// there. In production no call has an effect. None blocks.
//
// Names are string literals, which is how the simulator's list of them is made.
type Luck interface {
	// Unlucky offers a choice that is always legal and seldom wise, such as a
	// short batch or a needless retry. In production it returns false.
	Unlucky(site string) bool
	// Knob returns a size that no answer depends on, such as that of a page. In production that is
	// the usual one. A simulated run may have any from the least on, and then has it throughout.
	Knob(name string, usual, least int) int
	// Probe says that a rare path has been taken.
	Probe(name string)
}

// Dawdle blocks for up to most, if the site is unlucky.
func Dawdle(e Env, site string, most time.Duration) {
	if e.Unlucky(site) {
		e.Sleep(time.Duration(e.Random() % uint64(most)))
	}
}
