// Command tidemark-chaos breaks clusters of real daemons, and reports what their
// clients saw. Run it in the repository; docs/figures.md has its results.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/internal/testing/rig"
	"github.com/tidemark-log/tidemark/internal/tools/mutants"
)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{Use: "tidemark-chaos", Short: "Break clusters of real daemons", SilenceUsage: true, SilenceErrors: true}
	root.CompletionOptions.HiddenDefaultCmd = true
	root.AddCommand(runCommand(), failoverCommand(), memoryCommand(), limitsCommand())
	return root
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	root := newRootCommand()
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "tidemark-chaos:", err)
		os.Exit(1)
	}
}

// site is a temporary directory with a tidemark program, and room for clusters.
type site struct{ dir, mutant string }

// isolated makes a command of a trial. The command builds the daemons, for which
// it may need the network, and then runs again where there is none.
func isolated(cmd *cobra.Command, trial func(context.Context, site) error, buildFlags ...string) *cobra.Command {
	var s site
	cmd.Flags().StringVar(&s.mutant, "mutant", "", "build the daemons with the bug of this `NAME` in internal/tools/mutants")
	cmd.Flags().StringVar(&s.dir, "site", "", "")
	cmd.Flags().Lookup("site").Hidden = true
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		ctx := cmd.Context()
		if rig.Isolated() {
			return trial(ctx, s)
		}
		s.dir, err = os.MkdirTemp("", "tidemark-chaos-")
		if err != nil {
			return err
		}
		err = s.build(ctx, buildFlags)
		if err == nil {
			err = rig.Isolate(ctx, append(os.Args[1:], "--site", s.dir)...)
			if _, ran := errors.AsType[*exec.ExitError](err); ran && ctx.Err() == nil {
				return fmt.Errorf("%w; the daemons' logs and data are in %s", err, s.dir)
			}
		}
		return errors.Join(err, os.RemoveAll(s.dir))
	}
	return cmd
}

func (s site) program() string { return filepath.Join(s.dir, "tidemark") }

func (s site) build(ctx context.Context, flags []string) error {
	if s.mutant != "" {
		m, err := mutants.Named(s.mutant)
		if err != nil {
			return err
		}
		root, _ := os.Getwd() // without it, the mutant's files are not found
		overlay, err := mutants.Overlay(root, s.dir, []mutants.Mutant{m})
		if err != nil {
			return err
		}
		flags = append(flags, "-overlay", overlay, "-ldflags", "-w "+m.LinkerFlag())
	}
	args := slices.Concat([]string{"build", "-ldflags", "-w", "-o", s.program()}, flags, []string{"./cmd/tidemark"})
	if out, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build ./cmd/tidemark; run this at the top of the repository: %w\n%s", err, out)
	}
	return nil
}

// withCluster starts the visors of a new cluster, and leaves the rest to use.
func (s site) withCluster(ctx context.Context, name string, shape rig.Shape, use func(context.Context, *rig.Cluster) error) error {
	ctx, c, err := rig.New(ctx, s.program(), filepath.Join(s.dir, name), shape)
	if err != nil {
		return err
	}
	err = c.StartVisors(ctx)
	if err == nil {
		err = use(ctx, c)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx) // all else follows from it
	}
	return errors.Join(err, c.Close())
}

func say(format string, args ...any) { fmt.Printf(format+"\n", args...) }
