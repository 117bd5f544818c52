package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/offline/rebuild"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/stores"
	"github.com/tidemark-log/tidemark/internal/admin"
)

// runOnStores does a job on the archive of the target's stores, for a command that has been
// given no directory. If there are no stores, it fails with the advice.
func runOnStores(t *target, advice string, do siteJob) error {
	noStores := usagef("%s\nfor an archive in stores, start its visors and stores, and give --server", advice)
	connected := false
	err := t.run(func(ctx context.Context, c *client.Client) error {
		connected = true
		return admin.Run(ctx, c, func(e env.Env, s *session.Session) error {
			switch inStores, err := s.InStores(); {
			case err != nil:
				return err
			case !inStores:
				return noStores
			default:
				return do(rebuild.Site{Env: e, Session: s, Archive: stores.NewTree(e, s.Visors())})
			}
		})
	})
	absent := errors.Is(err, client.ErrNoConnection) || errors.As(err, new(usageError))
	if !connected && absent && !t.cmd.Flags().Changed("server") {
		return noStores
	}
	return err
}

// errNeedsServer is for a command that has been given a directory, where the archive is in stores.
func errNeedsServer(cmd *cobra.Command) error {
	next := "start the visors and the stores, and give --server in place of a directory"
	switch cmd.Name() {
	case "adopt":
		next = "an adoption is for a directory, and 'tidemark archive import DIR' copies events in"
	case "restore":
		next += "\na cluster that is not new takes a backup's events with 'tidemark archive import DIR'"
	case "verify":
		next += "\n'tidemark archive export DIR' writes a copy that can be checked without them"
	}
	return fmt.Errorf("the archive is in stores; %s", next)
}
