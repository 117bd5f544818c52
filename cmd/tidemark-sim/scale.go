package main

import (
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/internal/tools/scalesim"
)

func scaleCommand() *cobra.Command {
	var c scalesim.Config
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "scale",
		Short: "Count the messages, catalog calls and files of a large site",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			phases, err := scalesim.Run(c)
			if err != nil {
				return err
			} else if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(phases)
			}
			printPhases(cmd.OutOrStdout(), phases)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&c.Nodes, "nodes", 1000, "how many nodes each write a story, an event a second")
	flags.IntVar(&c.Keepers, "keepers", 100, "how many keepers there are")
	flags.IntVar(&c.Graphers, "graphers", 10, "how many graphers, each with a recording group")
	flags.IntVar(&c.Copies, "copies", 2, "keeper_copies")
	flags.DurationVar(&c.Steady, "steady", 2*time.Minute, "for how much simulated time the steady load is counted")
	flags.Uint64Var(&c.Seed, "seed", 1, "the seed of delays and scheduling")
	flags.BoolVar(&asJSON, "json", false, "print the results as JSON")
	return cmd
}

func printPhases(out io.Writer, phases []scalesim.Phase) {
	row := func(label string, cell func(scalesim.Phase) any) {
		fmt.Fprintf(out, "%-28s", label)
		for _, p := range phases {
			fmt.Fprintf(out, "%16v", cell(p))
		}
		fmt.Fprintln(out)
	}
	row("", func(p scalesim.Phase) any { return p.Name })
	row("simulated seconds", func(p scalesim.Phase) any { return fmt.Sprintf("%.2f", p.Seconds) })
	for _, counter := range scalesim.Counters {
		row(counter, func(p scalesim.Phase) any { return p.Counts[counter] })
	}
}
