package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/scenarios"
)

func shrinkCommand() *cobra.Command {
	var s subject
	var out string
	var budget time.Duration
	cmd := &cobra.Command{
		Use: "shrink --seed N | --case FILE", Short: "Cut a failing run down to a small case, and save it",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), budget)
			defer cancel()
			return shrink(ctx, cmd, s, out)
		},
	}
	s.addFlags(cmd)
	addOutFlag(cmd, &out)
	cmd.Flags().DurationVar(&budget, "time", 5*time.Minute, "save the smallest case so far after this long")
	return cmd
}

func shrink(ctx context.Context, cmd *cobra.Command, s subject, out string) error {
	c, err := s.load()
	if err != nil {
		return err
	}
	check := scenarios.RunTwice(c, nil).Failed()
	switch check {
	case "":
		return errors.New("the run passes, so there is nothing to shrink")
	case scenarios.CheckRepeatable:
		return fmt.Errorf("a run that is not repeatable cannot be shrunk; %s shows where it varies", s.command())
	}
	progress := func(c scenarios.Case) { fmt.Fprintf(cmd.ErrOrStderr(), "fails %q with %s\n", check, sizeOf(c)) }
	progress(c)
	small := scenarios.Shrink(ctx, c, check, progress)
	saved := subject{file: filepath.Join(out, s.name()+"-small.json")}
	page, err := saved.writePage(out, small)
	err = errors.Join(err, small.Save(saved.file))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%v\nThe case has %s. The page is %s. To run it:\n\t%s\n",
		scenarios.Run(small, nil).Err, sizeOf(small), page, saved.command())
	return err
}

func sizeOf(c scenarios.Case) string {
	faults, steps, badLuck := c.Size()
	return fmt.Sprintf("%d faults, %d steps and %d sites of bad luck", faults, steps, badLuck)
}
