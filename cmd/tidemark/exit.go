package main

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/internal/daemon"
)

const (
	exitDone = iota
	exitFailed
	exitUsage
	exitPartial
)

// usageError is a fault in the command line or the settings.
type usageError = daemon.UsageError

// usage marks an error, which may be nil, as wrong usage.
func usage(err error) error {
	if err == nil {
		return nil
	}
	return usageError{Err: err}
}

func usagef(format string, args ...any) error { return usage(fmt.Errorf(format, args...)) }

// conclude reports how a command ended, and returns its exit status.
func conclude(cmd *cobra.Command, err error) int {
	if err == nil || errors.Is(err, errClosedPipe) {
		return exitDone
	}
	tell(slog.LevelError, err.Error())
	switch {
	case errors.As(err, new(usageError)):
		say("see '%s --help'", cmd.CommandPath())
		return exitUsage
	case errors.Is(err, client.ErrPartial):
		return exitPartial
	default:
		return exitFailed
	}
}

// names accepts from least to most names of a chronicle and its stories, where
// a negative most is any number. A bad one is refused before anything is made.
func names(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("too few arguments; the form is: %s", cmd.UseLine())
		case most >= 0 && len(args) > most:
			return fmt.Errorf("unexpected argument %q; the form is: %s", args[most], cmd.UseLine())
		default:
			return name.Check(args...)
		}
	}
}
