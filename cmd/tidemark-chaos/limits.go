package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark-log/tidemark/internal/testing/rig"
	"github.com/tidemark-log/tidemark/runtime/config"
)

// serveMargin is what serve may have resident above its cap.
const serveMargin = 100 << 20

// A load takes a server to one of its documented maxima, and checks that it is served.
type load struct {
	name string
	run  func(context.Context, *server) error
}

var loads = []load{
	{"followers", followers}, {"uploads", uploads}, {"events", largeEvents}, {"stories", manyStories}, {"connections", connections}, {"clients", clients},
}

func limitsCommand() *cobra.Command {
	var s site
	var program string
	cmd := &cobra.Command{
		Use:   "limits [followers|uploads|events|stories|connections|clients|mixed]...",
		Short: "Take a default serve on loopback to each documented maximum, and report its peak memory",
	}
	cmd.Flags().StringVar(&program, "program", "", "run the tidemark at this `PATH`, and build none")
	cmd.RunE = func(cmd *cobra.Command, names []string) (err error) {
		trials := append(slices.Clone(loads), load{"mixed", mixed})
		for _, name := range names {
			if !slices.ContainsFunc(trials, func(l load) bool { return l.name == name }) {
				return fmt.Errorf("there is no load %q; see --help", name)
			}
		}
		s.dir, err = os.MkdirTemp("", "tidemark-chaos-")
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(s.dir)) }()
		if program == "" {
			if err := s.build(cmd.Context(), nil); err != nil {
				return err
			}
		}
		say("%-12s %8s %9s %10s %11s %11s", "load", "seconds", "peak MiB", "bound MiB", "sent again", "refused in")
		for _, l := range trials {
			if len(names) == 0 || slices.Contains(names, l.name) {
				err = errors.Join(err, l.measure(cmd.Context(), cmp.Or(program, s.program()), filepath.Join(s.dir, l.name)))
			}
		}
		return err
	}
	return cmd
}

// mixed leaves out the idle connections, since followers and uploads fill the HTTP port.
func mixed(ctx context.Context, t *server) error {
	all, ctx := errgroup.WithContext(ctx)
	for _, run := range []func(context.Context, *server) error{followers, uploads, largeEvents, manyStories} {
		t.othersDone.Add(1)
		all.Go(func() error {
			defer t.othersDone.Done()
			return run(ctx, t)
		})
	}
	all.Go(func() error { return clients(ctx, t) })
	return all.Wait()
}

var readyLine = regexp.MustCompile(`ready on (\S+) .*HTTP on ([^\s,]+)`)

// measure runs the load on a server of its own.
func (l load) measure(ctx context.Context, program, dir string) error {
	t := &server{token: rand.Text()}
	cmd := exec.CommandContext(ctx, program, "serve", "--data", dir, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "TIDEMARK_") })
	cmd.Env, cmd.Stderr = append(cmd.Env, "TIDEMARK_TOKEN="+t.token), os.Stderr
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }() // it has no more to say
	line, err := bufio.NewReader(output).ReadString('\n')
	ready := readyLine.FindStringSubmatch(line)
	if ready == nil {
		return errors.Join(fmt.Errorf("serve said %q, and not that it is ready", line), err)
	}
	t.addr, t.http = ready[1], ready[2]
	began := time.Now()
	failure := l.run(ctx, t)
	peak, err := rig.PeakMemoryOf(cmd.Process)
	bound := int64(config.Default().Serve.MemoryCap) + serveMargin
	say("%-12s %8.0f %9d %10d %11d %11v", l.name, time.Since(began).Seconds(), peak>>20, bound>>20, t.resent.Load(), t.slowestRefusal.Round(time.Millisecond))
	if peak > bound {
		err = errors.New("the peak resident memory is above the bound")
	}
	if t.slowestRefusal > time.Second {
		err = errors.Join(err, fmt.Errorf("it took more than a second to refuse %s", t.slowestRefused))
	}
	err = errors.Join(failure, err)
	if err != nil {
		return fmt.Errorf("%s: %w", l.name, err)
	}
	return nil
}
