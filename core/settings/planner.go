package settings

import (
	"time"
)

// Caps limits a store's concurrent transfers in one direction, by their reason:
// no redundancy left, other repair, rebalancing over a narrow gap, over a wide
// one, and a waiting client.
type Caps = [5]float64

// Planner configures the repair of an archive on stores. The planner takes the
// values as they are; package config brings an operator's into range.
type Planner struct {
	// QueueLength is how many entries the nine queues share.
	QueueLength int `key:"priority_queues_length"`
	// LoopMinTime is the least time that a pass over all objects takes.
	LoopMinTime time.Duration `key:"chunks_loop_min_time"`
	// LoopMaxRate is how many objects a second the queues examine, and how
	// many the scan does.
	LoopMaxRate int  `key:"chunks_loop_max_cps"`
	WriteCaps   Caps `key:"chunks_write_rep_limit"`
	ReadCaps    Caps `key:"chunks_read_rep_limit"`
	// InitialDelay is how long a new planner waits for stores to turn up.
	InitialDelay time.Duration `key:"replications_delay_init"`
	// Topology is 1 to read from the nearest source, and 2 to prefer also a
	// destination in a rack that has one.
	Topology int `key:"replications_respect_topology"`
	// AcceptableDifference is the gap in usage, in percentage points, up to
	// which rebalancing only trickles.
	AcceptableDifference float64 `key:"acceptable_percentage_difference"`
	// SoftDeletes and HardDeletes bound the cap on a store's concurrent
	// deletions. A HardDeletes of 0 is unset.
	SoftDeletes int `key:"chunks_soft_del_limit"`
	HardDeletes int `key:"chunks_hard_del_limit"`
	// Strict makes endangered objects wait out every pause, and picks among
	// equal stores at random and not the least busy.
	Strict bool `key:"repair_strict"`

	OneQueue bool // all work waits in one line: the baseline that the queues are measured against
}

// DefaultPlanner returns the planner's defaults.
func DefaultPlanner() Planner {
	return Planner{
		QueueLength:          1_000_000,
		LoopMinTime:          300 * time.Second,
		LoopMaxRate:          100_000,
		WriteCaps:            Caps{2, 1, 1, 4, 4},
		ReadCaps:             Caps{10, 5, 2, 5, 10},
		InitialDelay:         60 * time.Second,
		AcceptableDifference: 1,
		SoftDeletes:          10,
	}
}

// DeleteLimits returns the soft and hard limits that apply.
func (p Planner) DeleteLimits() (soft, hard int) {
	if p.HardDeletes <= 0 {
		return p.SoftDeletes, 3 * p.SoftDeletes
	}
	return min(p.SoftDeletes, p.HardDeletes), p.HardDeletes
}
