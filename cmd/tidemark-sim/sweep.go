package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tidemark-log/tidemark/scenarios"
)

type sweepOptions struct {
	seeds       seedsFlag
	budget      time.Duration
	maxFailures int
	allProbes   bool
	asJSON      bool
	out         string
}

// seedsFlag is a range of seeds as the value of a flag.
type seedsFlag struct{ *scenarios.Seeds }

func (f *seedsFlag) Type() string { return "A-B" }

func (f *seedsFlag) String() string {
	if f.Seeds == nil {
		return ""
	}
	return f.Seeds.String()
}

func (f *seedsFlag) Set(text string) error {
	seeds, err := scenarios.ParseSeeds(text)
	f.Seeds = &seeds
	return err
}

func sweepCommand() *cobra.Command {
	var o sweepOptions
	cmd := &cobra.Command{
		Use: "sweep [--seeds A-B] [--time 10m]", Short: "Run many seeds, on all cores",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("time") && o.budget <= 0 {
				return errors.New("--time must be above 0")
			}
			return cobra.NoArgs(cmd, args)
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), cmd.OutOrStdout()) },
	}
	cmd.Flags().Var(&o.seeds, "seeds", "the first and last seed (default: on from a fresh one)")
	cmd.Flags().DurationVar(&o.budget, "time", 0, "begin no seed after this long")
	cmd.Flags().IntVar(&o.maxFailures, "max-failures", 20, "begin no seed after `N` have failed; 0 is no limit")
	cmd.Flags().BoolVar(&o.allProbes, "all-probes", false, "fail if a probe is never reached")
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print the report as JSON")
	addOutFlag(cmd, &o.out)
	cmd.MarkFlagsOneRequired("seeds", "time")
	return cmd
}

// pagesMost bounds the pages of one sweep, as each takes some megabytes.
const pagesMost = 5

func (o sweepOptions) run(ctx context.Context, stdout io.Writer) (err error) {
	r := o.sweep(ctx)
	for i := 0; i < min(len(r.Failures), pagesMost) && o.out != ""; i++ {
		f := &r.Failures[i]
		f.Page, err = (subject{seed: f.Seed}).writePage(o.out, scenarios.Generate(f.Seed))
		if err != nil {
			f.Page = ""
			fmt.Fprintf(os.Stderr, "no page for seed %d: %v\n", f.Seed, err)
		}
	}
	if o.asJSON {
		err = json.NewEncoder(stdout).Encode(r)
	} else {
		_, err = io.WriteString(stdout, r.String())
	}
	switch {
	case len(r.Failures) > 0:
		return fmt.Errorf("%d of %d seeds failed", len(r.Failures), r.Run)
	case o.allProbes && len(r.Unreached) > 0:
		return fmt.Errorf("%d probes were never reached", len(r.Unreached))
	default:
		return cmp.Or(err, context.Cause(ctx))
	}
}

func (o sweepOptions) sweep(ctx context.Context) *report {
	seeds, total := scenarios.Seeds{First: 1e9 + rand.Uint64N(1e12), Last: math.MaxInt64}, int64(-1)
	if o.seeds.Seeds != nil {
		seeds, total = *o.seeds.Seeds, int64(o.seeds.Last-o.seeds.First+1)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if o.budget > 0 {
		defer time.AfterFunc(o.budget, stop).Stop()
	}
	r := &report{Seeds: seeds, Cores: runtime.GOMAXPROCS(0), Failures: []failure{}}
	began, bar := time.Now(), newProgress(total)
	scenarios.Sweep(ctx, seeds, scenarios.RunSeed, func(seed uint64, result scenarios.Result) {
		r.Run++
		r.Tally.Add(result.Tally)
		if result.Err != nil {
			r.Failures = append(r.Failures, failure{Seed: seed, Check: result.Failed(), Error: result.Err.Error()})
			bar.Describe(fmt.Sprintf("%d failed", len(r.Failures)))
		}
		_ = bar.Add(1)
		if len(r.Failures) == o.maxFailures && o.maxFailures > 0 {
			stop()
		}
	})
	_ = bar.Clear()
	r.Seconds, r.Seeds.Last, r.Unreached = time.Since(began).Seconds(), seeds.First+max(r.Run, 1)-1, r.Tally.Unreached()
	slices.SortFunc(r.Failures, func(a, b failure) int { return cmp.Compare(a.Seed, b.Seed) })
	return r
}

// newProgress draws a bar on a terminal, and in a job's log a line now and then.
func newProgress(total int64) *progressbar.ProgressBar {
	var to io.Writer = os.Stderr
	interval := 100 * time.Millisecond
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		to, interval = lineByLine{os.Stderr}, 30*time.Second
	}
	return progressbar.NewOptions64(total, progressbar.OptionSetWriter(to), progressbar.OptionThrottle(interval),
		progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("seeds"),
		progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionSetWidth(20), progressbar.OptionSetDescription("0 failed"))
}

// lineByLine gives each drawing of a bar a line of its own.
type lineByLine struct{ io.Writer }

func (w lineByLine) Write(drawing []byte) (n int, err error) {
	if text := bytes.TrimSpace(drawing); len(text) > 0 {
		_, err = fmt.Fprintf(w.Writer, "%s\n", text)
	}
	return len(drawing), err
}
