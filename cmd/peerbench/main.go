// Peerbench measures Tidemark against NATS JetStream, Valkey Streams, libhdf5 and a
// minimal log, in one run on Linux. docs/figures.md has the method.
//
// It is a module of its own, so that the peers are not Tidemark's dependencies.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/tidemark-log/tidemark/runtime/config"
)

func main() {
	serveMinlogIfAsked()
	o, err := parseOptions(os.Args[1:], os.Stdout)
	if errors.Is(err, pflag.ErrHelp) {
		return
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "peerbench:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err = run(ctx, o, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "peerbench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, stdout, progress io.Writer) error {
	settings, _, err := config.Load("", nil, o.sets)
	if err != nil {
		return err
	}
	if err := o.makeDirs(); err != nil {
		return err
	}
	r, err := (&bench{options: o, memoryCapBytes: uint64(settings.MemoryCap())}).measure(ctx, progress)
	if r == nil {
		return err
	}
	if len(r.Failures) > 0 {
		err = errors.Join(err, errors.New(strings.Join(r.Failures, "\n")))
	}
	if o.out != "" {
		err = errors.Join(err, r.save(o.out))
	}
	return errors.Join(err, r.writeText(stdout))
}

func (r *report) save(dir string) error {
	for name, write := range map[string]func(io.Writer) error{
		"results.json": r.writeJSON, "results.md": r.writeMarkdown, "performance.svg": r.writeChart,
	} {
		var text bytes.Buffer
		if err := write(&text); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), text.Bytes(), 0o666); err != nil {
			return err
		}
	}
	return nil
}
