package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/archive/table"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

func newArchiveCatCommand() *cobra.Command {
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "cat FILE...",
		Short: "Print the events in Tidemark's or ChronoLog's HDF5 files",
		Long: `Print the events in Tidemark's or ChronoLog's HDF5 files, one file after
another. It needs no server. A file that cannot be read is named, and the rest
are printed; the exit status is then 3 if it is damaged, and otherwise 1.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			out, err := output.check()
			if err != nil {
				return err
			}
			return catFiles(cmd.Context(), paths, out)
		},
	}
	output.register(cmd.Flags())
	return cmd
}

func catFiles(ctx context.Context, paths []string, out lines.Output) error {
	w, err := lines.NewWriter(stdout, out)
	if err != nil {
		return err
	}
	var failures error
	for _, path := range paths {
		err := catFile(ctx, path, w)
		if fatal := errors.Join(w.Flush(), context.Cause(ctx)); fatal != nil {
			return fatal
		}
		switch {
		case errors.Is(err, table.ErrDamaged):
			err = errs.New(errs.Partial, "%s: %w; if it is an archive file, restore it from a copy", path, err)
		case errors.Is(err, table.ErrUnsupported):
			err = fmt.Errorf("%s: %w; name a .cols.h5 or .vlen.h5 file of an archive", path, err)
		case err != nil:
			err = unreadable(path, err)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

func catFile(ctx context.Context, path string, w *lines.Writer) error {
	const bufferBytes = 1 << 20
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	t, err := table.Open(file, info.Size())
	if err != nil {
		return err
	}
	stories := storiesByID(path)
	for row, err := range t.Rows(0, bufferBytes) {
		if err != nil || ctx.Err() != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		if err := w.Write(client.Event{Story: stories[row.StoryID], Time: timeOf(row.Time), Client: row.Client, Index: row.Index, Data: row.Payload}); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// timeOf converts a key's time, which in a foreign file may be beyond an int64 of nanoseconds.
func timeOf(nanos uint64) time.Time { return time.Unix(int64(nanos/1e9), int64(nanos%1e9)) }

// storiesByID returns each story that a path could name, since a row has only a
// hash. The path is chronicle/story/file, or in ChronoLog's flat layout
// chronicle.story.rest, where the names may have dots of their own.
func storiesByID(path string) map[uint64]string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	stories := map[uint64]string{}
	parts := strings.Split(filepath.Base(path), ".")
	for end := 2; end < len(parts); end++ {
		for split := 1; split < end; split++ {
			story := strings.Join(parts[split:end], ".")
			stories[table.StoryID(strings.Join(parts[:split], "."), story)] = story
		}
	}
	dir := filepath.Dir(path)
	chronicle, _ := name.Unescape(filepath.Base(filepath.Dir(dir)))
	story, _ := name.Unescape(filepath.Base(dir))
	stories[table.StoryID(chronicle, story)] = story
	return stories
}
