package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
)

func newCreateCommand() *cobra.Command {
	t, retention := target{creates: true}, ""
	cmd := &cobra.Command{
		Use:   "create CHRONICLE [STORY]",
		Short: "Make an empty chronicle or story",
		Args:  names(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			var o client.CreateOptions
			if cmd.Flags().Changed("retain") {
				r, err := parseRetention(retention, args)
				if err != nil {
					return err
				}
				o.Retention = &r
			}
			return t.run(func(ctx context.Context, c *client.Client) error {
				if len(args) == 1 {
					return c.CreateChronicleWith(ctx, args[0], o)
				}
				return c.CreateStoryWith(ctx, args[0], args[1], o)
			})
		},
	}
	cmd.Flags().StringVar(&retention, "retain", "", "keep only `RETENTION`, such as 30d, 10GiB or both; see 'tidemark retain --help'")
	t.register(cmd)
	return cmd
}
