// Package env is everything that the core may ask of the world. The simulator
// and the production host each implement it, and differ in nothing else.
//
// This package is implementation and may change.
package env

import (
	"log/slog"
	"time"
)

// Env is the world as one role, or one client, sees it. Disks and the catalog
// are handed separately to the roles that have them.
type Env interface {
	Tasks
	Clock
	Network
	Luck

	// Random returns 64 random bits.
	Random() uint64
	// Log returns the logger for messages to the operator.
	Log() *slog.Logger
}

// Tasks schedules a role's tasks. They run one at a time, and give way only
// inside the calls documented as blocking, so between two such calls a task
// has the role's state to itself.
//
// A role is never asked to return. When its process ends, every blocking call
// panics with a value that the scheduler recovers, and goes on doing so in
// deferred calls. Tasks must not recover it.
type Tasks interface {
	// Go starts a task. The name appears in traces. It does not block.
	Go(name string, task func())
	// NewCond returns a condition for the role's tasks to wait on.
	NewCond() Cond
	// Sleep blocks for d on the monotonic clock.
	Sleep(d time.Duration)
	// CheckWanted ends the task, as a wait would, if whoever runs it has given it up. It does not block.
	CheckWanted()
	// Offload blocks while work runs beside the role's tasks. It is for heavy
	// computation and for all calls to an FS or a Catalog. Work may touch only
	// what it was handed, and of the Env only Log and Resume.
	Offload(work func())
	// Cores returns how many pieces of offloaded computation can run at once.
	Cores() int
	// Resume is for offloaded work that needs the network. It blocks while part
	// runs as the task that offloaded the work, with all that a task may do.
	Resume(part func())
}

// Cond lets tasks wait for a change in their role's state. A wait may end for
// no reason, so callers loop over their condition.
type Cond interface {
	// Wait blocks until the next Broadcast.
	Wait()
	// WaitUntil is Wait with a deadline. It returns false, without blocking,
	// if the deadline has already passed, and otherwise true.
	WaitUntil(deadline Instant) bool
	// Broadcast wakes every waiting task. It does not block.
	Broadcast()
}

// Instant is a reading of the monotonic clock. It is positive, and means
// nothing outside the process that read it.
type Instant int64

// Add returns the instant d after t.
func (t Instant) Add(d time.Duration) Instant { return t + Instant(d) }

// Sub returns the time from u to t.
func (t Instant) Sub(u Instant) time.Duration { return time.Duration(t - u) }

// Clock keeps the two kinds of time apart.
type Clock interface {
	// Now never goes back. Every timeout and lease uses it.
	Now() Instant
	// Wall is Unix time in nanoseconds. It may step either way.
	Wall() int64
}

// Await blocks until done returns true or the deadline passes, and returns
// done's last answer.
func Await(c Cond, deadline Instant, done func() bool) bool {
	for !done() {
		if !c.WaitUntil(deadline) {
			return false
		}
	}
	return true
}

// Do offloads work that returns only an error.
func Do(t Tasks, work func() error) (err error) {
	t.Offload(func() { err = work() })
	return err
}

// Get offloads work that returns a value.
func Get[T any](t Tasks, work func() (T, error)) (T, error) {
	var result struct { // one allocation for both
		value T
		err   error
	}
	t.Offload(func() { result.value, result.err = work() })
	return result.value, result.err
}
