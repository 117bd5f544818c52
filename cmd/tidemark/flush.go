package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
)

func newFlushCommand() *cobra.Command {
	return onClient(&cobra.Command{
		Use:   "flush [CHRONICLE [STORY]]",
		Short: "Wait until all acknowledged events are in the archive",
		Long: `Wait until all events that have been acknowledged are in the archive's HDF5
files. They are durable, and can be replayed, without it.`,
		Args: names(0, 2),
	}, flushScope)
}

// flushScope takes no, one or two names.
func flushScope(ctx context.Context, c *client.Client, scope []string) error {
	switch len(scope) {
	case 0:
		return c.Flush(ctx)
	case 1:
		return c.FlushChronicle(ctx, scope[0])
	default:
		return c.FlushStory(ctx, scope[0], scope[1])
	}
}
