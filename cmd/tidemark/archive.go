package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

func newArchiveCommand() *cobra.Command {
	return newGroup("archive", "List and read the archive's HDF5 files", "archive needs a command, such as ls, verify or compact",
		newArchiveListCommand(), newArchiveCatCommand(), newArchiveCompactCommand(), newArchiveLayoutCommand(), newArchiveImportCommand(),
		newArchiveExportCommand(), newArchiveVerifyCommand(), newArchiveRebuildCommand(), newArchiveAdoptCommand())
}

func newArchiveListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ls [CHRONICLE [STORY]]",
		Short: "List the archive's files",
		Long: `List the archive's files: the times of the first and last event, the number of
events, the size in bytes and the path. Run flush first to have every event in one.
In stores a path is only a name; 'tidemark archive export' makes files of them.`,
		Args: names(0, 2),
	}
	format := addFormatFlag(cmd, "text", "paths", "json")
	return onClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		noteStores := sync.OnceFunc(func() {
			say("the archive is in stores, so these paths are on no disk; 'tidemark archive export DIR' puts the files under DIR")
		})
		return eachStory(ctx, c, args, func(chronicle, story string) error {
			files, err := c.Files(ctx, chronicle, story)
			if len(files) > 0 && files[0].Root == "" {
				noteStores()
			}
			for i := 0; i < len(files) && err == nil; i++ {
				err = printFile(*format, chronicle, story, files[i])
			}
			return err
		})
	})
}

// eachStory visits the stories in a scope of no, one or two names. It passes
// over what is destroyed after it was listed.
func eachStory(ctx context.Context, c *client.Client, scope []string, visit func(chronicle, story string) error) (err error) {
	var children []string
	switch len(scope) {
	case 0:
		children, err = c.Chronicles(ctx)
	case 1:
		children, err = c.Stories(ctx, scope[0])
	default:
		return visit(scope[0], scope[1])
	}
	for _, child := range children {
		err := eachStory(ctx, c, append(slices.Clip(scope), child), visit)
		if err != nil && !errors.Is(err, client.ErrNotExist) {
			return err
		}
	}
	return err
}

func printFile(format, chronicle, story string, f client.File) (err error) {
	path, first, last := filepath.Join(f.Root, f.Path), lines.FormatTime(f.First, nil), lines.FormatTime(f.Last, nil)
	switch format {
	case "json":
		err = printJSON(struct {
			Chronicle string `json:"chronicle"`
			Story     string `json:"story"`
			First     string `json:"first"`
			Last      string `json:"last"`
			Events    int64  `json:"events"`
			Bytes     int64  `json:"bytes"`
			Path      string `json:"path"`
		}{chronicle, story, first, last, f.Events, f.Bytes, path})
	case "paths":
		_, err = fmt.Fprintln(stdout, shown(path))
	default:
		_, err = fmt.Fprintf(stdout, "%s %s %9d %10d %s\n", first, last, f.Events, f.Bytes, shown(path))
	}
	return err
}
