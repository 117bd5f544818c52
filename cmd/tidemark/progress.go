package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
)

// progressDelay spares a short load the flicker of a bar.
const progressDelay = 500 * time.Millisecond

// progress shows on a terminal how much of the input has been read.
type progress struct {
	in    *inputs
	began time.Time
	bar   *progressbar.ProgressBar // It is nil where no bar is wanted.
}

func newProgress(in *inputs) *progress {
	p := &progress{in: in, began: time.Now()}
	typing := slices.Contains(in.paths, stdinPath) && isTerminal(os.Stdin)
	if isTerminal(os.Stderr) && !typing && in.size != 0 {
		p.bar = progressbar.NewOptions64(in.size,
			progressbar.OptionSetWriter(os.Stderr),
			progressbar.OptionShowBytes(true),
			progressbar.OptionSetWidth(20),
			progressbar.OptionSetSpinnerChangeInterval(0), // Otherwise the bar draws from a goroutine of its own.
		)
	}
	return p
}

func (p *progress) show(durable uint64) {
	if p.bar == nil || time.Since(p.began) < progressDelay {
		return
	}
	read := p.in.read.Load()
	if p.in.size > 0 {
		read = min(read, p.in.size-1) // A full bar is final, but the file may have grown.
	}
	p.bar.Describe(counted(durable, "event"))
	_ = p.bar.Set64(read) // A load does not fail for its decoration.
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

// warn prints a warning on a line of its own.
func (p *progress) warn(text string) {
	p.clear()
	warn("%s", text)
}

const (
	redrawInterval = 100 * time.Millisecond
	// lineInterval paces the progress that goes to a log or a pipe.
	lineInterval = 10 * time.Second
)

// inBytes is the unit of a meter that does not count things.
const inBytes = "byte"

// meter shows on standard error how far a long command has got: as a bar on a
// terminal, and otherwise as a line now and then. It goes by the clock, so a
// command that has stalled is seen to. It is safe for concurrent use.
type meter struct {
	out      io.Writer
	terminal bool
	stopped  chan struct{}

	mu          sync.Mutex
	label, unit string
	done, total int64
	bar         *progressbar.ProgressBar // It is nil while no bar is on the screen.
}

// startMeter returns a meter that must be stopped. The label says what is being
// done, and the unit is inBytes or a noun such as "file".
func startMeter(label, unit string) *meter {
	m := &meter{out: os.Stderr, terminal: isTerminal(os.Stderr), stopped: make(chan struct{}), label: label, unit: unit}
	if m.terminal {
		go m.run(progressDelay, redrawInterval)
	} else {
		go m.run(lineInterval, lineInterval)
	}
	return m
}

// set is the callback that the core's long jobs take. The total may change, and
// is 0 while it is unknown.
func (m *meter) set(done, total int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done, m.total = done, total
}

// step begins the command's next step, from 0.
func (m *meter) step(label, unit string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.erase()
	m.label, m.unit, m.done, m.total = label, unit, 0, 0
}

// aside takes the bar off the screen while something else is printed.
func (m *meter) aside(print func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.erase()
	print()
}

// stop leaves the screen as it was found. It may be repeated.
func (m *meter) stop() {
	m.aside(func() {
		if !m.hasStopped() {
			close(m.stopped)
		}
	})
}

func (m *meter) hasStopped() bool {
	select {
	case <-m.stopped:
		return true
	default:
		return false
	}
}

func (m *meter) run(first, interval time.Duration) {
	for wait := first; ; wait = interval {
		select {
		case <-m.stopped:
			return
		case <-time.After(wait):
			m.draw()
		}
	}
}

// draw passes over errors: a command does not fail for its decoration.
func (m *meter) draw() {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.hasStopped():
	case !m.terminal:
		_, _ = fmt.Fprintf(m.out, "tidemark: %s\n", m.line())
	default:
		m.drawBar()
	}
}

func (m *meter) line() string {
	amount := func(n int64) string { return counted(uint64(n), m.unit) }
	done := humanize.Comma(m.done)
	if m.unit == inBytes {
		amount = func(n int64) string { return humanize.IBytes(uint64(n)) }
		done = amount(m.done)
	}
	switch {
	case m.total > 0:
		return fmt.Sprintf("%s: %s of %s", m.label, done, amount(m.total))
	case m.done > 0:
		return m.label + ": " + amount(m.done)
	default:
		return m.label
	}
}

func (m *meter) drawBar() {
	// The library draws a spinner for -1, and nothing more once a bar has been full.
	const steps = 1000
	size, filled := int64(-1), int64(0)
	if m.total > 0 {
		size, filled = steps, min(int64(steps*float64(m.done)/float64(m.total)), steps-1)
	}
	if m.bar != nil && (m.bar.GetMax64() == steps) != (size == steps) {
		m.erase()
	}
	if m.bar == nil {
		m.bar = progressbar.NewOptions64(size,
			progressbar.OptionSetWriter(m.out),
			progressbar.OptionSetWidth(20),
			progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetElapsedTime(false),
			progressbar.OptionSetSpinnerChangeInterval(0),
		)
	}
	_ = m.bar.Set64(filled)
	m.bar.Describe(m.line())
}

func (m *meter) erase() {
	if m.bar != nil {
		_ = m.bar.Clear()
		m.bar = nil
	}
}
