package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/internal/tools/mutants"
)

type mutateOptions struct {
	draw         uint64
	count, tries int
	seeds        seedsFlag
	packages     []string
	out          string
}

func mutateCommand() *cobra.Command {
	o := mutateOptions{seeds: seedsFlag{&mutantSeeds}}
	cmd := &cobra.Command{
		Use:   "mutate [SITE...]",
		Short: "Make bugs by rule, and count how many the sweep catches",
		Long: "Make bugs by rule, and count how many the sweep catches. A mutant has one condition negated, one call\n" +
			"dropped, or one bound moved by one. Name sites as this prints them, or it draws some. Run it in the root of the repository.",
		RunE: func(cmd *cobra.Command, named []string) error { return o.run(cmd.Context(), cmd.OutOrStdout(), named) },
	}
	cmd.Flags().Uint64Var(&o.draw, "draw", 1, "choose the mutants by the dice of this `NUMBER`")
	cmd.Flags().IntVar(&o.count, "count", 100, "go on until `N` mutants have changed some run")
	cmd.Flags().IntVar(&o.tries, "tries", 300, "give a mutant up after `N` seeds that reach it")
	cmd.Flags().Var(&o.seeds, "seeds", "the seeds within which a mutant must be caught")
	cmd.Flags().StringSliceVar(&o.packages, "packages", mutants.Guarding, "the `DIRS` whose code is changed")
	addOutFlag(cmd, &o.out)
	return cmd
}

func (o mutateOptions) choose(named []string) ([]mutants.Site, error) {
	sites, err := mutants.Sites(".", o.packages)
	if len(named) > 0 {
		sites = slices.DeleteFunc(sites, func(s mutants.Site) bool { return !slices.Contains(named, s.String()) })
		if err == nil && len(sites) < len(named) {
			err = fmt.Errorf("only %d of those %d sites are in the source: %v", len(sites), len(named), sites)
		}
		return sites, err
	}
	rand.New(rand.NewPCG(o.draw, 0)).Shuffle(len(sites), func(i, j int) { sites[i], sites[j] = sites[j], sites[i] })
	return sites[:min(2*o.count, len(sites))], err // Far fewer than half change no run.
}

func (o mutateOptions) run(ctx context.Context, stdout io.Writer, named []string) error {
	sites, err := o.choose(named)
	if err != nil {
		return err
	}
	program, err := buildFor(ctx, o.out, "mutate", sites, simPackage, "build")
	if err != nil {
		return err
	}
	var names []string
	for _, s := range sites {
		names = append(names, s.String())
	}
	fates, h := map[fate]int{}, hunt{program: program, seeds: *o.seeds.Seeds, tries: o.tries}
	unchecked := 0
	err = h.each(ctx, names, func(i int, v verdict) bool {
		fates[v.fate]++
		if v.unchecked() {
			unchecked++
		}
		fmt.Fprintf(stdout, "%-9s %4d tries  %-32s %v  %s\n", v.fate, v.tries, v.Check, sites[i], sites[i].Code)
		return fates[caught]+fates[survived] < o.count
	})
	fmt.Fprintf(stdout, "Of %d mutants that changed some run, the sweep caught %d, and %d of those by a panic or a hang.\nAnother %d changed none, and no seed reached %d.\n",
		fates[caught]+fates[survived], fates[caught], unchecked, fates[idle], fates[unreached])
	return err
}
