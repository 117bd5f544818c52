package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"time"
)

// bench is one run.
type bench struct {
	options
	memoryCapBytes uint64
	// scratch holds the programs that were built and the trials' directories.
	scratch  string
	programs programs
	corpus   *corpus // nil until it is needed
}

func (b *bench) wants(row string) bool { return slices.Contains(b.rows, row) }

func (b *bench) scaled(n uint64) uint64 { return uint64(math.Ceil(float64(n) * b.scale)) }

func (b *bench) scaledTime(d time.Duration) time.Duration { return time.Duration(b.scaled(uint64(d))) }

// step is a trial that is yet to be made.
type step struct {
	workload workload
	system   system
	round    int
}

// plan has the systems take turns, and another go first in each round, so that
// the machine's changing speed falls on all.
func (b *bench) plan() (steps []step) {
	for round := range max(b.rounds, b.longRounds) {
		for _, w := range workloads {
			if !slices.ContainsFunc(b.rows, w.has) || w.long && round >= b.longRounds || !w.long && round >= b.rounds {
				continue
			}
			chosen := slices.DeleteFunc(slices.Clone(systems), func(s system) bool { return !w.on(s) || !slices.Contains(b.systems, s.name) })
			for i := range chosen {
				steps = append(steps, step{w, chosen[(i+round)%len(chosen)], round + 1})
			}
		}
	}
	return steps
}

// measure goes on after a trial has failed, and returns what it has when it is interrupted.
func (b *bench) measure(ctx context.Context, progress io.Writer) (r *report, err error) {
	steps := b.plan()
	if len(steps) == 0 {
		return nil, errors.New("none of those workloads runs on those systems")
	}
	b.scratch, err = os.MkdirTemp(b.dir, "peerbench-data-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.scratch)) }()
	fmt.Fprintln(progress, "building the servers")
	if err := b.prepare(ctx, steps); err != nil {
		return nil, err
	}
	r = b.newReport()
	for i, s := range steps {
		name, began := fmt.Sprintf("%s on %s, round %d", s.workload.rows[0].name, s.system.name, s.round), time.Now()
		samples, err := (&trial{bench: b, system: s.system, round: s.round}).run(ctx, s.workload.run)
		if ctx.Err() != nil {
			r.Failures = append(r.Failures, "interrupted during "+name)
			break
		}
		if err != nil {
			r.Failures = append(r.Failures, fmt.Sprintf("%s: %v", name, err))
			fmt.Fprintf(progress, "%d/%d %s failed: %v\n", i+1, len(steps), name, err)
			continue
		}
		r.Samples = append(r.Samples, samples...)
		result := "done"
		if samples[0].Seconds > 0 {
			result = count(rate(samples[0])) + " a second"
		}
		fmt.Fprintf(progress, "%d/%d %s: %s (%.1f s)\n", i+1, len(steps), name, result, time.Since(began).Seconds())
	}
	r.Seconds, r.Verdicts = time.Since(r.Began).Seconds(), r.judge()
	return r, nil
}
