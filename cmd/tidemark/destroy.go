package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
)

func newDestroyCommand() *cobra.Command {
	var (
		t       target
		yes     bool
		options client.DestroyOptions
	)
	cmd := &cobra.Command{
		Use:   "destroy CHRONICLE [STORY]",
		Short: "Delete a chronicle or story with all its events",
		Args:  names(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !yes {
				if err := confirmDestroy(cmd.Context(), args); err != nil {
					return err
				}
			}
			return t.run(func(ctx context.Context, c *client.Client) error {
				if len(args) == 1 {
					return c.DestroyChronicle(ctx, args[0], options)
				}
				return c.DestroyStory(ctx, args[0], args[1], options)
			})
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	cmd.Flags().BoolVar(&options.Force, "force", false, "destroy stories that clients hold, as a gateway does for a while after an append")
	t.register(cmd)
	return cmd
}

func confirmDestroy(ctx context.Context, args []string) error {
	what := fmt.Sprintf("chronicle %q with all its stories", args[0])
	if len(args) == 2 {
		what = fmt.Sprintf("story %q of chronicle %q with all its events", args[1], args[0])
	}
	return confirm(ctx, what)
}

// confirm asks whether to destroy something.
func confirm(ctx context.Context, what string) error {
	if !isTerminal(os.Stdin) {
		return usagef("there is no terminal to ask on; give --yes to destroy %s", what)
	}
	fmt.Fprintf(os.Stderr, "Destroy %s? This cannot be undone. [y/N] ", what)
	return unlessInterrupted(ctx, func() error {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // A missing answer means no.
		answer = strings.ToLower(strings.TrimSpace(answer))
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was destroyed")
		}
		return nil
	})
}
