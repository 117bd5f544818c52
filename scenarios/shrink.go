package scenarios

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
)

// Failed returns the check that a run failed, or "".
func (r Result) Failed() Check {
	if v, ok := errors.AsType[*Violation](r.Err); ok {
		return v.Check
	}
	return ""
}

// Size counts a case's faults, steps and sites of bad luck.
func (c Case) Size() (faults, steps, badLuck int) {
	return len(c.Faults), len(slices.Concat(c.Clients...)), len(c.BadLuck)
}

// shrinkTries is under how many seeds a smaller case is tried. Any cut changes
// the order of all that follows, so the old seed is no better than another.
const shrinkTries = 24

// Shrink returns a smaller case that fails the same check as the given one. It
// goes on until no cut helps or the context ends, and tells progress of each gain.
func Shrink(ctx context.Context, c Case, check Check, progress func(Case)) Case {
	s := &shrinker{ctx: ctx, best: c, check: check, progress: progress}
	for gains := -1; gains != s.gains && ctx.Err() == nil; {
		gains = s.gains
		s.thin(func(c *Case) int { return len(c.Faults) }, func(c *Case, from, to int) { c.Faults = without(c.Faults, from, to) })
		s.thin(func(c *Case) int { return len(slices.Concat(c.Clients...)) }, (*Case).dropSteps)
		s.thin(func(c *Case) int { return len(c.BadLuck) }, func(c *Case, from, to int) { c.BadLuck = without(c.BadLuck, from, to) })
		s.thin(func(c *Case) int { return len(c.Backups.Runs) }, func(c *Case, from, to int) { c.Backups.Runs = without(c.Backups.Runs, from, to) })
		s.thin(func(c *Case) int { return len(c.Lasting) }, func(c *Case, from, to int) { c.Lasting = without(c.Lasting, from, to) })
		s.simplify()
	}
	return s.best
}

type shrinker struct {
	ctx      context.Context
	best     Case
	check    Check
	gains    int
	progress func(Case)
}

// try makes the candidate the best, if it fails under one of the seeds.
func (s *shrinker) try(candidate Case) bool {
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	under := func(seed uint64) Case {
		c := candidate
		c.Seed = seed
		return c
	}
	// The lowest seed wins, so that the outcome does not depend on the cores.
	var failing []uint64
	Sweep(ctx, Seeds{candidate.Seed, candidate.Seed + shrinkTries - 1}, func(seed uint64) Result { return Run(under(seed), nil) },
		func(seed uint64, r Result) {
			if r.Failed() == s.check {
				failing = append(failing, seed)
				stop()
			}
		})
	if len(failing) > 0 {
		s.best, s.gains = under(slices.Min(failing)), s.gains+1
		s.progress(s.best)
	}
	return len(failing) > 0
}

// thin drops ever shorter runs of a list's items, from its end towards its start.
func (s *shrinker) thin(length func(*Case) int, drop func(c *Case, from, to int)) {
	for run := length(&s.best); run > 0; run /= 2 {
		for to := length(&s.best); to > 0 && s.ctx.Err() == nil; to -= run {
			candidate := s.best
			drop(&candidate, max(to-run, 0), to)
			s.try(candidate)
		}
	}
}

// simplify takes out of the shape what the failure does not need.
func (s *shrinker) simplify() {
	if candidate := s.best; candidate.Shape.NFS != nil {
		candidate.Shape.NFS = nil
		s.try(candidate)
	}
	if candidate := s.best; len(candidate.Knobs)+candidate.Shape.SectionRecords > 0 {
		candidate.Knobs, candidate.Shape.SectionRecords = nil, 0
		s.try(candidate)
	}
	if candidate := s.best; len(candidate.Ambushes) > 0 {
		candidate.Ambushes = nil
		s.try(candidate)
	}
	if candidate := s.best; len(candidate.Shape.Clocks) > 0 {
		candidate.Shape.Clocks = nil
		s.try(candidate)
	}
	if candidate := s.best; candidate.Shape.Doomed != "" {
		candidate.Shape.Doomed = ""
		s.try(candidate)
	}
	if candidate := s.best; candidate.Shape.Doomed == "" && (candidate.Shape.SecondGrapher || candidate.Shape.TwoGroups) {
		candidate.Shape.SecondGrapher, candidate.Shape.TwoGroups = false, false
		s.try(candidate)
	}
	for _, role := range []func(*Shape) *int{
		func(s *Shape) *int { return &s.Visors }, func(s *Shape) *int { return &s.Keepers }, func(s *Shape) *int { return &s.Players },
		func(s *Shape) *int { return &s.Visor.KeeperCopies },
	} {
		candidate := s.best
		count := role(&candidate.Shape)
		*count--
		if candidate.check() == nil {
			s.try(candidate)
		}
	}
}

// dropSteps drops steps by their place in the order of time, whoever takes them.
func (c *Case) dropSteps(from, to int) {
	type owned struct {
		Step
		client int
		at     time.Duration
	}
	var all []owned
	for client, steps := range c.Clients {
		var at time.Duration
		for _, step := range steps {
			at = max(at, step.At)
			all = append(all, owned{step, client, at})
		}
	}
	slices.SortStableFunc(all, func(a, b owned) int { return cmp.Compare(a.at, b.at) })
	c.Clients = make([][]Step, len(c.Clients))
	for _, o := range without(all, from, to) {
		c.Clients[o.client] = append(c.Clients[o.client], o.Step)
	}
}

func without[S ~[]T, T any](list S, from, to int) S { return slices.Concat(list[:from], list[to:]) }
