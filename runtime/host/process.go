// Package host is the production environment of the core: goroutines, the real
// clock, TCP and the file system.
//
// A [Process] is one role or one client. The Processes of a program share a
// [Network], and a role that has a disk is handed a [Dir].
//
// This package is implementation and may change.
package host

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/tidemark-log/tidemark/core/env"
)

// ErrStopped is returned by Run once its Process has been stopped.
var ErrStopped = errors.New("the process has been stopped")

// Options configure a Process.
type Options struct {
	// Network is where it listens and dials. Nil gives it one of its own.
	Network *Network
	// Log gets its messages. Nil discards them.
	Log *slog.Logger
	// Clock times everything but Dial. Nil is the real one.
	Clock clock.Clock
}

// Process implements env.Env. Its tasks are goroutines under one lock, which
// they drop while they block.
//
// Run, Stop, Now, Wall, Random and Log may be called from any goroutine. The
// other methods, and the methods of what they return, are for its tasks alone.
type Process struct {
	network *Network
	log     *slog.Logger
	clock   clock.Clock
	started time.Time

	life context.Context // It ends with Stop, for the calls that block outside a Cond.
	end  context.CancelFunc

	mu      sync.Mutex
	caller  context.Context // This is the context of the task that has locked mu.
	stopped bool
	tasks   int
	drained sync.Cond // It signals that the last task of a stopped process has ended.

	pending   []afterUnlock
	waiters   []*waiter // These are all that were ever made, for Stop to wake.
	spare     []*waiter
	sleepers  cond // It is never broadcast.
	listeners []*listener
	conns     map[*conn]struct{}
}

var _ env.Env = (*Process)(nil)

// unwind is the panic that ends a task early, and says why.
type unwind struct{ cause error }

// NewProcess returns a Process with no tasks.
func NewProcess(o Options) *Process {
	p := &Process{network: o.Network, log: orDiscard(o.Log), clock: o.Clock, conns: map[*conn]struct{}{}}
	if p.network == nil {
		p.network = NewNetwork(NetworkOptions{Log: o.Log})
	}
	if p.clock == nil {
		p.clock = clock.New()
	}
	p.started = p.clock.Now()
	p.life, p.end = context.WithCancel(context.Background())
	p.drained.L = &p.mu
	p.sleepers.process = p
	return p
}

func orDiscard(log *slog.Logger) *slog.Logger { return cmp.Or(log, slog.New(slog.DiscardHandler)) }

// Run runs fn as a task on the caller's goroutine. It must not be called by a
// task of the same Process.
//
// Once ctx has ended, a Cond wait or a Sleep unwinds fn, whose deferred calls
// run as part of the task, and Run returns the context's cause. Other blocking
// calls, and the tasks that fn starts, take no notice of ctx.
func (p *Process) Run(ctx context.Context, fn func()) (err error) {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	p.lock(ctx)
	p.tasks++
	defer func() {
		// The caller may recover a panic of fn's, so even that frees the lock.
		p.exit()
		err = unwound(recover())
	}()
	p.checkAlive()
	fn()
	return nil
}

// Go starts a task.
func (p *Process) Go(_ string, task func()) {
	p.tasks++
	p.pending = append(p.pending, afterUnlock{start: task})
}

func (p *Process) runTask(task func()) {
	p.lock(context.Background())
	defer func() {
		// A bug keeps the lock, so that no task acts on what it left behind.
		_ = unwound(recover())
		p.exit()
	}()
	p.checkAlive()
	task()
}

// unwound returns why a task was unwound, or nil if it returned. Any other
// panic carries on.
func unwound(recovered any) error {
	if recovered == nil {
		return nil
	}
	if u, ok := recovered.(unwind); ok {
		return u.cause
	}
	panic(recovered)
}

func (p *Process) exit() {
	p.tasks--
	p.caller = nil
	if p.stopped && p.tasks == 0 {
		p.drained.Broadcast()
	}
	p.unlock()
}

// Stop unwinds every task at its next blocking call, closes all that the
// Process has on the network, and waits for its tasks and their offloaded work.
// It may be repeated. A task must not call it.
func (p *Process) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
	p.end()
	for _, w := range p.waiters {
		w.wake()
	}
	p.disconnect()
	for p.tasks > 0 {
		p.drained.Wait()
	}
	p.disconnect() // Deferred calls may have opened more.
}

// Offload runs work on the task's own goroutine while other tasks have the lock.
func (p *Process) Offload(work func()) {
	p.unlocked(work)
	p.checkAlive()
}

// Cores counts those that the process may use.
func (*Process) Cores() int { return min(runtime.NumCPU(), runtime.GOMAXPROCS(0)) }

// Resume takes the lock for a part of offloaded work. That takes no notice of a caller's context.
func (p *Process) Resume(part func()) {
	p.lock(context.Background())
	defer p.unlock()
	p.checkAlive()
	part()
}

// unlocked gives way to other tasks while it runs work. It takes the lock back
// even if work panics, for the task's deferred calls.
func (p *Process) unlocked(work func()) {
	p.checkAlive()
	defer p.lock(p.caller)
	p.unlock()
	work()
}

func (p *Process) lock(caller context.Context) {
	p.mu.Lock()
	p.caller = caller
}

func (p *Process) checkAlive() {
	if p.stopped {
		panic(unwind{ErrStopped})
	}
}

// Now reads the monotonic clock.
func (p *Process) Now() env.Instant { return env.Instant(p.clock.Since(p.started)) + 1 }

// Wall returns Unix time in nanoseconds.
func (p *Process) Wall() int64 { return p.clock.Now().UnixNano() }

// Random returns 64 random bits.
func (p *Process) Random() uint64 { return rand.Uint64() }

// Unlucky returns false: bad luck is for the simulator.
func (*Process) Unlucky(string) bool { return false }

// Knob returns the usual size.
func (*Process) Knob(_ string, usual, _ int) int { return usual }

// Probe does nothing.
func (*Process) Probe(string) {}

// Log returns the logger for messages to the operator.
func (p *Process) Log() *slog.Logger { return p.log }
