package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/offline/inplace"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
	"github.com/tidemark-log/tidemark/runtime/host"
)

// source is an archive that is read where it lies.
type source struct {
	path     string
	settings settings.Player
	warn     func(error)
}

// read runs inside a task, and passes the open archive to use.
func (s source) read(ctx context.Context, e env.Env, use func(*inplace.Archive) error) error {
	disk, err := host.OpenDir(s.path)
	if err != nil {
		return err
	}
	defer disk.Close()
	// A signal need not wait for the end of a long reading.
	defer context.AfterFunc(ctx, func() { _ = disk.Close() })()
	a, err := inplace.Open(e, disk, inplace.Options{
		Window: s.settings.ArchiveWindow, ScanInterval: s.settings.ScanInterval, Warn: s.warn, Wanted: func() bool { return ctx.Err() == nil },
	})
	if errors.Is(err, inplace.ErrNoArchive) {
		err = fmt.Errorf("%s is no archive: %w; %s", s.path, err, s.advice())
	} else if err == nil {
		err = use(a)
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (s source) advice() string {
	inner := filepath.Join(s.path, "archive")
	if _, err := os.Stat(filepath.Join(inner, manifest.Dir)); err == nil {
		return "did you mean " + inner + "?"
	}
	return "name an archive's root, after a flush if it is new, or if its manifest is lost run 'tidemark archive rebuild'"
}

func checkSource(path string) error {
	if path == "" {
		return usagef("the archive's path is empty; name a directory")
	}
	return checkArchive(path)
}

// readInPlace passes the archive at path to use, for a command that was given --archive in place of a server.
func (t *target) readInPlace(ctx context.Context, path string, use func(*inplace.Archive) error) error {
	for _, flag := range []string{"server", "data", "ca", "insecure", "retry-for"} {
		if t.cmd.Flags().Changed(flag) {
			return usagef("--archive reads the files itself, and has no use for --%s", flag)
		}
	}
	cfg, err := t.settings.load()
	err = cmp.Or(err, checkSource(path))
	if err != nil {
		return err
	}
	process := host.NewProcess(host.Options{})
	defer process.Stop()
	ended := process.Run(ctx, func() {
		err = source{path, cfg.Player, func(err error) { warn("%v", err) }}.read(ctx, process, use)
	})
	return cmp.Or(ended, err)
}

func (f *replayFlags) runInPlace(ctx context.Context, q client.Query, out lines.Output) error {
	faults := 0
	err := f.target.readInPlace(ctx, f.archive, func(a *inplace.Archive) error {
		defer func() { faults = a.Faults() }() // since a follower is unwound
		return f.printInPlace(a, q, out)
	})
	if whole := err == nil || f.selection.Follow && errors.Is(err, errSignal); whole && faults > 0 {
		return errs.New(errs.Partial, "the replay is partial, and may lack events: %s could not be read in full", counted(uint64(faults), "file"))
	}
	return err
}

func (f *replayFlags) printInPlace(a *inplace.Archive, q client.Query, out lines.Output) error {
	if _, err := query.NewFilter(q.Grep); err != nil {
		return usagef("--grep: %w", err)
	}
	stories, err := a.Choose(q.Chronicle, q.Stories, q.Match)
	if err != nil {
		return err
	}
	wanted := query.New(q.Chronicle, stories, q.Since, q.Until, nil, q.Grep)
	if f.selection.Limited() {
		wanted.Newest = new(uint64(f.selection.Newest))
	}
	var events event.Run = a.Replay(wanted)
	if f.selection.Follow {
		events = a.Follow(wanted)
	}
	out.Stories = len(stories) > 1
	w, err := lines.NewWriter(stdout, out)
	for err == nil {
		var block event.Block
		block, err = events.Next()
		if len(block.Records) == 0 {
			return cmp.Or(err, w.Flush())
		}
		err = printBlock(w, block, stories)
	}
	return err
}

func printBlock(w *lines.Writer, block event.Block, stories []string) error {
	for len(block.Records) > 0 {
		r, story := block.Pop()
		key := r.Key()
		if err := w.Write(client.Event{Story: stories[story], Time: timeOf(key.Time), Client: key.Client, Index: key.Index, Data: r.Payload()}); err != nil {
			return err
		}
	}
	return w.Flush()
}
