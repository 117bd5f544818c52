package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

type options struct {
	rows, systems, sets []string
	rounds, longRounds  int
	scale               float64
	dir, out, profiles  string
	tidemark            string
	pipelining          pipelining
}

const usage = `Usage: peerbench [flags]

Measures Tidemark, its peers and a minimal log in turns, each in a new server on
loopback, and checks all that is read back. docs/figures.md has the method.
The exit status is 1 if a trial failed; a missed target is only reported.

Workloads: %s
Systems:   %s

%s`

func parseOptions(args []string, help io.Writer) (o options, err error) {
	var rowNames, systemNames []string
	for _, r := range allRows() {
		rowNames = append(rowNames, r.name)
	}
	for _, s := range systems {
		systemNames = append(systemNames, s.name)
	}
	flags := pflag.NewFlagSet("peerbench", pflag.ContinueOnError)
	flags.StringSliceVarP(&o.rows, "workloads", "w", nil, "measure only the workloads `NAME[,NAME]`")
	flags.StringSliceVarP(&o.systems, "systems", "s", nil, "measure only the systems `NAME[,NAME]`")
	flags.IntVarP(&o.rounds, "rounds", "r", 3, "repeat the comparisons `N` times")
	flags.IntVar(&o.longRounds, "long-rounds", 1, "repeat the workloads from writers-minute on `N` times")
	flags.Float64Var(&o.scale, "scale", 1, "multiply events, stories and time limits by `X`")
	flags.StringVar(&o.dir, "dir", ".", "put the servers' data under `DIR`")
	flags.StringVar(&o.out, "out", "", "write results.json, results.md and performance.svg to `DIR`")
	flags.StringVar(&o.profiles, "profiles", "", "write CPU profiles of Tidemark's server and client to `DIR`")
	flags.StringVar(&o.tidemark, "tidemark", "", "run this `PROGRAM` as the server, and not one built from the tree")
	flags.StringArrayVar(&o.sets, "set", nil, "give Tidemark the setting `role.key=value`")
	flags.IntVar(&o.pipelining.Connections, "connections", 0, "stream to the others on `N` connections, and not as each does best")
	flags.IntVar(&o.pipelining.Depth, "depth", 0, "the same, with `N` batches unanswered on each")
	flags.IntVar(&o.pipelining.Batch, "batch", 0, "the same, with `N` events in a batch")
	flags.SortFlags = false
	flags.Usage = func() {
		fmt.Fprintf(help, usage, strings.Join(rowNames, ", "), strings.Join(systemNames, ", "), flags.FlagUsages())
	}
	p := &o.pipelining
	switch err := flags.Parse(args); {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; separate names by commas", flags.Arg(0))
	case o.rounds < 1 || o.longRounds < 0:
		return o, errors.New("--rounds must be at least 1, and --long-rounds at least 0")
	case !(o.scale > 0 && o.scale <= 100):
		return o, errors.New("--scale must be above 0 and at most 100")
	case min(p.Connections, p.Depth, p.Batch) < 0 || max(p.Connections, p.Depth) > 1000 || p.Batch > 50000:
		return o, errors.New("--connections and --depth must be from 1 to 1000, and --batch from 1 to 50000")
	case o.profiles != "" && o.tidemark != "":
		return o, errors.New("--profiles needs a server built from the tree, so it does not go with --tidemark")
	}
	o.rows, err = choose("workload", o.rows, rowNames)
	if err != nil {
		return o, err
	}
	for _, r := range logRows() {
		if slices.Contains(o.rows, rowLogs) && !slices.Contains(o.rows, r.name) {
			o.rows = append(o.rows, r.name)
		}
	}
	if _, err := exec.LookPath("victoria-logs"); err != nil && len(o.systems) == 0 {
		o.systems = slices.DeleteFunc(slices.Clone(systemNames), func(name string) bool { return name == "victorialogs" })
	}
	o.systems, err = choose("system", o.systems, systemNames)
	return o, err
}

// choose returns all that are known if none is given.
func choose(what string, given, known []string) ([]string, error) {
	for i, name := range given {
		given[i] = strings.TrimSpace(name)
		if !slices.Contains(known, given[i]) {
			return nil, fmt.Errorf("unknown %s %q; there are %s", what, name, strings.Join(known, ", "))
		}
	}
	if len(given) == 0 {
		return known, nil
	}
	return given, nil
}

// makeDirs comes before the run, so that a wrong path costs no measurement.
func (o *options) makeDirs() (err error) {
	for _, dir := range []*string{&o.dir, &o.out, &o.profiles} {
		if *dir == "" && dir != &o.dir {
			continue
		}
		*dir, err = filepath.Abs(*dir)
		if err != nil {
			return err
		}
		if err := os.MkdirAll(*dir, 0o777); err != nil {
			return err
		}
	}
	return nil
}
