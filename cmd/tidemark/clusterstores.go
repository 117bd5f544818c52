package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/internal/inside"
	"github.com/tidemark-log/tidemark/internal/local"
	"github.com/tidemark-log/tidemark/runtime/config"
)

func (f *clusterFlags) checkStores(c *local.Cluster) error {
	if *f.counts[config.Store] > 0 && len(c.Daemons) > 0 && !c.InStores() {
		return usagef("the cluster in %s has its archive in a directory; start another with --stores, and run 'tidemark archive import'", c.Dir)
	}
	return nil
}

// checkArchiveKind holds the settings against the daemons.
func checkArchiveKind(c *local.Cluster) error {
	switch cfg, _, _ := config.Grapher.Load(c.Config, os.Environ(), c.Sets); { // its faults have been reported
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
	stores := c.Of(config.Store)
	return inside.Run(ctx, cluster, func(e env.Env, s *session.Session) error {
		if err := awaitRegistration(e, s, stores); err != nil {
			return err
		}
		if c.ID == 0 && len(stores) == 1 {
			warn("with one store the default class is 1, and nothing survives its loss; once there are more, run 'tidemark class set --default 2'")
			return s.SetClass(&wire.Class{Expression: "1"})
		}
		return nil
	})
}

func awaitRegistration(e env.Env, s *session.Session, stores []*local.Daemon) error {
	const patience = time.Minute
	for began := e.Now(); ; e.Sleep(20 * time.Millisecond) {
		survey, err := s.Survey()
		late := slices.IndexFunc(stores, func(d *local.Daemon) bool {
			return !slices.ContainsFunc(survey.GetStores(), func(s *wire.Survey_Store) bool {
				return s.Entry.HostPort() == d.Listen && s.Connected && !s.Registering
			})
		})
		if err != nil || late < 0 {
			return err
		}
		if e.Now().Sub(began) > patience {
			return fmt.Errorf("the daemons run, but %s has not reported to the planner in %v; see its log", stores[late].Name(), patience)
		}
	}
}
