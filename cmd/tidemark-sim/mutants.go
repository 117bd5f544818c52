package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/internal/tools/mutants"
	"github.com/tidemark-log/tidemark/scenarios"
)

// mutantSeeds are those within which the sweep must catch each mutant.
var mutantSeeds = scenarios.Seeds{First: 1, Last: 2000}

// seedsFile has a catch for each mutant.
const seedsFile = "internal/tools/mutants/seeds.json"

// catch is the first seed under which a mutant fails, and how.
type catch struct {
	Seed  uint64          `json:"seed"`
	Check scenarios.Check `json:"check"`
}

type mutantsOptions struct {
	out           string
	known, record bool
}

func mutantsCommand() *cobra.Command {
	var o mutantsOptions
	cmd := &cobra.Command{
		Use:   "mutants [NAME...]",
		Short: "Put each known bug into the core, and see that the sweep catches it",
		Long: "Put each known bug into the core, and see that the sweep catches it. Run it in the root of the\n" +
			"repository. Each mutant's build of tidemark-sim, and the page of its failure, are left under --out.",
		RunE: func(cmd *cobra.Command, names []string) error { return o.run(cmd.Context(), cmd.OutOrStdout(), names) },
	}
	cmd.Flags().BoolVar(&o.known, "known", false, "try the recorded seed first")
	cmd.Flags().BoolVar(&o.record, "record", false, "record the seeds in "+seedsFile)
	addOutFlag(cmd, &o.out)
	return cmd
}

func (o mutantsOptions) run(ctx context.Context, stdout io.Writer, names []string) error {
	recorded := map[string]catch{}
	data, err := os.ReadFile(seedsFile)
	if err == nil {
		err = json.Unmarshal(data, &recorded)
	}
	if err != nil {
		return fmt.Errorf("%w; run this in the root of the repository", err)
	}
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	var escapes []error
	fmt.Fprintf(stdout, "%-30s %6s  %s\n", "mutant", "seeds", "caught by")
	hunts := make([]func() (failure, error), len(chosen))
	for i, m := range chosen {
		seed := recorded[m.Name].Seed
		hunts[i] = sync.OnceValues(func() (failure, error) { return o.hunt(ctx, m, seed) })
	}
	var ahead sync.WaitGroup
	defer ahead.Wait()
	for i, m := range chosen {
		if i%2 == 0 && i+1 < len(hunts) { // in pairs, since much of a build runs on one core
			ahead.Go(func() { _, _ = hunts[i+1]() })
		}
		caught, err := hunts[i]()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			escapes, caught.Check = append(escapes, err), "NOTHING"
		}
		fmt.Fprintf(stdout, "%-30s %6d  %s\n", m.Name, caught.Seed, caught.Check)
		recorded[m.Name] = catch{caught.Seed, caught.Check}
	}
	if !o.record || len(escapes) > 0 {
		return errors.Join(escapes...)
	}
	data, _ = json.MarshalIndent(recorded, "", "  ")
	return os.WriteFile(seedsFile, append(data, '\n'), 0o644)
}

func choose(names []string) (chosen []mutants.Mutant, err error) {
	if len(names) == 0 {
		return mutants.All, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(mutants.All, func(m mutants.Mutant) bool { return m.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no mutant %q; these are: %v", name, mutants.All)
		}
		chosen = append(chosen, mutants.All[i])
	}
	return chosen, nil
}

// hunt returns the first failure of the mutant. Any change to the core reshuffles
// every run, so a recorded seed that misses is no reason to give up.
func (o mutantsOptions) hunt(ctx context.Context, m mutants.Mutant, recorded uint64) (failure, error) {
	root, dir, err := directoriesFor(o.out, m.Name)
	if err != nil {
		return failure{}, err
	}
	program, err := m.Build(ctx, root, dir)
	if err != nil {
		return failure{}, err
	}
	tries := []scenarios.Seeds{mutantSeeds}
	if o.known && recorded != 0 {
		tries = slices.Insert(tries, 0, scenarios.Seeds{First: recorded, Last: recorded})
	}
	for _, seeds := range tries {
		r, err := sweepWith(ctx, program, seeds, dir, 1)
		if err != nil {
			return failure{}, fmt.Errorf("the sweep of mutant %s gave no report: %w", m.Name, err)
		}
		if len(r.Failures) == 0 {
			continue
		}
		if f := r.Failures[0]; f.Check == scenarios.CheckPanic {
			return failure{}, fmt.Errorf("mutant %s only panics, which tests no check: %s", m.Name, f.Error)
		}
		if err := scenarios.RunSeed(r.Failures[0].Seed).Err; err != nil {
			return failure{}, fmt.Errorf("seed %d fails without mutant %s too: %w", r.Failures[0].Seed, m.Name, err)
		}
		return r.Failures[0], nil
	}
	return failure{}, fmt.Errorf("mutant %s survives seeds %v", m.Name, mutantSeeds)
}

// directoriesFor returns the absolute paths of the repository, and of a directory that it makes for a build.
func directoriesFor(out, build string) (root, dir string, _ error) {
	root, err1 := filepath.Abs(".")
	dir, err2 := filepath.Abs(filepath.Join(out, build))
	return root, dir, errors.Join(err1, err2, os.MkdirAll(dir, 0o755))
}

// sweepWith has another build of this program sweep until so many seeds have failed.
func sweepWith(ctx context.Context, program string, seeds scenarios.Seeds, pages string, failures int) (r report, _ error) {
	out, exit := exec.CommandContext(ctx, program, "sweep", "--json", fmt.Sprint("--max-failures=", failures), "--seeds", seeds.String(), "--out", pages).Output()
	if err := json.Unmarshal(out, &r); err != nil {
		return r, errors.Join(exit, err)
	}
	return r, nil
}
