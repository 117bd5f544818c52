package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/internal/local"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/host"
	"github.com/tidemark-log/tidemark/runtime/node"
)

func newClusterCommand() *cobra.Command {
	return newGroup("cluster", "Make a cluster's certificates, or run a cluster on this machine", "give one of certs, start, stop and clean",
		newCertsCommand(), newClusterStartCommand(), newClusterStopCommand(), newClusterCleanCommand())
}

// onCluster has a command do its work on the local cluster that --data names.
func onCluster(cmd *cobra.Command, create bool, work func(context.Context, *local.Cluster) error) *cobra.Command {
	dir := cmd.Flags().String("data", "./tidemark-cluster", "the cluster's `DIR`")
	cmd.Args = names(0, 0)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *dir == "" {
			return usagef("--data is empty; name a directory")
		}
		c, err := local.Open(*dir, create)
		if errors.Is(err, local.ErrNoCluster) && !create {
			return fmt.Errorf("%w; check --data", err)
		} else if err != nil {
			return err
		}
		return errors.Join(work(cmd.Context(), c), c.Close())
	}
	return cmd
}

// maxLocal bounds each count, so that a slip does not fill the machine with processes.
const maxLocal = 64

type clusterFlags struct {
	given        func(flag string) bool
	counts       map[config.Daemon]*int
	groups, port int
	noGraphers   bool
	settings     settingsFlags
}

func newClusterStartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start",
		Short: "Start a cluster of processes on this machine",
		Long: `Start a cluster of processes on this machine's loopback address, in the
background. Run again, it starts those that are not running, with the earlier
counts, ports and settings. Higher counts add daemons.`,
	}
	flags := cmd.Flags()
	f := &clusterFlags{given: flags.Changed, settings: settingsFlags{daemon: config.Visor}, counts: map[config.Daemon]*int{
		config.Visor:   flags.Int("visors", 3, "run `N` visors"),
		config.Keeper:  flags.Int("keepers", 3, "run `N` keepers"),
		config.Grapher: flags.Int("graphers", 2, "run `N` graphers"),
		config.Player:  flags.Int("players", 2, "run `N` players"),
		config.Store:   flags.Int("stores", 0, "keep the archive in `N` stores, and not in a directory"),
	}}
	flags.IntVar(&f.groups, "groups", 1, "deal the keepers, graphers and players out to `N` recording groups")
	flags.IntVar(&f.port, "port", 7600, "give each daemon ten ports from `PORT` on; 0 picks free ones")
	flags.BoolVar(&f.noGraphers, "without-graphers", false, "leave the graphers out this time, for an adoption, rebuild or restore")
	f.settings.register(flags, "")
	return onCluster(cmd, true, f.start)
}

