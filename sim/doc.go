// Package sim is a deterministic world for the core to run in: a scheduler,
// clocks, a network, disks, NFS and a catalog, all driven by one seed.
//
// A [World] has hosts, a [Host] has processes and disks, and a [Process] is an
// env.Env. Tasks are coroutines, of which exactly one runs at a time, so nothing
// here takes a lock, and a World belongs to the goroutine that calls Run. Time
// is a number that jumps to the next timer once every task is blocked.
//
// One seed gives one history, whatever the machine, GOMAXPROCS or the race
// detector do. [World.Hash] sums that history up, and the trace spells it out.
//
// Where package env leaves room, the simulator takes it: waits end for no
// reason, calls that may block give way when they need not, and a power cut
// spares only what was promised. Where env forbids something, the task that
// does it panics, and Run reports it.
//
// This package is implementation and may change.
package sim
