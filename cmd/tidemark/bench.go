package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/internal/bench"
)

type benchFlags struct {
	load                bench.Load
	rounds              int
	dir, valkey, format string
	servers, sets       []string
}

func newBenchCommand() *cobra.Command {
	var f benchFlags
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure durable appends and replays",
		Long: `Measure durable appends and replays from one client. The clock of the appends
stops when a flush has returned, so they are in the archive. Each round has a new
server on loopback, unless --server names one, and leaves no events behind.`,
		Args: names(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.IntVar(&f.load.Events, "events", 2_000_000, "append `N` events in each round")
	flags.IntVar(&f.load.Size, "size", 128, "of so many `BYTES` each")
	flags.IntVar(&f.rounds, "rounds", 3, "report the median of `N` rounds")
	flags.StringVar(&f.dir, "dir", ".", "put the servers' data under `DIR`")
	flags.StringArrayVar(&f.sets, "set", nil, "give the new servers the setting `role.key=value`")
	flags.StringSliceVar(&f.servers, "server", nil, "measure the running server at `ADDR[,ADDR]`")
	flags.StringVar(&f.valkey, "valkey", "", "measure Valkey Streams too, with this valkey-server `PROGRAM`")
	flags.StringVarP(&f.format, "output", "o", "text", "print `FORMAT`: text or json")
	return cmd
}

func (f *benchFlags) check() (err error) {
	switch {
	case f.load.Events < 1 || f.rounds < 1:
		return usagef("--events and --rounds must be at least 1")
	case f.load.Size < bench.MinSize || f.load.Size > event.MaxPayloadBytes:
		return usagef("--size must be from %d bytes to 16 MiB", bench.MinSize)
	case len(f.servers) > 0 && len(f.sets) > 0:
		return usagef("--set is for new servers; one at --server has its own settings")
	case f.valkey != "":
		f.valkey, err = exec.LookPath(f.valkey)
		if err != nil {
			return usagef("--valkey: %v", err)
		}
		f.valkey, err = filepath.Abs(f.valkey)
		if err != nil {
			return err
		}
	}
	return checkFormat(f.format, "text", "json")
}

// benchReport has each round's result.
type benchReport struct {
	Events   int            `json:"events"`
	Size     int            `json:"size"`
	Tidemark []bench.Result `json:"tidemark"`
	Valkey   []bench.Result `json:"valkey,omitempty"`
}

func (f *benchFlags) run(ctx context.Context) error {
	if err := f.check(); err != nil {
		return err
	}
	report := benchReport{Events: f.load.Events, Size: f.load.Size}
	// The two take turns, so that a machine's changing mood falls on both.
	for round := range f.rounds {
		say("round %d of %d", round+1, f.rounds)
		r, err := f.measure(ctx)
		report.Tidemark = append(report.Tidemark, r)
		if err == nil && f.valkey != "" {
			r, err = bench.Valkey(ctx, f.valkey, f.dir, f.load)
			report.Valkey = append(report.Valkey, r)
		}
		if err != nil {
			return advise(err)
		}
	}
	if f.format == "json" {
		return printJSON(report)
	}
	return report.print()
}

func (f *benchFlags) measure(ctx context.Context) (bench.Result, error) {
	if len(f.servers) > 0 {
		c, err := client.Connect(ctx, client.Options{Servers: f.servers})
		if err != nil {
			return bench.Result{}, err
		}
		defer c.Close()
		return bench.Measure(ctx, c, f.load)
	}
	program, err := os.Executable()
	if err != nil {
		return bench.Result{}, err
	}
	var args []string
	for _, set := range f.sets {
		args = append(args, "--set="+set)
	}
	return bench.Tidemark(ctx, program, args, f.dir, f.load)
}

func (r benchReport) print() error {
	appends := func(r bench.Result) float64 { return r.Append }
	replays := func(r bench.Result) float64 { return r.Replay }
	resident := func(r bench.Result) float64 { return float64(r.PeakBytes >> 20) }
	w := tabwriter.NewWriter(stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(w, "%d events of %d bytes; the median of %s (least to most)\n", r.Events, r.Size, counted(uint64(len(r.Tidemark)), "round"))
	if r.Valkey != nil {
		fmt.Fprintln(w, "\tTidemark\tValkey\tratio")
	}
	for _, row := range []struct {
		name         string
		ours, theirs func(bench.Result) float64
	}{
		{"durable appends a second", appends, appends},
		{"replayed a second, at once", replays, replays},
		{"replayed a second, from the archive", func(r bench.Result) float64 { return r.ReplayArchive }, replays},
		{"server's peak resident MiB", resident, resident},
	} {
		ours, text := spread(r.Tidemark, row.ours)
		if ours == 0 {
			continue
		}
		if r.Valkey != nil {
			theirs, theirText := spread(r.Valkey, row.theirs)
			text = fmt.Sprintf("%s\t%s\t%.1f", text, theirText, ours/theirs)
		}
		fmt.Fprintf(w, "%s\t%s\n", row.name, text)
	}
	return w.Flush()
}

func spread(rounds []bench.Result, figure func(bench.Result) float64) (median float64, text string) {
	var all []float64
	for _, r := range rounds {
		all = append(all, figure(r))
	}
	slices.Sort(all)
	median = (all[len(all)/2] + all[(len(all)-1)/2]) / 2
	return median, fmt.Sprintf("%.0f (%.0f to %.0f)", median, all[0], all[len(all)-1])
}
