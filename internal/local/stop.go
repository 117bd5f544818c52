package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/tidemark-log/tidemark/runtime/config"
)

// Stop ends the daemons that are running, and names each to stopped as it ends.
// Keepers go first, since they need the graphers to empty their logs. The graphers
// need the stores and the visors to close the manifest.
func (c *Cluster) Stop(ctx context.Context, stopped func(Daemon)) error {
	for _, wave := range [][]*Daemon{c.Of(config.Keeper), c.Of(config.Grapher, config.Player), c.Of(config.Store), c.Of(config.Visor)} {
		var signalled []Daemon
		for _, d := range wave {
			if ran, err := c.terminate(*d); err != nil {
				return err
			} else if ran {
				signalled = append(signalled, *d)
			}
		}
		for _, d := range signalled {
			if err := c.awaitEnd(ctx, d); err != nil {
				return err
			}
			stopped(d)
		}
	}
	return nil
}

func (c *Cluster) terminate(d Daemon) (ran bool, err error) {
	pid, err := c.PID(d)
	if pid == 0 {
		return false, err
	}
	// On Linux this is a handle to one process. If the file is still locked under
	// that number, the process is the daemon.
	p, err := os.FindProcess(pid)
	if err != nil {
		return false, err
	}
	defer func() { _ = p.Release() }()
	if again, err := c.PID(d); again != pid {
		return false, err
	}
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGCONT} { // It may have been paused.
		if err := p.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
			return false, fmt.Errorf("cannot stop %s, which is process %d: %w", d.Name(), pid, err)
		}
	}
	return true, nil
}

func (c *Cluster) awaitEnd(ctx context.Context, d Daemon) error {
	for {
		if pid, err := c.PID(d); pid == 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w while %s was stopping; stop the cluster again to end it at once, which loses nothing", context.Cause(ctx), d.Name())
		case <-time.After(pollInterval):
		}
	}
}
