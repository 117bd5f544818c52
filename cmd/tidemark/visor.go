package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/connection"
	"github.com/tidemark-log/tidemark/internal/daemon"
	"github.com/tidemark-log/tidemark/runtime/catalog"
	"github.com/tidemark-log/tidemark/runtime/host"
	"github.com/tidemark-log/tidemark/runtime/node"
)

// newMembershipCommands returns the commands for the members of an embedded catalog.
func newMembershipCommands() []*cobra.Command {
	return []*cobra.Command{
		onVisors(&cobra.Command{Use: "ls", Short: "List the members of the catalog", Args: names(0, 0)}, listVisors),
		onVisors(&cobra.Command{
			Use:   "remove PEER",
			Short: "Take the visor with a peer address out of the catalog, for good",
			Args:  names(1, 1),
		}, func(ctx context.Context, network *host.Network, servers, args []string) error {
			if err := daemon.CheckAddr("the peer address", args[0]); err != nil {
				return err
			}
			return node.RemoveVisor(ctx, network, servers, args[0])
		}),
		newRecoverCommand(),
	}
}

// onVisors is target for what the library does not offer.
func onVisors(cmd *cobra.Command, work func(ctx context.Context, network *host.Network, servers, args []string) error) *cobra.Command {
	server := cmd.Flags().String("server", "", "the visors' `ADDR[,ADDR]` (default $TIDEMARK_SERVER or "+client.DefaultServer+")")
	ca := cmd.Flags().String("ca", "", "use TLS, and trust the CA in `FILE` (default $TIDEMARK_CA)")
	insecure := cmd.Flags().Bool("insecure", false, "go without TLS even beyond loopback (default $TIDEMARK_INSECURE)")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if cmd.Flags().Changed("server") && *server == "" {
			return usagef("--server is empty; give an address such as %s", client.DefaultServer)
		}
		servers := strings.Split(cmp.Or(*server, os.Getenv("TIDEMARK_SERVER"), client.DefaultServer), ",")
		if err := daemon.CheckAddrs("--server", servers); err != nil {
			return err
		}
		o, err := connection.NetworkOptions("", *ca, *insecure)
		if errors.Is(err, client.ErrInvalidArgument) {
			return usage(err)
		} else if err != nil {
			return err
		}
		network := host.NewNetwork(o)
		defer network.Close()
		err = work(cmd.Context(), network, servers, args)
		if errors.Is(err, client.ErrNotExist) {
			return err // The error lists the visors that exist.
		}
		return advise(err)
	}
	return cmd
}

func listVisors(ctx context.Context, network *host.Network, servers, _ []string) error {
	members, err := node.Visors(ctx, network, servers)
	if err != nil {
		return err
	}
	if len(members) == 0 {
		return errors.New("the catalog has no members to list: it is in an outside etcd, or has no peer port")
	}
	rows := []string{"VISOR\tPEER\tPART"}
	for _, m := range members {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s", shown(cmp.Or(m.Name, "-")), shown(m.Addr), partOf(m)))
	}
	return writeTable(stdout, rows)
}

func partOf(m catalog.Member) string {
	switch {
	case m.Leader:
		return "leader"
	case m.Learner:
		return "joining"
	default:
		return "voter"
	}
}

func newRecoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover --data DIR",
		Short: "Make a stopped visor the only member, when a majority is lost for good",
		Long: `Make a stopped visor the only member of the catalog, when a majority has lost its
data. The other visors must never run on their old directories again; they can
join with empty ones.

The survivor may lack the last changes, and learns them from the keepers and the
archive. Until every keeper and a grapher have run, nothing is created and no
replay is complete; 'tidemark status' says who is awaited. Tokens that were made
in the lost changes must be made again.`,
		Args: names(0, 0),
	}
	dir := cmd.Flags().String("data", "", "the surviving visor's `DIR`")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *dir == "" {
			return usagef("give --data with the surviving visor's directory")
		}
		if !*yes {
			if err := confirm(cmd.Context(), "the membership of every other visor"); err != nil {
				return err
			}
		}
		if err := node.Recover(*dir, newLog(slog.LevelWarn)); err != nil {
			return err
		}
		say("the visor in %s is now the only member; start it, the keepers and a grapher, and then the other visors on empty directories", *dir)
		return nil
	}
	return cmd
}