func (f *clusterFlags) start(ctx context.Context, c *local.Cluster) error {
	if c.IsNew() {
		c.Plan = local.Plan{} // The plan of a start that failed at once is not kept.
	}
	if err := cmp.Or(f.checkStores(c), f.planSettings(c), f.planDaemons(c), f.checkCopies(c), checkArchiveKind(c)); err != nil {
		return err
	}
	if c.ID == 0 && !f.noGraphers {
		if err := c.CheckArchive(); err != nil {
			return err
		}
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	token, _, err := host.EnsureToken()
	if err != nil {
		return err
	}
	if err := c.Save(); err != nil {
		return err
	}
	if err := c.Start(ctx, program, !f.noGraphers); err != nil {
		return err
	}
	if f.noGraphers { // Without graphers the archive is not yet known to be the cluster's own.
		return printCluster(c)
	}
	network := host.NewNetwork(host.NetworkOptions{Token: token})
	defer network.Close()
	if c.InStores() {
		if err := awaitStores(ctx, c, token); err != nil {
			return err
		}
	}
	c.ID, err = node.ClusterID(ctx, network, c.Servers())
	if err != nil {
		return advise(err)
	}
	return cmp.Or(c.Save(), printCluster(c))
}

func (f *clusterFlags) planSettings(c *local.Cluster) (err error) {
	if f.given("config") || f.given("set") {
		c.Config, c.Sets = f.settings.file, f.settings.sets
		if c.Config != "" {
			c.Config, err = filepath.Abs(c.Config)
		}
	} else if len(c.Daemons) > 0 {
		return nil
	}
	cfg, _, loadErr := config.Grapher.Load(c.Config, os.Environ(), c.Sets)
	err = cmp.Or(err, usage(loadErr))
	if err != nil || cfg.ArchiveDir == "" {
		return err
	}
	archive, err := filepath.Abs(cfg.ArchiveDir)
	if c.ID != 0 && archive != c.ArchiveDir() {
		return usagef("the cluster's archive is %s and not %s; a second would split its events", c.ArchiveDir(), archive)
	}
	c.Archive = archive
	return err
}

func (f *clusterFlags) planDaemons(c *local.Cluster) error {
	isNew := len(c.Daemons) == 0
	switch {
	case f.groups < 1 || f.groups > maxLocal:
		return usagef("--groups is %d, and must be from 1 to %d", f.groups, maxLocal)
	case f.port < 0:
		return usagef("--port is negative; 0 picks free ports")
	case f.given("groups") && !isNew && f.groups != c.Groups:
		return usagef("the cluster in %s has --groups %d, which cannot change; clean it first", c.Dir, c.Groups)
	case f.given("port") && !isNew && f.port != c.Port:
		return usagef("the cluster in %s has --port %d, which cannot change; clean it first", c.Dir, c.Port)
	case isNew:
		c.Groups, c.Port = f.groups, f.port
	}
	for _, role := range local.Roles {
		flag, count := string(role)+"s", *f.counts[role]
		if role == config.Store && count == 0 && !c.InStores() {
			continue
		}
		if least := max(len(c.Of(role)), 1); f.given(flag) && (count < least || count > maxLocal) {
			return usagef("--%s is %d, and for this cluster must be from %d to %d", flag, count, least, maxLocal)
		}
		if isNew || f.given(flag) {
			if err := c.Grow(role, count); err != nil {
				return usage(err)
			}
		}
	}
	return nil
}

func (f *clusterFlags) checkCopies(c *local.Cluster) error {
	f.settings.file, f.settings.sets = c.Config, c.Sets
	cfg, err := f.settings.load()
	if copies, keepers := cfg.Visor.KeeperCopies, len(c.Of(config.Keeper)); err == nil && copies > keepers {
		return usagef("visor.keeper_copies is %d, so no append would succeed; raise --keepers, or give --set visor.keeper_copies=%d", copies, keepers)
	}
	return err
}

func printCluster(c *local.Cluster) error {
	rows := []string{"DAEMON\tPID\tADDRESS\tHTTP\tLOG"}
	for _, d := range c.Of(local.Roles...) {
		pid, err := c.PID(*d)
		if err != nil {
			return err
		}
		rows = append(rows, fmt.Sprintf("%s\t%d\t%s\t%s\t%s", d.Name(), pid, d.Listen, d.HTTP, shown(c.Log(*d))))
	}
	ready := fmt.Sprintf("the cluster is ready on %s (give that as --server or TIDEMARK_SERVER)", strings.Join(c.Servers(), ","))
	return writeTable(stdout, append(rows, ready))
}

func newClusterStopCommand() *cobra.Command {
	return onCluster(&cobra.Command{
		Use:   "stop",
		Short: "Move the local cluster's events to its archive, and stop it",
	}, false, func(ctx context.Context, c *local.Cluster) error {
		return c.Stop(ctx, func(d local.Daemon) { say("%s has stopped", d.Name()) })
	})
}

func newClusterCleanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "clean",
		Short: "Delete a stopped local cluster with all its events",
		Long: `Delete a stopped local cluster's data, its logs, and the files that it has written
to its archive. Where a chronicle's or story's directory is a symbolic link, the
link and what is behind it stay, and so does the manifest. ChronoLog's files and
logs stay unless they were adopted with --manage.`,
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	return onCluster(cmd, false, func(ctx context.Context, c *local.Cluster) error {
		err := c.CheckStopped()
		if err == nil && !*yes {
			err = confirm(ctx, fmt.Sprintf("the cluster in %q with all its events", c.Dir))
		}
		if err != nil {
			return err
		}
		left, err := c.Clean()
		warnEach(left)
		return err
	})
}
