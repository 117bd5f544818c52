package main

import (
	"os"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progressDelay spares a short load the flicker of a bar.
const progressDelay = 500 * time.Millisecond

// progress shows on a terminal how much of the input has been read.
type progress struct {
	in    *inputs
	began time.Time
	bar   *progressbar.ProgressBar // nil where none is wanted
}

func newProgress(in *inputs) *progress {
	p := &progress{in: in, began: time.Now()}
	typing := slices.Contains(in.paths, stdinPath) && isTerminal(os.Stdin)
	if isTerminal(os.Stderr) && !typing && in.size != 0 {
		p.bar = progressbar.NewOptions64(in.size,
			progressbar.OptionSetWriter(os.Stderr),
			progressbar.OptionShowBytes(true),
			progressbar.OptionSetWidth(20),
			progressbar.OptionSetSpinnerChangeInterval(0), // else it draws from a goroutine of its own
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
		read = min(read, p.in.size-1) // a full bar is final, but the file may have grown
	}
	p.bar.Describe(counted(durable, "event"))
	_ = p.bar.Set64(read) // a load does not fail for its decoration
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
