package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/internal/tools/released"
	"github.com/tidemark-log/tidemark/scenarios"
)

func upgradeCommand() *cobra.Command {
	var seeds seedsFlag
	var out string
	cmd := &cobra.Command{
		Use:   "upgrade --seeds A-B",
		Short: "Begin each run under the last release, and end it under the present code",
		Long: "Begin each run under the last release, stop it in the middle of its faults, and end it under the present code.\n" +
			"Run it in the root of the git repository. A run that fails is saved under --out, for 'run --case'.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return upgrade(cmd.Context(), cmd.OutOrStdout(), *seeds.Seeds, out)
		},
	}
	cmd.Flags().Var(&seeds, "seeds", "the first and last seed")
	addOutFlag(cmd, &out)
	cmd.MarkFlagsOneRequired("seeds")
	return cmd
}

func upgrade(ctx context.Context, stdout io.Writer, seeds scenarios.Seeds, out string) error {
	dir, err := os.MkdirTemp("", "tidemark-released")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	earlier, err := released.Build(ctx, ".", dir)
	if err != nil {
		return err
	}
	var run, failed int
	scenarios.Sweep(ctx, seeds, func(seed uint64) scenarios.Result {
		c, err := earlier.Halfway(ctx, seed)
		if err != nil {
			return scenarios.Result{Err: err}
		}
		return scenarios.Run(c, nil)
	}, func(seed uint64, r scenarios.Result) {
		run++
		if r.Err == nil {
			return
		}
		failed++
		fmt.Fprintf(stdout, "seed %d: %v\n", seed, r.Err)
		if saved := (subject{file: filepath.Join(out, fmt.Sprintf("upgrade-%d.json", seed))}); r.Case.Earlier != nil {
			err = errors.Join(err, os.MkdirAll(out, 0o755), r.Case.Save(saved.file))
			fmt.Fprintf(stdout, "\t%s\n", saved.command())
		}
	})
	fmt.Fprintf(stdout, "%d seeds run across the upgrade from commit %s, %d failed\n", run, released.Commit, failed)
	if failed > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %d seeds failed", failed, run))
	}
	return cmp.Or(err, context.Cause(ctx))
}
