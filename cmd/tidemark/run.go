package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/batchjob"
)

// A shell ends with these if it cannot run a command.
const exitNotExecutable, exitNotFound = 126, 127

type runFlags struct {
	target target
	buffer string
}

func newRunCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run CHRONICLE [STORY] -- COMMAND...",
		Short: "Run a command, and store each line of its output",
		Long: `Run a command, pass its output through, and store each line as an event.

The STORY may have {job}, {rank} and {host}, which Slurm or MPI names, and
{stream}, which is stdout or stderr. The default is job{job}/rank{rank}/{host},
without the parts that nothing names.

Signals go to the command, and the exit status is the command's. An outage never
stops it: a warning says how many lines could not be stored.`,
		Args: func(cmd *cobra.Command, args []string) error {
			dash := cmd.ArgsLenAtDash()
			if dash < 0 || dash == len(args) {
				return fmt.Errorf("name the command after --; the form is: %s", cmd.UseLine())
			}
			return names(1, 2)(cmd, args[:dash])
		},
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.buffer, "buffer", "64MiB", "keep up to `SIZE` of output during an outage")
	flags.DurationVar(&f.target.retryFor, "retry-for", 15*time.Second, "when the command has ended, ride out an outage of up to `DURATION`")
	f.target.registerServer(cmd)
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, args []string) error {
	r, err := f.plan(args[:cmd.ArgsLenAtDash()], args[cmd.ArgsLenAtDash():])
	if err != nil {
		return usage(err)
	}
	status, err := r.Do()
	if err != nil {
		say("%v", err)
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			os.Exit(exitNotFound)
		}
		os.Exit(exitNotExecutable)
	}
	batchjob.Exit(status)
	return nil
}

func (f *runFlags) plan(names, command []string) (*batchjob.Run, error) {
	if err := f.target.check(); err != nil {
		return nil, err
	}
	buffer, err := humanize.ParseBytes(f.buffer)
	if err != nil || buffer == 0 || buffer > math.MaxInt {
		return nil, fmt.Errorf("--buffer is %q, and must be a size such as 64MiB", f.buffer)
	}
	hostname, _ := os.Hostname() // The job matters more than its story's name.
	place := batchjob.PlaceOf(os.Getenv, hostname)
	template := place.DefaultTemplate()
	if len(names) > 1 {
		template = names[1]
	}
	stories, err := place.Stories(template)
	// Even with no patience for an outage, a server that is there must have time to answer.
	const leastPatience = 2 * time.Second
	return &batchjob.Run{
		Command: command, Chronicle: names[0], Stories: stories,
		Connect: f.connect, BufferBytes: int(buffer), Patience: max(f.target.retryFor, leastPatience), Warn: warn,
	}, err
}

func (f *runFlags) connect(ctx context.Context) (*client.Client, error) {
	return client.Connect(ctx, client.Options{Servers: f.target.servers, CA: f.target.ca, Insecure: f.target.insecure})
}
