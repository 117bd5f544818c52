package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/internal/tools/mutants/switched"
	"github.com/tidemark-log/tidemark/scenarios"
)

// A mutant may hang, crash or take all memory, so it runs in a process of its own, one seed at a time.

// trial is how one seed has gone there.
type trial struct {
	Seed, Hash uint64
	Check      scenarios.Check
	Error      string
	// Reached has the mutants that would have acted in it.
	Reached []string
}

// These stand for the check of a trial that has not ended well.
const (
	hangs   scenarios.Check = "it hangs"
	crashes scenarios.Check = "it crashes"
)

const (
	trialTime   = 20 * time.Second
	trialMemory = 4 << 30
)

func trialsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "trials", Short: "Run each seed that comes on standard input", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return serveTrials(cmd.InOrStdin(), cmd.OutOrStdout()) },
	}
}

func serveTrials(seeds io.Reader, trials io.Writer) error {
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: trialMemory, Max: trialMemory}); err != nil {
		return err
	}
	for in := json.NewDecoder(seeds); in.More(); {
		var t trial
		if err := in.Decode(&t.Seed); err != nil {
			return err
		}
		r := scenarios.RunSeed(t.Seed)
		t.Hash, t.Reached = r.Hash, switched.TakeReached()
		if r.Err != nil {
			t.Check, t.Error = r.Failed(), r.Err.Error()
		}
		if err := json.NewEncoder(trials).Encode(t); err != nil {
			return err
		}
	}
	return nil
}

// A cage is a process that serves trials.
type cage struct {
	cmd    *exec.Cmd
	seeds  io.Writer
	trials *bufio.Reader
}

// openCage starts a build with one of its mutants switched on, or with "" none.
func openCage(ctx context.Context, program, mutant string) (*cage, error) {
	cmd := exec.CommandContext(ctx, program, "trials")
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1", switched.Variable+"="+mutant)
	seeds, err1 := cmd.StdinPipe()
	trials, err2 := cmd.StdoutPipe()
	return &cage{cmd, seeds, bufio.NewReader(trials)}, errors.Join(err1, err2, cmd.Start())
}

// try runs a seed. After one that hangs or crashes, the cage is of no more use.
func (c *cage) try(seed uint64) (t trial) {
	watchdog := time.AfterFunc(trialTime, func() { _ = c.cmd.Process.Kill() })
	fmt.Fprintln(c.seeds, seed)
	line, _ := c.trials.ReadBytes('\n') // A line that is cut short is no trial.
	switch err := json.Unmarshal(line, &t); {
	case !watchdog.Stop():
		return trial{Seed: seed, Check: hangs}
	case err != nil:
		return trial{Seed: seed, Check: crashes}
	}
	return t
}

func (c *cage) close() {
	_ = c.cmd.Process.Kill() // It may have ended by itself.
	_ = c.cmd.Wait()
}
