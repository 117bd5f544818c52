package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/internal/tools/repairsim"
)

type repairOptions struct {
	repairsim.Config
	expression string
	megabytes  float64
	asJSON     bool
}

func repairCommand() *cobra.Command {
	var o repairOptions
	cmd := &cobra.Command{
		Use:   "repair",
		Short: "Time the repair planner on a large cluster that loses two stores",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), cmd.OutOrStdout()) },
	}
	flags := cmd.Flags()
	flags.IntVar(&o.Stores, "stores", 100, "how many stores there are before the loss")
	flags.IntVar(&o.Objects, "objects", 1_000_000, "how many objects they hold")
	flags.StringVar(&o.expression, "class", "3", "the objects' class, such as 3 or 4+2")
	flags.Float64Var(&o.megabytes, "bandwidth", 125, "a store's bandwidth each way, in MB/s")
	flags.Uint64Var(&o.Seed, "seed", 1, "the seed of sizes, placement and the planner's choices")
	flags.BoolVar(&o.asJSON, "json", false, "print the results as JSON")
	return cmd
}

func (o repairOptions) run(ctx context.Context, out io.Writer) (err error) {
	o.Class, err = class.Parse(o.expression, "")
	if err != nil {
		return err
	}
	o.Bandwidth = o.megabytes * 1e6
	cluster, err := repairsim.New(o.Config)
	if err != nil {
		return err
	}
	table, bound := out, cluster.Bound()
	if o.asJSON {
		table = io.Discard
	}
	fmt.Fprintf(table, "Two of %d stores are lost. Of %d objects in class %s, %d are endangered (%.1f GB).\n",
		o.Stores, o.Objects, o.Class, bound.Endangered, float64(bound.Bytes)/1e9)
	fmt.Fprintf(table, "The bound is %.2f s: all links in %.2f, busiest source %.2f, largest object %.2f, write caps %.2f.\n",
		bound.Seconds, bound.Inbound, bound.Source, bound.Largest, bound.Caps)
	fmt.Fprintf(table, "While a third store flaps it is %.2f s.\n\n", bound.Flapping)
	fmt.Fprintf(table, "%-16s%-10s%12s%12s%14s\n", "policy", "flapping", "seconds", "paused", "rest / bound")
	var results []repairsim.Result
	for _, flapping := range []bool{false, true} {
		for _, policy := range repairsim.Policies {
			r, err := cluster.Run(ctx, policy, flapping)
			if err != nil {
				return err
			}
			results = append(results, r)
			fmt.Fprintf(table, "%-16s%-10v%12.2f%12.2f%14.2f\n", r.Policy, r.Flapping, r.Seconds, r.Paused, r.Ratio)
		}
	}
	if !o.asJSON {
		return nil
	}
	return json.NewEncoder(out).Encode(map[string]any{"bound": bound, "results": results})
}
