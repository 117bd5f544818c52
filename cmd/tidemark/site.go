package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/offline/rebuild"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/internal/admin"
	"github.com/tidemark-log/tidemark/internal/local"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/host"
	"github.com/tidemark-log/tidemark/runtime/node"
)

// siteFlags name the catalog and the archive of a command that begins an epoch. With
// --data it runs only a visor, on a directory that may lack its catalog or be new.
// If the target creates, so may that directory's archive.
type siteFlags struct {
	target
	archive         string
	graphersStopped bool
}

// siteJob runs as a task of the site's Env, and is unwound out of a wait by a signal.
type siteJob func(rebuild.Site) error

func (s *siteFlags) register(cmd *cobra.Command) {
	s.target.register(cmd)
	cmd.Flags().StringVar(&s.archive, "archive", "", "the archive's `DIR` (default: that of --data, or the stores of --server)")
	cmd.Flags().BoolVar(&s.graphersStopped, "graphers-stopped", false, "with --server, go on although a keeper does not answer: no grapher runs")
}

// takeArchive lets an argument stand for --archive.
func (s *siteFlags) takeArchive(args []string) error {
	switch {
	case len(args) == 0:
	case s.archive != "":
		return usagef("name the archive once, as an argument or with --archive")
	case args[0] == "":
		return usagef("the archive's path is empty; name a directory")
	default:
		s.archive = args[0]
	}
	return nil
}

func (s *siteFlags) run(do siteJob) error {
	given := s.cmd.Flags().Changed
	switch err := s.check(); {
	case err != nil:
		return err
	case given("archive") && s.archive == "":
		return usagef("--archive is empty; name a directory")
	case given("data") && isOfStores(s.data):
		return errNeedsServer(s.cmd)
	case given("data") && local.IsCluster(s.data): // Its catalog would be taken for lost.
		return usagef("%s is a local cluster; run 'tidemark cluster start --without-graphers', and give --server and --archive here", s.data)
	case given("data"):
		return s.runOnData(s.cmd.Context(), do)
	case s.archive == "":
		return runOnStores(&s.target, "give --data DIR, or for a cluster that is running name its archive with --archive DIR", func(site rebuild.Site) error {
			site.GraphersStopped = s.graphersStopped
			return do(site)
		})
	}
	if err := checkArchive(s.archive); err != nil {
		return err
	}
	return s.target.run(func(ctx context.Context, c *client.Client) error {
		if inStores, _ := admin.Get(ctx, c, (*session.Session).InStores); inStores { // The job reports a failure better.
			return errNeedsServer(s.cmd)
		}
		return s.runWith(ctx, c, do)
	})
}

func checkArchive(path string) error {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("the archive directory %s does not exist; mount it, or name the right one", path)
	case err == nil && !info.IsDir():
		return fmt.Errorf("%s is no directory; name the archive's root", path)
	default:
		return err
	}
}

func (s *siteFlags) runWith(ctx context.Context, c *client.Client, do siteJob) error {
	disk, err := host.OpenDir(s.archive)
	if err != nil {
		return err
	}
	defer disk.Close()
	return admin.Run(ctx, c, func(e env.Env, session *session.Session) error {
		return do(rebuild.Site{Env: e, Session: session, Archive: archive.Directory{FS: disk}, GraphersStopped: s.graphersStopped})
	})
}

func (s *siteFlags) runOnData(ctx context.Context, do siteJob) error {
	cfg, err := s.settings.load()
	if err != nil {
		return err
	}
	if cfg.Archive == config.InStores {
		return errNeedsServer(s.cmd)
	}
	prepare, conclude, err := s.placeArchive(cfg)
	if err != nil {
		return err
	}
	cfg.Visor.Fleeting = true
	token, log := rand.Text(), newLog(slog.LevelWarn)
	network := host.NewNetwork(host.NetworkOptions{Token: token, Log: log})
	n, err := node.Start(ctx, node.Options{Roles: node.Visor, Mending: true, Dir: s.data, Config: cfg, Network: network, Log: log})
	if errors.Is(err, node.ErrInUse) {
		return fmt.Errorf("%w; stop that first", err)
	} else if err != nil {
		return err
	}
	s.graphersStopped = true // The directory's lock says so.
	stop := n.Close
	err = s.runClient(ctx, client.Options{Servers: []string{"local:0"}, Token: token, Dial: network.DialLocal}, func(ctx context.Context, c *client.Client) error {
		err := prepare()
		if err == nil {
			err = s.runWith(ctx, c, do)
		}
		if err == nil {
			return conclude()
		}
		if nothingBegun(context.WithoutCancel(ctx), c) {
			stop = n.Abandon
		}
		return err
	})
	network.Close()
	return errors.Join(err, stop())
}

// nothingBegun reports whether the catalog is known to have no epoch. In doubt the catalog is kept.
func nothingBegun(ctx context.Context, c *client.Client) bool {
	inventory, err := admin.Get(ctx, c, (*session.Session).InventoryDespiteDoubt)
	return err == nil && inventory.Epoch == nil
}

// placeArchive decides which archive goes with the data directory, and returns what
// to do before and after the job, so that serve will find it with the same flags.
func (s *siteFlags) placeArchive(cfg config.Config) (prepare, conclude func() error, err error) {
	nothing := func() error { return nil }
	own := node.OwnArchive(s.data)
	usual := cmp.Or(cfg.ArchiveDir, own)
	s.archive = cmp.Or(s.archive, usual)
	if s.creates && s.archive == own {
		return func() error { return os.MkdirAll(own, 0o700) }, nothing, nil
	}
	switch err := checkArchive(s.archive); {
	case err != nil:
		return nil, nil, err
	case sameFile(s.archive, usual):
		return nothing, nothing, nil
	case cfg.ArchiveDir != "":
		return nil, nil, usagef("the archive is given as %s, and grapher.hdf5_archive_dir is %s; leave one out", s.archive, cfg.ArchiveDir)
	case sameFile(s.archive, s.data):
		return nil, nil, usagef("%s cannot be both the archive and the data directory; give --data a directory of its own", s.data)
	}
	if entries, _ := os.ReadDir(own); len(entries) > 0 {
		return nil, nil, fmt.Errorf("%s has an archive of its own; use a new data directory, or here and to serve give --set grapher.hdf5_archive_dir=%s",
			s.data, s.archive)
	}
	return nothing, func() error {
		err := node.LinkArchive(s.data, s.archive)
		if err == nil {
			say("%s is now a link to the archive", own)
		}
		return err
	}, nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
