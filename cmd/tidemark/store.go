package main

import (
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/stores/class"
	"github.com/tidemark-log/tidemark/internal/admin"
	"github.com/tidemark-log/tidemark/internal/daemon"
	"github.com/tidemark-log/tidemark/internal/local"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/node"
)

func newStoreCommand() *cobra.Command {
	f := daemonFlags{name: config.Store, Options: daemon.Options{Data: "./tidemark-store", Listen: "127.0.0.1:7640"}}
	cmd := f.command("Run a store, which holds part of the archive; or tend one", `Run a store, which holds copies and parts of the archive's files on its own disks.
--data is a disk that is made if it is absent, and each --disk one that must exist.
With --disk, the default --data is left out unless it exists.`)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.Disks, "disk", nil, "keep data in `DIR` too, which must exist; may be repeated")
	labels := flags.String("labels", "", "the `LETTERS` by which a class can choose this store (sets store.labels)")
	location := flags.String("location", "", "where it stands, as a `PATH` such as 'site|room|rack' (sets store.location)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := class.ParseLabels(*labels); err != nil {
			return usagef("--labels: %w", err)
		}
		if slices.Contains(f.Disks, "") {
			return usagef("--disk is empty; name a directory")
		}
		if f.given("labels") {
			f.settings.sets = append(f.settings.sets, "store.labels="+*labels)
		}
		if f.given("location") {
			f.settings.sets = append(f.settings.sets, "store.location="+*location)
		}
		if _, err := os.Stat(f.Data); err != nil && len(f.Disks) > 0 && !f.given("data") {
			f.Data = ""
		}
		return f.run(cmd.Context())
	}
	cmd.AddCommand(newStoreListCommand(), newStoreMarkCommand(), newStoreReplaceCommand(), newStoreMaintenanceCommand(), newStoreForgetCommand())
	return cmd
}

// onSession has a command do its work as a task of a client's session.
func onSession(cmd *cobra.Command, work func(s *session.Session, args []string) error) *cobra.Command {
	return onClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		return admin.Run(ctx, c, func(_ env.Env, s *session.Session) error { return work(s, args) })
	})
}

// isOfStores reports whether a directory is a store's disk, or a local cluster with stores.
func isOfStores(dir string) bool { return node.IsDisk(dir) || local.HasStores(dir) }
