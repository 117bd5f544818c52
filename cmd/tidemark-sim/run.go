package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/scenarios"
)

// subject is the one case that a command is about: a seed's, or a saved one.
type subject struct {
	seed uint64
	file string
}

func (s *subject) addFlags(cmd *cobra.Command) {
	cmd.Flags().Uint64Var(&s.seed, "seed", 0, "the case that seed `N` draws")
	cmd.Flags().StringVar(&s.file, "case", "", "the case in a `FILE` that shrink has saved")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("case") && s.file == "" {
			return errors.New("--case is empty; name a file")
		}
		return cobra.NoArgs(cmd, args)
	}
	cmd.MarkFlagsOneRequired("seed", "case")
	cmd.MarkFlagsMutuallyExclusive("seed", "case")
}

func (s subject) load() (scenarios.Case, error) {
	if s.file != "" {
		return scenarios.LoadCase(s.file)
	}
	return scenarios.Generate(s.seed), nil
}

// name is for the files that are about the case.
func (s subject) name() string {
	if s.file != "" {
		return strings.TrimSuffix(filepath.Base(s.file), ".json")
	}
	return fmt.Sprint("seed-", s.seed)
}

func (s subject) command() string {
	if s.file != "" {
		return "tidemark-sim run --case '" + strings.ReplaceAll(s.file, "'", `'\''`) + "'"
	}
	return fmt.Sprint("tidemark-sim run --seed ", s.seed)
}

// writePage returns the path of the page about a failure.
func (s subject) writePage(dir string, c scenarios.Case) (string, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	path := filepath.Join(dir, s.name()+".html")
	return path, scenarios.WritePage(path, s.command(), func(trace io.Writer) scenarios.Result { return scenarios.RunTwice(c, trace) })
}

func addOutFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "out", "sim-failures", "the `DIR` for pages and saved cases")
}

func runCommand() *cobra.Command {
	var s subject
	var out string
	var trace bool
	cmd := &cobra.Command{
		Use: "run --seed N | --case FILE", Short: "Repeat one run, and print its trace hash",
		RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd.OutOrStdout(), s, trace, out) },
	}
	s.addFlags(cmd)
	addOutFlag(cmd, &out)
	cmd.Flags().BoolVar(&trace, "trace", false, "print a line for each event")
	return cmd
}

func run(stdout io.Writer, s subject, traced bool, out string) error {
	c, err := s.load()
	if err != nil {
		return err
	}
	w := bufio.NewWriter(stdout)
	var trace io.Writer
	if traced {
		trace = w
	}
	r := scenarios.RunTwice(c, trace)
	fmt.Fprintf(w, "trace hash %016x: %v simulated, %d faults, %d appends, %d replays\n",
		r.Hash, r.Tally.Simulated.Round(time.Millisecond), len(c.Faults), r.Tally.Appends, r.Tally.Replays)
	if err := w.Flush(); err != nil || r.Err == nil {
		return err
	}
	page, err := s.writePage(out, c)
	if err != nil {
		return errors.Join(r.Err, err)
	}
	return fmt.Errorf("%w\nThe page is %s", r.Err, page)
}
