// Command tidemark-sim runs Tidemark's real roles in the deterministic simulator.
// SIMULATION.md is its manual.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/scenarios"
)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{Use: "tidemark-sim", Short: "Run Tidemark in its simulator", SilenceUsage: true, SilenceErrors: true}
	root.CompletionOptions.HiddenDefaultCmd = true
	root.AddCommand(sweepCommand(), runCommand(), shrinkCommand(), mutantsCommand(), mutateCommand(), trialsCommand(), upgradeCommand(), repairCommand(), scaleCommand())
	return root
}

func main() {
	scenarios.TuneCollector()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends it at once
	root := newRootCommand()
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
	case started:
		fmt.Fprintln(os.Stderr, "tidemark-sim:", err)
		os.Exit(1)
	default:
		fmt.Fprintf(os.Stderr, "tidemark-sim: %v\nSee %s --help.\n", err, cmd.CommandPath())
		os.Exit(2)
	}
}
