package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
)

// newRetireCommands returns the commands by which a keeper leaves the cluster.
func newRetireCommands() []*cobra.Command {
	return []*cobra.Command{
		newRetireCommand((*client.Client).DrainKeeper, "has left the cluster; stop it, and remove its data", &cobra.Command{
			Use:   "drain ID",
			Short: "Move a keeper's events to the archive, and take it out of the cluster",
			Long: `Move a keeper's events to the archive, and take it out of the cluster for good.
Writers move to the other keepers. If this command is interrupted the keeper goes
on, and running it again waits for the end.`,
		}),
		newRetireCommand((*client.Client).ForgetKeeper, "is forgotten; 'tidemark status' shows whether events may be lost", &cobra.Command{
			Use:   "forget ID",
			Short: "Give up on a keeper whose disk is lost",
			Long: `Give up on a keeper whose disk is lost. The other keepers then flush their copies
of its events, and replays are complete again. If it may have had the only copy
of an event, replays of its stories are partial until accept-loss. A keeper that
had stopped cleanly has lost nothing, and counts as drained.

If the disk is only damaged, or was put back, start the keeper on it instead: it
saves all that it can read.`,
		}),
		newRetireCommand((*client.Client).AcceptLoss, "is written off; 'tidemark status' shows whether another is still missed", &cobra.Command{
			Use:   "accept-loss ID",
			Short: "Let replays be complete without events that a keeper has lost",
			Long: `Let replays be complete without events that a keeper has lost. Take the ID from
the problem that 'tidemark status' shows.

For a forgotten keeper, make sure first that it is stopped: whatever it still
acknowledges is lost too. What a running keeper has lost from its write-ahead log
has an ID of its own, and that keeper goes on.`,
		}),
	}
}

func newRetireCommand(step func(*client.Client, context.Context, uint64) error, done string, cmd *cobra.Command) *cobra.Command {
	var t target
	cmd.Args = names(1, 1)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		id, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(args[0]), "0x"), 16, 64)
		if err != nil {
			return usagef("%q is not a keeper's id; 'tidemark status' lists them", args[0])
		}
		return t.run(func(ctx context.Context, c *client.Client) error {
			err := step(c, ctx, id)
			if errors.Is(err, client.ErrNotExist) {
				return fmt.Errorf("keeper %x does not exist; 'tidemark status' lists them", id)
			}
			if err == nil {
				say("keeper %x %s", id, done)
			}
			return err
		})
	}
	t.register(cmd)
	return cmd
}
