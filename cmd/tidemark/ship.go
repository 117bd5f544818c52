package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/gateway"
	"github.com/tidemark-log/tidemark/internal/daemon"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
	"github.com/tidemark-log/tidemark/internal/ship"
	"github.com/tidemark-log/tidemark/runtime/metrics"
)

type shipFlags struct {
	target    target
	options   ship.Options
	input     lines.Flags
	story     string
	journal   bool
	entries   ship.JournalOptions
	http      string
	logFormat string
}

func newShipCommand() *cobra.Command {
	f := shipFlags{target: target{creates: true, waits: true}}
	cmd := &cobra.Command{
		Use:   "ship CHRONICLE --state DIR [--file GLOB]... [--journal]",
		Short: "Follow log files and the journal, and store each line once",
		Long: `Follow log files and the systemd journal, and store each line once, through
rotation, crashes and outages. Each log gets a story of the chronicle. Name only
the live files: their rotations are found by name, and are sent first.`,
		Args: names(1, 1),
		RunE: f.run,
	}
	flags, o := cmd.Flags(), &f.options
	flags.SortFlags = false
	flags.StringVar(&o.State, "state", "", "remember in `DIR` how far each log has been sent")
	flags.StringArrayVar(&o.Patterns, "file", nil, "follow the files that fit `GLOB`, also those that come later; quote it, and repeat it at will")
	flags.StringVar(&o.OldDir, "olddir", "", "also look for rotations in `DIR`, which may be relative to each log's directory")
	flags.BoolVar(&f.journal, "journal", false, "send the systemd journal")
	flags.StringVar(&f.entries.Dir, "journal-dir", "", "with --journal, read the journal files in `DIR` in place of the host's")
	flags.BoolVar(&f.entries.Fields, "journal-fields", false, "with --journal, store all of each entry's fields, as JSON")
	flags.StringVar(&f.story, "story", "{host}/{file}", "the `TEMPLATE` of a log's story, with {host}, {file}, {dir} and {path}")
	flags.StringVar(&o.Host, "host", "", "this host's `NAME` (default its own, up to the first dot)")
	flags.BoolVar(&o.Once, "once", false, "send what is there, and exit")
	flags.BoolVar(&o.Resend, "resend", false, "if the state is lost and the token may not read, send logs from their beginning")
	addFlags(flags, slices.DeleteFunc(f.input.Parameters(), func(p lines.Parameter) bool { return p.Name == "delimiter" }))
	flags.Lookup("format").Usage = "the files' `FORMAT`: lines (default) or jsonl"
	flags.Lookup("on-bad-time").Usage = "the `ACTION` for a line without a time: previous (default) to take the time before, skip, or stop"
	flags.StringVar(&f.http, "http", "", "serve /metrics, /healthz and /readyz on `ADDR`, to anybody")
	flags.StringVar(&f.logFormat, "log-format", "text", "the `FORMAT` of messages: text or json")
	f.target.register(cmd)
	flags.Lookup("retry-for").Usage = "report an outage after `DURATION`, and with --once give up"
	return cmd
}

// check completes the options, and returns errors fit for a usage message.
func (f *shipFlags) check() (err error) {
	o := &f.options
	switch format := strings.ToLower(f.input.Format); {
	case o.State == "":
		return errors.New("give --state, a directory in which to remember how far each log has been sent")
	case len(o.Patterns) == 0 && !f.journal:
		return errors.New("give --file or --journal to say what to send")
	case !f.journal && f.entries != ship.JournalOptions{}:
		return errors.New("--journal-dir and --journal-fields need --journal")
	case format == "csv", format == "events":
		return fmt.Errorf("--format %s cannot be followed; take the files as lines, with --time-regex, or load them with 'tidemark append'", format)
	case slices.Contains(o.Patterns, ""), f.story == "":
		return errors.New("--file or --story is empty")
	case f.journal:
		o.Journal = &f.entries
	}
	for i, pattern := range o.Patterns {
		if info, err := os.Stat(pattern); err == nil && info.IsDir() {
			return fmt.Errorf("--file %s is a directory; give a pattern, such as '%s'", pattern, filepath.Join(pattern, "*.log"))
		}
		if o.Patterns[i], err = absolutePattern(pattern); err != nil {
			return err
		}
	}
	if o.Host == "" {
		name, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("%w; give --host", err)
		}
		o.Host, _, _ = strings.Cut(name, ".")
	}
	if o.Story, err = ship.ParseTemplate(f.story); err != nil {
		return fmt.Errorf("--story: %w", err)
	}
	f.input.OnBadTime = cmp.Or(f.input.OnBadTime, "previous") // One odd line must not hold up a log for ever.
	o.Input, err = f.input.Options(time.Now)
	return err
}

// absolutePattern keeps the working directory's name from being taken for a pattern, and takes [!a] as shells do.
func absolutePattern(pattern string) (string, error) {
	if strings.Contains(pattern, "**") {
		return "", fmt.Errorf("--file %s has **, which would match only one level; give a pattern for each level, with * and */*", pattern)
	}
	pattern = strings.NewReplacer(`\[`, `\[`, "[!", "[^").Replace(pattern)
	if _, err := filepath.Match(pattern, ""); err != nil {
		return "", fmt.Errorf(`--file %s is malformed; close each [, and put \ before one that stands for itself`, pattern)
	}
	if filepath.IsAbs(pattern) {
		return filepath.Clean(pattern), nil
	}
	dir, err := os.Getwd()
	return filepath.Join(strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(dir), pattern), err
}

func (f *shipFlags) run(_ *cobra.Command, args []string) error {
	if err := cmp.Or(setLogFormat(f.logFormat), usage(f.check()), f.target.check()); err != nil {
		return err
	}
	daemon.UseLittleMemory()
	f.options.Chronicle, f.options.Log = args[0], newLog(slog.LevelInfo)
	shipper, err := ship.Open(f.options)
	if err != nil {
		return err
	}
	defer shipper.Close()
	if f.http != "" {
		port, err := net.Listen("tcp", f.http)
		if err != nil {
			return fmt.Errorf("--http: %w", err)
		}
		monitor := metrics.Handler(metrics.Options{Ready: shipper.Ready, Collectors: []prometheus.Collector{shipper.Metrics()}})
		defer gateway.Serve(port, gateway.PortOptions{Monitor: monitor, Log: f.options.Log})()
	}
	if f.options.Once {
		return f.target.run(func(ctx context.Context, c *client.Client) error { return shipOnce(ctx, shipper, c) })
	}
	for {
		err := f.target.run(func(ctx context.Context, c *client.Client) error {
			_, err := shipper.Run(ctx, c)
			return err
		})
		switch {
		case errors.Is(err, errSignal):
			return nil
		case !errors.Is(err, client.ErrNoConnection) && !errors.Is(err, client.ErrTimedOut):
			return err
		}
		time.Sleep(time.Second) // The server has been down since the start.
	}
}

func shipOnce(ctx context.Context, shipper *ship.Shipper, c *client.Client) error {
	status, err := shipper.Run(ctx, c)
	say("stored %s from %s", counted(status.Events, "event"), counted(uint64(status.Logs), "log"))
	switch {
	case err != nil:
		return err
	case status.Losses > 0:
		return fmt.Errorf("%w: some lines may have been gone before they were sent", client.ErrPartial)
	case status.Expired > 0:
		return fmt.Errorf("refused as too old for their story's retention: %s", counted(status.Expired, "event"))
	}
	return nil
}
