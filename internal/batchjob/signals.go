package batchjob

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

// relayed are the signals that would end this process, and that are meant for the command.
var relayed = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU, syscall.SIGABRT,
}

// ignored has the signals that nohup or a shell's & has turned off. It is filled before the program can ask for any of them.
var ignored = map[os.Signal]bool{syscall.SIGHUP: signal.Ignored(syscall.SIGHUP), syscall.SIGINT: signal.Ignored(syscall.SIGINT)}

// catchSignals takes the signals over from the rest of the program. The command inherits those that are ignored.
func catchSignals() <-chan os.Signal {
	caught := make(chan os.Signal, len(relayed))
	for _, s := range relayed {
		signal.Ignore(s)
		if !ignored[s] {
			signal.Notify(caught, s)
		}
	}
	return caught
}

// witnessPatience is how long after this process the witness may get a signal that is for both.
const witnessPatience = 200 * time.Millisecond

// A witness is a process that does nothing but die of signals. Slurm and terminals signal every process of a job, while kill
// signals one, and a Go program cannot ask which it was. If the witness has had a signal, so has the command, and to pass
// it on would give the command two: a second checkpoint, or a forced exit in place of a clean one.
type witness struct {
	input *os.File // The witness ends when this is closed, as it is when this process ends.
	ended chan syscall.Signal
}

// newWitness returns one that sees nothing if the process cannot be started.
func newWitness() witness {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return witness{}
	}
	defer theirs.Close()
	w, cmd := witness{ours, make(chan syscall.Signal, 1)}, exec.Command("/bin/sh", "-c", "ulimit -c 0; exec cat")
	cmd.Stdin = theirs
	if cmd.Start() == nil {
		go func() {
			_ = cmd.Wait() // The state says how it has ended.
			w.ended <- cmd.ProcessState.Sys().(syscall.WaitStatus).Signal()
		}()
	}
	return w
}

// saw reports whether the witness has had the signal too. A witness that has died is replaced.
func (w *witness) saw(s os.Signal) bool {
	select {
	case fatal := <-w.ended:
		w.dismiss()
		*w = newWitness()
		return fatal == s
	case <-time.After(witnessPatience):
		return false
	}
}

func (w *witness) dismiss() { _ = w.input.Close() }

// relay passes signals on until the command has ended. It gives the command each of them once, and returns the last.
func relay(caught <-chan os.Signal, w *witness, command *os.Process, ended <-chan struct{}) (last relayedSignal) {
	for {
		select {
		case s := <-caught:
			last = relayedSignal{s, time.Now()}
			group, _ := syscall.Getpgid(command.Pid) // A command with a group of its own gets none of our group's signals.
			if !w.saw(s) || group != syscall.Getpgrp() {
				_ = command.Signal(s) // It may have ended meanwhile.
			}
		case <-ended:
			return last
		}
	}
}

type relayedSignal struct {
	signal os.Signal
	at     time.Time
}

// asksToEnd reports whether the signal was meant to end the command that has just ended. One that came as the command
// was ending by itself has had no effect, and so is still owed one.
func (r relayedSignal) asksToEnd(status syscall.WaitStatus) bool {
	justNow := time.Since(r.at) < lingering
	return r.signal == status.Signal() || justNow && (r.signal == syscall.SIGTERM || r.signal == syscall.SIGINT)
}

// Exit ends this process as the command has ended: with its status, or by its signal.
func Exit(status syscall.WaitStatus) {
	if !status.Signaled() {
		os.Exit(status.ExitStatus())
	}
	// Go's runtime keeps most signals for itself, and would ignore them or print its stacks. A shell dies of any.
	// The only core that is wanted is the command's.
	const signalled = 128
	script := fmt.Sprintf("ulimit -c 0; kill -%d $$; exit %d", status.Signal(), signalled+status.Signal())
	_ = syscall.Exec("/bin/sh", []string{"sh", "-c", script}, nil) // The status below is the next best.
	os.Exit(signalled + int(status.Signal()))
}
