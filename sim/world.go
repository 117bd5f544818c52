package sim

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
)

// Epoch is the Unix time in nanoseconds at which every world begins: midnight
// UTC on 1 March 2027.
const Epoch int64 = 1_803_859_200e9

const (
	// never is the time of a deadline that needs no timer.
	never time.Duration = math.MaxInt64
	// horizon is the longest wait that ends. It keeps sums of times from overflowing.
	horizon = 50 * 365 * 24 * time.Hour
	// maxBusy bounds the steps and env calls at one instant.
	maxBusy = 1 << 22
)

// Errors that Run returns, wrapped.
var (
	ErrLimit    = errors.New("the time limit has passed")
	ErrIdle     = errors.New("nothing is left to run")
	ErrLivelock = errors.New("livelock: tasks keep running and time stands still")
	errClosed   = errors.New("the world is closed")
)

// World is one simulated history.
type World struct {
	// DescribeFrame, if set, gives a frame's text in the trace.
	DescribeFrame func(env.Frame) string
	// OnLog, if set, sees every message that a process logs, without its attributes.
	OnLog func(process string, level slog.Level, message string)
	// OnSend and OnRecv, if set, see each frame as it leaves and as it is read.
	OnSend, OnRecv func(from, to *Process, f env.Frame)
	// OnProbe, if set, sees each probe that is reached and each piece of bad luck.
	OnProbe func(p *Process, name string)
	// TraceSteps adds a line to the trace for every task switch.
	TraceSteps bool

	now     time.Duration
	timers  timers
	ready   []*task
	current *task      // nil in the scheduler
	spare   []*task    // finished, with their coroutines kept for reuse
	dying   []*Process // dead, and not yet unwound
	busy    int        // steps and env calls since time last moved
	run     *run       // the call of Run that is under way, if any
	failure error

	dice   dice // the scheduler's
	seeds  dice // from which every other part's are forked
	random *rand.Rand
	ids    uint64

	hosts   []*Host
	net     network
	badLuck []string
	knobs   map[string]int

	hash  uint64
	trace io.Writer
	line  []byte
	stats Stats
}

// Stats says how much has happened in a world.
type Stats struct {
	// Steps counts task switches and timers fired.
	Steps uint64
	// Faults counts the faults injected, by kinds such as "net.loss" and "disk.eio".
	Faults map[string]int
	// Probes counts how often each probe was reached, and each site was unlucky.
	Probes map[string]int
}

// New returns an empty world. With a nil trace no text is made, and the history
// and its hash are the same.
func New(seed uint64, trace io.Writer) *World {
	w := &World{seeds: newDice(seed), trace: trace, stats: Stats{Faults: map[string]int{}, Probes: map[string]int{}}}
	w.timers.now, w.dice = &w.now, w.seeds.fork()
	w.net = network{dice: w.seeds.fork(), exposed: map[uint64]*exposure{}}
	callers := w.seeds.fork()
	w.random = rand.New(&callers)
	return w
}

// Now returns the true time since the world began.
func (w *World) Now() time.Duration { return w.now }

// Rand returns a source for the scenario's own choices. Drawing from it does
// not change the world's.
func (w *World) Rand() *rand.Rand { return w.random }

// Stats returns the counts so far.
func (w *World) Stats() Stats {
	return Stats{Steps: w.stats.Steps, Faults: maps.Clone(w.stats.Faults), Probes: maps.Clone(w.stats.Probes)}
}

// After calls f in the scheduler, outside any task, once d of true time has
// passed. It may do anything but block.
func (w *World) After(d time.Duration, f func()) {
	if at := w.in(d); at != never {
		w.timers.set(&timer{fire: f}, at)
	}
}

// in returns the true time d from now.
func (w *World) in(d time.Duration) time.Duration {
	if d >= horizon {
		return never
	}
	return w.now + max(d, 0)
}

func (w *World) newID() uint64 {
	w.ids++
	return w.ids
}

// Fail makes Run return err after the current step, and from then on. The first
// failure is the one that counts, and nil is none.
func (w *World) Fail(err error) {
	if w.failure == nil && err != nil {
		w.failure = err
		w.Tracef("failure: %v", err)
	}
}

// Run takes steps until done, which it asks before each, returns true. It fails
// if true time would pass limit, if nothing is left to run, on a livelock, on a
// panic and after Fail. After ErrLimit and ErrIdle it may be called again.
func (w *World) Run(limit time.Duration, done func() bool) (err error) {
	if w.run != nil {
		panic("sim: Run called from inside Run")
	}
	w.run = &run{limit: limit, done: done}
	defer func() {
		w.run, w.current = nil, nil
		if r := recover(); r != nil {
			w.Fail(panicError("the scheduler", r))
		}
		if w.failure != nil {
			err = fmt.Errorf("at %v: %w", w.now, w.failure)
		}
	}()
	for {
		w.bury()
		if w.over() {
			return nil
		}
		t, err := w.step()
		if err != nil {
			return fmt.Errorf("at %v: %w", w.now, err)
		}
		if t != nil {
			w.switchTo(t)
		}
	}
}

