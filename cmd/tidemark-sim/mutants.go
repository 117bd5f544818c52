package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/internal/tools/mutants"
	"github.com/tidemark-log/tidemark/internal/tools/mutants/switched"
	"github.com/tidemark-log/tidemark/scenarios"
)

// mutantSeeds are those within which the sweep must catch each mutant.
var mutantSeeds = scenarios.Seeds{First: 1, Last: 2000}

const mutantRow = "%-44s %6v  %s\n"

func mutantsCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "mutants [NAME...]",
		Short: "Put each known bug into the core, and see that the sweep catches it",
		Long: "Put each known bug into the core, and see that the sweep catches it. Run it in the root of the repository.\n" +
			"It leaves a build of tidemark-sim under --out, in which " + switched.Variable + "=NAME switches a mutant on.",
		RunE: func(cmd *cobra.Command, names []string) error {
			err := huntKnown(cmd.Context(), cmd.OutOrStdout(), names, out)
			if len(names) == 0 && cmd.Context().Err() == nil {
				err = errors.Join(err, huntInTheShipper(cmd.Context(), cmd.OutOrStdout(), out))
			}
			return err
		},
	}
	addOutFlag(cmd, &out)
	return cmd
}

func huntKnown(ctx context.Context, stdout io.Writer, names []string, out string) error {
	if len(names) == 0 {
		for _, m := range mutants.All {
			names = append(names, m.Name)
		}
	}
	var chosen []mutants.Mutant
	for _, name := range names {
		m, err := mutants.Named(name)
		if err != nil {
			return err
		}
		chosen = append(chosen, m)
	}
	program, err := buildFor(ctx, out, "mutants", chosen, simPackage, "build")
	if err != nil {
		return err
	}
	var escapes []error
	fmt.Fprintf(stdout, mutantRow, "mutant", "seed", "caught by")
	h := hunt{program: program, seeds: mutantSeeds, tries: math.MaxInt}
	err = h.each(ctx, names, func(i int, v verdict) bool {
		switch {
		case v.fate != caught:
			v.Check, escapes = "NOTHING", append(escapes, fmt.Errorf("mutant %s survives seeds %v", names[i], mutantSeeds))
		case v.unchecked():
			escapes = append(escapes, fmt.Errorf("mutant %s is caught by no check: %s %s", names[i], v.Check, v.Error))
		}
		fmt.Fprintf(stdout, mutantRow, names[i], v.Seed, v.Check)
		return true
	})
	return errors.Join(append(escapes, err)...)
}

const shipperSeeds = 500

var failedSeed = regexp.MustCompile(`seed (\d+), `)

// huntInTheShipper runs the shipper's simulation, which is a test of its package.
func huntInTheShipper(ctx context.Context, stdout io.Writer, out string) error {
	program, err := buildFor(ctx, out, "mutants-ship", mutants.OfTheShipper, "./core/ship", "test", "-c", "-vet=off")
	if err != nil {
		return err
	}
	simulate := func(mutant string) ([]byte, error) {
		test := exec.CommandContext(ctx, program, "-test.run=^TestSimulation$")
		test.Env = append(os.Environ(), switched.Variable+"="+mutant, fmt.Sprint("TIDEMARK_SHIP_SEEDS=", shipperSeeds))
		return test.Output()
	}
	if text, err := simulate(""); err != nil {
		return fmt.Errorf("the shipper's simulation fails without any mutant: %w\n%s", err, text)
	}
	for _, m := range mutants.OfTheShipper {
		text, _ := simulate(m.Name) // Only a seed's failure counts.
		if seed := failedSeed.FindSubmatch(text); seed != nil && !bytes.Contains(text, []byte("panicked")) {
			fmt.Fprintf(stdout, mutantRow, m, string(seed[1]), "the shipper's simulation")
		} else {
			err = errors.Join(err, fmt.Errorf("mutant %s is caught by no check of the shipper's simulation: %s", m, text))
		}
	}
	return err
}
