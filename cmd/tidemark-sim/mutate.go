package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/internal/tools/mutants"
)

type mutateOptions struct {
	draw     uint64
	count    int
	seeds    seedsFlag
	packages []string
	out      string
}

func mutateCommand() *cobra.Command {
	o := mutateOptions{seeds: seedsFlag{&mutantSeeds}}
	cmd := &cobra.Command{
		Use:   "mutate",
		Short: "Make bugs by rule, and count how many the sweep catches",
		Long: "Make bugs by rule, and count how many the sweep catches. A mutant has one condition negated, one call\n" +
			"dropped, or one bound moved by one. Run it in the root of the repository.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), cmd.OutOrStdout()) },
	}
	cmd.Flags().Uint64Var(&o.draw, "draw", 1, "choose the mutants by the dice of this `NUMBER`")
	cmd.Flags().IntVar(&o.count, "count", 100, "go on until `N` mutants have changed some run")
	cmd.Flags().Var(&o.seeds, "seeds", "the seeds within which a mutant must be caught")
	cmd.Flags().StringSliceVar(&o.packages, "packages", mutants.Guarding, "the `DIRS` whose code is changed")
	addOutFlag(cmd, &o.out)
	return cmd
}

// fate is what has come of a mutant.
type fate string

const (
	detected fate = "caught"
	survived fate = "SURVIVED"
	// A mutant that leaves the trace of every seed as it was may be no bug at all, or in code that no seed runs.
	idle       fate = "no effect"
	uncompiled fate = "no build"
)

func (o mutateOptions) run(ctx context.Context, stdout io.Writer) error {
	sites, err := mutants.Sites(".", o.packages)
	if err != nil {
		return err
	}
	rand.New(rand.NewPCG(o.draw, 0)).Shuffle(len(sites), func(i, j int) { sites[i], sites[j] = sites[j], sites[i] })
	sound := sweepOptions{seeds: o.seeds, maxFailures: 1}.sweep(ctx)
	if len(sound.Failures) > 0 {
		return fmt.Errorf("seed %d fails without any mutant: %s", sound.Failures[0].Seed, sound.Failures[0].Error)
	}
	fates := map[fate]int{}
	for _, site := range sites {
		if fates[detected]+fates[survived] == o.count {
			break
		}
		f, how, err := o.try(ctx, site.Mutant(), sound)
		if err := cmp.Or(context.Cause(ctx), err); err != nil {
			return err
		}
		fates[f]++
		fmt.Fprintf(stdout, "%-9s %-36s %v\n", f, how, site)
	}
	fmt.Fprintf(stdout, "Of %d mutants that changed some run, the sweep caught %d. Another %d changed none.\n", fates[detected]+fates[survived], fates[detected], fates[idle])
	return nil
}

// try sweeps a mutant. One that hangs, or crashes the program, is caught too.
func (o mutateOptions) try(ctx context.Context, m mutants.Mutant, sound *report) (_ fate, how string, _ error) {
	root, dir, err := directoriesFor(o.out, "mutate")
	if err != nil {
		return "", "", err
	}
	program, err := m.Build(ctx, root, dir)
	if err != nil {
		return uncompiled, "", nil
	}
	const patience = 4 // times as long as the sound build took
	ctx, cancel := context.WithTimeout(ctx, time.Duration(patience*sound.Seconds*float64(time.Second))+10*time.Second)
	defer cancel()
	switch r, err := sweepWith(ctx, program, *o.seeds.Seeds, "", 1); {
	case ctx.Err() != nil:
		return detected, "it hangs", nil
	case err != nil:
		return detected, "it crashes", nil
	case len(r.Failures) > 0:
		return detected, fmt.Sprintf("%d: %s", r.Failures[0].Seed, r.Failures[0].Check), nil
	case r.Digest == sound.Digest:
		return idle, "", nil
	default:
		return survived, "", nil
	}
}
