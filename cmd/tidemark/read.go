package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/offline/inplace"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

var (
	errFollowData = usagef("-f needs a server, since nothing else can append while --data holds the directory")
	errSomeGone   = errs.New(errs.Partial, "some events were gone before they could be printed")
)

// readFlags are what replay, count and query share: where the events are, which are wanted, and how to print.
type readFlags struct {
	target     target
	output     outputFlags
	archive    string
	cursorFile string
	selection  lines.Selection
}

// register adds the command's own parameters first.
func (f *readFlags) register(cmd *cobra.Command, own []lines.Parameter, formats string) {
	flags := cmd.Flags()
	flags.SortFlags = false
	addFlags(flags, own)
	flags.StringVar(&f.cursorFile, "cursor-file", "", "take only what is new to the cursor in `FILE`, and then replace that")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if flags.Changed("cursor-file") && (f.cursorFile == "" || flags.Changed("archive")) {
			return usagef("--cursor-file needs a file's name, and a server or --data")
		}
		return nil
	}
	f.selection.Given, f.selection.Dashes = flags.Changed, "--"
	f.output.register(flags)
	flags.Lookup("output").Usage = "print as `FORMAT`: " + formats
	flags.StringVar(&f.archive, "archive", "", "read the archive in `DIR` in place, with no server")
	f.target.register(cmd)
	for _, name := range []string{"config", "set"} {
		flag := flags.Lookup(name)
		flag.Usage = strings.Replace(flag.Usage, "--data", "--data or --archive", 1)
	}
}

// inPlace passes the archive to use, and fails in the end if some of it could not be read.
func (f *readFlags) inPlace(ctx context.Context, use func(*inplace.Archive) error) error {
	faults := 0
	err := f.target.readInPlace(ctx, f.archive, func(a *inplace.Archive) error {
		defer func() { faults = a.Faults() }() // since a follower is unwound
		return use(a)
	})
	if whole := err == nil || f.selection.Follow && errors.Is(err, errSignal); whole && faults > 0 {
		return errs.New(errs.Partial, "the replay is partial, and may lack events: %s could not be read in full", counted(uint64(faults), "file"))
	}
	return err
}

func (f *readFlags) conclude(err error) error {
	if f.selection.Follow && errors.Is(err, errSignal) {
		return nil // A signal is how a follower ends.
	}
	return asUsage(err)
}

// asUsage takes a query that was refused for a fault in the command line.
func asUsage(err error) error {
	if errors.Is(err, client.ErrInvalidArgument) {
		return usage(err)
	}
	return err
}
