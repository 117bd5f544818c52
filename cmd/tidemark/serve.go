package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/host"
	"github.com/tidemark-log/tidemark/runtime/node"
)

type serveFlags struct {
	data, listen, http string
	insecure           bool
	settings           settingsFlags
}

func newServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a server with every role in one process",
		Long: `Run a server with every role in one process. It prints a line with its address
once it takes appends. SIGINT or SIGTERM moves what it holds to the archive and
stops it; a second signal stops it at once, which loses nothing. SIGHUP reads
the settings again.`,
		Args: names(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.data, "data", "./tidemark-data", "keep everything in `DIR`")
	flags.StringVar(&f.listen, "listen", client.DefaultServer, "listen on `ADDR`; port 0 picks a free one")
	flags.BoolVar(&f.insecure, "insecure", false, "admit clients without a token")
	flags.StringVar(&f.http, "http", "", "has no effect")
	flags.Lookup("http").Hidden = true
	f.settings.register(flags, "")
	return cmd
}

func (f *serveFlags) run(ctx context.Context) error {
	// Asking first of all makes a SIGHUP during start-up wait its turn, and not end the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	cfg, err := f.settings.load()
	if err != nil {
		return err
	}
	if f.data == "" {
		return usagef("--data is empty; name a directory")
	}
	if f.http != "" {
		warn("--http has no effect: this release has no HTTP gateway yet")
	}
	limitMemory(cfg)
	// The port comes first, so that a server that cannot have it leaves no data behind.
	port, err := listen(f.listen)
	if err != nil {
		return err
	}
	defer port.Close()
	log := newLog(slog.LevelInfo)
	network, access, err := f.newNetwork(log)
	if err != nil {
		return err
	}
	n, err := node.Start(ctx, node.Options{Dir: f.data, Config: cfg, Network: network, Log: log})
	if errors.Is(err, node.ErrInUse) {
		return fmt.Errorf("%w; stop that one, or give this one another --data", err)
	} else if err != nil {
		return err
	}
	network.Serve(port)
	// A server goes on though nobody reads its output.
	_, _ = fmt.Fprintf(stdout, "tidemark is ready on %s (data in %s, %s)\n", port.Addr(), f.data, access)
	err = f.serveUntilStopped(ctx, n, cfg, hangups)
	network.Close()
	return errors.Join(err, n.Close())
}

func (f *serveFlags) serveUntilStopped(ctx context.Context, n *node.Node, running config.Config, hangups <-chan os.Signal) error {
	for {
		select {
		case err := <-n.Failed():
			return err
		case <-hangups:
			f.settings.reload(ctx, n, &running)
		case <-ctx.Done():
			say("stopping: moving held events to the archive; a second signal stops at once and loses nothing")
			n.Drain(context.WithoutCancel(ctx))
			return nil
		}
	}
}

func listen(addr string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(addr); err != nil {
		return nil, usagef("--listen %q is not host:port, such as %s", addr, client.DefaultServer)
	}
	port, err := net.Listen("tcp", addr)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		// The system's "already in use" would satisfy a script that waits for "ready".
		return nil, fmt.Errorf("%s is in use; stop the server that has it, or choose another --listen", addr)
	case err != nil:
		return nil, fmt.Errorf("%w; choose another --listen", err)
	default:
		return port, nil
	}
}

// newNetwork also says whom the network admits.
func (f *serveFlags) newNetwork(log *slog.Logger) (_ *host.Network, access string, err error) {
	options := host.NetworkOptions{Insecure: f.insecure, Log: log}
	if f.insecure {
		return host.NewNetwork(options), "no token needed", nil
	}
	if options.Token, access, err = host.EnsureToken(); err != nil {
		return nil, "", err
	}
	return host.NewNetwork(options), "token in " + access, nil
}
