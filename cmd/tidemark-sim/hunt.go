package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/tidemark-log/tidemark/internal/tools/mutants"
	"github.com/tidemark-log/tidemark/scenarios"
)

// A hunt looks for the seeds that catch the mutants of one build. Each seed is first run without
// any mutant. That shows which mutants it reaches, and only those need to run it.
type hunt struct {
	program string
	seeds   scenarios.Seeds
	// tries is how many of the seeds that reach a mutant are run with it.
	tries int
	sound sync.Map // of a func() trial, by seed
}

// fate is what has come of a mutant.
type fate string

const (
	caught   fate = "caught"
	survived fate = "SURVIVED"
	// A mutant that leaves the trace of every seed as it was may be no bug at all.
	idle      fate = "no effect"
	unreached fate = "unreached"
)

// verdict is a mutant's fate, with the last trial that it had.
type verdict struct {
	fate fate
	trial
	tries int
}

// unchecked reports whether the mutant has given itself away without any check.
func (v verdict) unchecked() bool {
	return v.Check == scenarios.CheckPanic || v.Check == hangs || v.Check == crashes
}

// buildFor builds a package with some bugs, into a directory under out.
func buildFor[B mutants.Bug](ctx context.Context, out, name string, bugs []B, pkg string, command ...string) (string, error) {
	root, err1 := filepath.Abs(".")
	dir, err2 := filepath.Abs(filepath.Join(out, name))
	if err := errors.Join(err1, err2, os.MkdirAll(dir, 0o755)); err != nil {
		return "", err
	}
	return mutants.Build(ctx, root, dir, bugs, pkg, command...)
}

const simPackage = "./cmd/tidemark-sim"

// each hunts mutants on all cores. It calls done with their verdicts in order, until that returns false.
func (h *hunt) each(ctx context.Context, names []string, done func(i int, v verdict) bool) error {
	ctx, stop := context.WithCancelCause(ctx)
	var hunters sync.WaitGroup
	defer hunters.Wait()
	defer stop(nil)
	verdicts, waiting := make([]chan verdict, len(names)), make(chan int, len(names))
	for i := range names {
		verdicts[i] = make(chan verdict, 1)
		waiting <- i
	}
	close(waiting)
	for range runtime.GOMAXPROCS(0) {
		hunters.Go(func() {
			if err := h.work(ctx, names, waiting, verdicts); err != nil {
				stop(err)
			}
		})
	}
	for i := range names {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case v := <-verdicts[i]:
			if !done(i, v) {
				return nil
			}
		}
	}
	return nil
}

func (h *hunt) work(ctx context.Context, names []string, waiting <-chan int, verdicts []chan verdict) error {
	sound, err := openCage(ctx, h.program, "")
	if err != nil {
		return err
	}
	defer sound.close()
	for i := range waiting {
		v, err := h.judge(ctx, sound, names[i])
		if err != nil || ctx.Err() != nil { // A trial that was interrupted looks like a crash.
			return err
		}
		verdicts[i] <- v
	}
	return nil
}

func (h *hunt) judge(ctx context.Context, sound *cage, name string) (verdict, error) {
	mutant, err := openCage(ctx, h.program, name)
	if err != nil {
		return verdict{}, err
	}
	defer mutant.close()
	v := verdict{fate: unreached}
	for seed := h.seeds.First; seed <= h.seeds.Last && v.tries < h.tries; seed++ {
		once, _ := h.sound.LoadOrStore(seed, sync.OnceValue(func() trial { return sound.try(seed) }))
		plain := once.(func() trial)()
		if plain.Check != "" {
			return v, fmt.Errorf("seed %d fails without any mutant: %s %s", seed, plain.Check, plain.Error)
		}
		if !slices.Contains(plain.Reached, name) {
			continue
		}
		v.trial, v.tries = mutant.try(seed), v.tries+1
		switch {
		case v.Check == hangs || v.Check == crashes:
			return h.confirm(ctx, name, v)
		case v.Check != "":
			v.fate = caught
			return v, nil
		case v.Hash != plain.Hash:
			v.fate = survived
		case v.fate == unreached:
			v.fate = idle
		}
	}
	return v, nil
}

// confirm repeats a trial that has not ended, since the machine may be to blame.
func (h *hunt) confirm(ctx context.Context, name string, v verdict) (verdict, error) {
	mutant, err := openCage(ctx, h.program, name)
	if err != nil {
		return v, err
	}
	defer mutant.close()
	v.fate = caught
	if mutant.try(v.Seed).Check == "" {
		return v, fmt.Errorf("with mutant %s, seed %d ends well only the second time; the first time %s", name, v.Seed, v.Check)
	}
	return v, nil
}