type run struct {
	limit time.Duration
	done  func() bool
	ended bool
}

func (w *World) over() bool {
	w.run.ended = w.run.ended || w.failure != nil || w.run.done()
	return w.run.ended
}

// carryOn takes the scheduler's steps on the stack of a task that has blocked,
// as long as they concern no other, and reports whether they have come round to
// it again. That spares a third of all switches, and the history is the same.
func (w *World) carryOn(t *task) bool {
	w.current = nil
	for w.run != nil && len(w.dying) == 0 && w.now < w.run.limit && w.alone(t) && !w.over() {
		if next, _ := w.step(); next != nil { // with a timer set and time left, there is no error
			w.current = t
			return true
		}
	}
	return false
}

// alone reports whether the next step can only be t's.
func (w *World) alone(t *task) bool {
	next := w.timers.next()
	if len(w.ready) == 0 {
		return next == &t.timer
	}
	return len(w.ready) == 1 && w.ready[0] == t && (next == nil || next.at > w.now)
}

// RunFor runs the world for d of true time, whether or not anything happens.
func (w *World) RunFor(d time.Duration) error {
	passed := false
	w.After(d, func() { passed = true })
	return w.Run(w.in(d), func() bool { return passed })
}

// step fires a timer, moves time on, or returns a task that is to run.
func (w *World) step() (*task, error) {
	next, choices := w.timers.next(), len(w.ready)
	if next != nil && next.at <= w.now {
		choices++
	}
	if choices == 0 {
		return nil, w.advance(next, w.run.limit)
	}
	w.stats.Steps++
	w.busy++
	if w.busy > maxBusy {
		w.Fail(fmt.Errorf("%w%s", ErrLivelock, w.suspect()))
		return nil, nil
	}
	if choice := w.dice.below(choices); choice < len(w.ready) {
		return w.dispatch(choice), nil
	}
	next.cancel()
	w.record(next.order)
	next.fire()
	return nil, nil
}

func (w *World) advance(next *timer, limit time.Duration) error {
	switch {
	case next == nil:
		return ErrIdle
	case w.now >= limit:
		return ErrLimit
	}
	w.now, w.busy = min(next.at, limit), 0
	return nil
}

func (w *World) dispatch(choice int) *task {
	t, last := w.ready[choice], len(w.ready)-1
	w.ready[choice], w.ready = w.ready[last], w.ready[:last]
	if p := t.process; p.paused() {
		p.held = append(p.held, t)
		return nil
	}
	w.record(t.id)
	if w.TraceSteps && w.Tracing() {
		w.tracef(t.String(), "runs")
	}
	return t
}

func (w *World) switchTo(t *task) {
	w.current = t
	t.resume()
	w.current = nil
}

func (w *World) suspect() string {
	if len(w.ready) == 0 {
		return ""
	}
	return "; among them is " + w.ready[0].String()
}

func panicError(who string, value any) error {
	if err, ok := value.(error); ok {
		return fmt.Errorf("%s panicked: %w\n%s", who, err, debug.Stack())
	}
	return fmt.Errorf("%s panicked: %v\n%s", who, value, debug.Stack())
}

// bury unwinds the processes that have died, and then tells of their exits.
// It runs between steps, since a coroutine cannot be resumed from inside itself.
func (w *World) bury() {
	for len(w.dying) > 0 {
		p := w.dying[0]
		w.dying = w.dying[1:]
		w.unwind(p)
		p.buried = true
		for _, f := range p.onExit {
			f()
		}
		p.onExit = nil
	}
}

func (w *World) unwind(p *Process) {
	for _, t := range p.tasks {
		t.stopWaiting()
	}
	w.ready = slices.DeleteFunc(w.ready, func(t *task) bool { return t.process == p })
	for len(p.tasks) > 0 {
		w.switchTo(p.tasks[len(p.tasks)-1])
	}
}

// Close unwinds every task and ends every coroutine, unless [KeepCoroutines] was
// called. It calls no OnExit, and leaves the hash, the disks and the catalogs as
// they are.
func (w *World) Close() {
	if w.run != nil {
		panic("sim: Close called from inside Run")
	}
	w.trace = nil
	w.Fail(errClosed)
	for _, h := range w.hosts {
		for _, p := range h.processes {
			p.alive = false
		}
		w.dying, h.processes = append(w.dying, h.processes...), nil
	}
	for _, p := range w.dying {
		w.unwind(p)
	}
	retire(w.spare)
	w.dying, w.spare = nil, nil
}
