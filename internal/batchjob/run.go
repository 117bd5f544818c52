package batchjob

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/tidemark-log/tidemark/client"
)

// Run is a command whose output is passed through and stored. Nothing that happens to the store stops the command.
type Run struct {
	Command   []string
	Chronicle string
	Stories   Stories
	// Connect is called when there is a line to store, and again after each failure.
	Connect func(context.Context) (*client.Client, error)
	// BufferBytes bounds the output that waits for the server.
	BufferBytes int
	// Patience is how long to wait after the command's end, while nothing is stored.
	Patience time.Duration
	Warn     func(format string, args ...any)
}

// farewell bounds the wait for the stories to be released. A hold lapses by itself.
const farewell = 2 * time.Second

// Do takes over this process's signals and standard streams, and returns how the command has ended.
// It fails only if the command cannot be started.
func (r *Run) Do() (syscall.WaitStatus, error) {
	lines := newSpool(r.BufferBytes)
	sending, stopSending := context.WithCancel(context.Background())
	defer stopSending()
	waiting, stopWaiting := context.WithCancel(context.Background())
	defer stopWaiting()

	caught := catchSignals()
	sent := make(chan struct{})
	send := func() {
		defer close(sent)
		(&sender{spool: lines, chronicle: r.Chronicle, connect: r.Connect, trouble: r.troubles()}).run(sending)
	}
	status, err := r.execute(caught, lines, send)
	if err != nil {
		return 0, err
	}

	// A signal ends the wait, unless it comes so soon that it may be the one that has ended the command.
	time.AfterFunc(farewell, func() {
		for len(caught) > 0 {
			<-caught
		}
		<-caught
		stopWaiting()
	})
	if missing := lines.drain(r.Patience, waiting.Done()); missing > 0 {
		r.Warn("lines of the output that are not known to be stored: %d", missing)
		return status, nil
	}
	stopSending()
	select {
	case <-sent:
	case <-time.After(farewell):
	}
	return status, nil
}

// troubles returns what warns of the sender's failures, but not so often as to flood the job's output.
func (r *Run) troubles() func(error) {
	const quiet = time.Minute
	var last time.Time
	return func(err error) {
		if time.Since(last) > quiet {
			last = time.Now()
			r.Warn("the output is not being stored, and the command goes on: %v", err)
		}
	}
}

// execute calls alongside in a goroutine once the command has started, and returns when its output is in the spool.
func (r *Run) execute(caught <-chan os.Signal, lines *spool, alongside func()) (syscall.WaitStatus, error) {
	runtime.LockOSThread() // The command dies with the thread that has started it.
	defer runtime.UnlockOSThread()
	w := newWitness()
	defer w.dismiss()
	cmd, outputs, err := r.start(lines)
	if err != nil {
		return 0, err
	}
	go alongside()
	var copying sync.WaitGroup
	abandoned, copied := make(chan struct{}), make(chan struct{})
	for _, o := range outputs {
		o.abandoned = abandoned
		copying.Go(o.copy)
	}
	go func() {
		copying.Wait()
		close(copied)
	}()
	ended, lastSignal := make(chan struct{}), make(chan relayedSignal, 1)
	go func() { lastSignal <- relay(caught, &w, cmd.Process, ended) }()
	_ = cmd.Wait() // The state says how it has ended.
	close(ended)
	for _, o := range outputs {
		o.commandEnded()
	}

	// A reader may be slow for as long as it likes, unless a signal has asked this process to end.
	status, last := cmd.ProcessState.Sys().(syscall.WaitStatus), <-lastSignal
	ending := last.signal
	if !last.asksToEnd(status) {
		select {
		case ending = <-caught:
		case <-copied:
			return status, nil
		}
	}
	time.AfterFunc(2*lingering, func() { close(abandoned) }) // A reader that reads has had everything by then.
	<-copied
	if slices.ContainsFunc(outputs, func(o *output) bool { return o.cut }) {
		status = syscall.WaitStatus(ending.(syscall.Signal)) // The command's success would hide that its output is cut.
	}
	return status, nil
}

// start leaves the command all other descriptors that this process has inherited, such as the one to MPI's launcher.
func (r *Run) start(lines *spool) (_ *exec.Cmd, outputs []*output, _ error) {
	cmd := exec.Command(r.Command[0], r.Command[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) { // A shell would go by the user's PATH too.
		cmd.Err = nil
	}
	cmd.Stdin, cmd.SysProcAttr = os.Stdin, diesWithUs()
	overflow := sync.OnceFunc(func() { r.Warn("an outage has filled the buffer, so lines are passed through and not stored") })
	pipe := func(to *os.File, story string) (*os.File, error) {
		ours, theirs, err := os.Pipe()
		outputs = append(outputs, &output{from: ours, to: to, warn: r.Warn, keep: func(text []byte) {
			if !lines.add(story, text) {
				overflow()
			}
		}})
		return theirs, err
	}
	stdout, err := pipe(os.Stdout, r.Stories.Stdout)
	if err != nil {
		return nil, nil, err
	}
	defer stdout.Close()
	stderr := stdout // One pipe keeps the two streams in their exact order.
	if r.Stories.Stdout != r.Stories.Stderr || !sameFile(os.Stdout, os.Stderr) {
		if stderr, err = pipe(os.Stderr, r.Stories.Stderr); err != nil {
			return nil, nil, err
		}
		defer stderr.Close()
	}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	return cmd, outputs, cmd.Start()
}

func sameFile(a, b *os.File) bool {
	first, errFirst := a.Stat()
	second, errSecond := b.Stat()
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
