package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/internal/admin"
	"github.com/tidemark-log/tidemark/internal/local"
	"github.com/tidemark-log/tidemark/runtime/config"
)

func (f *clusterFlags) checkStores(c *local.Cluster) error {
	if *f.counts[config.Store] > 0 && len(c.Daemons) > 0 && !c.InStores() {
		return usagef("the cluster in %s has its archive in a directory; start another with --stores, and run 'tidemark archive import'", c.Dir)
	}
	return nil
}

// checkArchiveKind makes sure that the settings and the daemons agree on where the archive is.
func checkArchiveKind(c *local.Cluster) error {
	switch cfg, _, _ := config.Grapher.Load(c.Config, os.Environ(), c.Sets); { // Faults in the settings have been reported.
	case c.InStores() && cfg.ArchiveDir != "":
		return usagef("the cluster has stores, and its settings name the archive directory %s; leave one of them out", cfg.ArchiveDir)
	case !c.InStores() && cfg.Archive == config.InStores:
		return usagef("archive is stores, and the cluster has none; give --stores N")
	default:
		return nil
	}
}

// awaitStores returns once the planner knows what each store has. A new cluster of one
// store gets the only class that it can meet.
func awaitStores(ctx context.Context, c *local.Cluster, token string) error {
	cluster, err := client.Connect(ctx, client.Options{Servers: c.Servers(), Token: token})
	if err != nil {
		return advise(err)
	}
	defer cluster.Close()
	const patience = time.Minute
	stores, addrs := c.Of(config.Store), []string{}
	for _, d := range stores {
		addrs = append(addrs, d.Listen)
	}
	return admin.Run(ctx, cluster, func(e env.Env, s *session.Session) error {
		switch late, err := admin.AwaitStores(e, s, addrs, patience); {
		case err != nil:
			return err
		case late >= 0:
			return fmt.Errorf("the daemons run, but %s has not reported to the planner in %v; see its log", stores[late].Name(), patience)
		case c.ID == 0 && len(stores) == 1:
			warn("with one store the default class is 1, and nothing survives its loss; once there are more, run 'tidemark class set --default 2'")
			return s.SetClass(&wire.Class{Expression: "1"})
		}
		return nil
	})
}
