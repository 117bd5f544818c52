package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/offline/rebuild"
	"github.com/tidemark-log/tidemark/runtime/config"
	"github.com/tidemark-log/tidemark/runtime/host"
	"github.com/tidemark-log/tidemark/runtime/node"
)

// verifyPatience is what a running cluster gets to record what it has just done.
const verifyPatience = 3 * time.Second

func newArchiveVerifyCommand() *cobra.Command {
	var (
		t    target
		path string
	)
	cmd := &cobra.Command{
		Use:   "verify [DIR]",
		Short: "Check an archive's files against its manifest and their checksums",
		Long: `Check an archive's files against its manifest and their checksums. It prints a line
for each finding, and then exits with 1. It writes nothing, and may run beside a
server. DIR is the archive, Tidemark's or ChronoLog's, or serve's data. Without
one, it checks the archive in the stores of --server.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			given, data := cmd.Flags().Changed, t.data
			if len(args) == 1 {
				path = args[0]
			}
			switch {
			case given("archive") && (len(args) == 1 || given("data")), given("data") && len(args) == 1:
				return usagef("name the archive once: as DIR, with --archive or with --data")
			case path == "" && data == "":
				return verifyStores(&t)
			case given("server"):
				return usagef("give a directory or --server, not both")
			case isOfStores(cmp.Or(path, data)):
				return errNeedsServer(cmd)
			case path != "" && node.IsDataDir(path):
				data, path = path, ""
			}
			if path == "" {
				cfg, err := t.settings.load()
				if err != nil {
					return err
				}
				if cfg.Archive == config.InStores {
					return errNeedsServer(cmd)
				}
				path = cmp.Or(cfg.ArchiveDir, node.OwnArchive(data))
			}
			return verify(cmd.Context(), path)
		},
	}
	cmd.Flags().StringVar(&path, "archive", "", "the archive's `DIR`")
	t.register(cmd)
	cmd.Flags().Lookup("data").Usage = "check the archive of the data directory `DIR`"
	return cmd
}

func verifyStores(t *target) error {
	var verdict *rebuild.Verdict
	m := startMeter("listing", "")
	err := runOnStores(t, "name the archive's directory, or give --data DIR", func(site rebuild.Site) (err error) {
		verdict, err = rebuild.VerifyStores(site, verifyPatience, m.steps())
		return err
	})
	m.stop()
	if err != nil {
		return err
	}
	return printVerdict("", verdict)
}

func verify(ctx context.Context, root string) error {
	if err := checkArchive(root); err != nil {
		return err
	}
	disk, err := host.OpenDir(root)
	if err != nil {
		return err
	}
	defer disk.Close()
	patience := verifyPatience
	if data := filepath.Dir(filepath.Clean(root)); node.IsDataDir(data) && sameFile(root, node.OwnArchive(data)) && node.CheckIdle(data) == nil {
		patience = 0
	}
	p, m := host.NewProcess(host.Options{}), startMeter("listing", "")
	var verdict *rebuild.Verdict
	ended := p.Run(ctx, func() { verdict, err = rebuild.Verify(p, archive.Directory{FS: disk}, patience, m.steps()) })
	p.Stop()
	m.stop()
	switch {
	case ended != nil:
		return ended
	case err != nil:
		return fmt.Errorf("%s: %w", root, err)
	default:
		return printVerdict(root, verdict)
	}
}

func printVerdict(root string, v *rebuild.Verdict) error {
	sound := fmt.Sprintf("%s with %s", counted(uint64(v.Files), "sound file"), counted(uint64(v.Events), "event"))
	if v.Unchecked > 0 {
		sound += fmt.Sprintf("; %d are ChronoLog's, which have no checksums to show a changed event", v.Unchecked)
	}
	if len(v.Findings) == 0 {
		_, err := fmt.Fprintln(stdout, "ok:", sound)
		return err
	}
	lines, seen := []string{fmt.Sprintf("%s, beside %s", counted(uint64(len(v.Findings)), "finding"), sound)}, map[string]bool{}
	for _, f := range v.Findings {
		if next := remedy(f, v); !seen[next] {
			lines, seen[next] = append(lines, next), true
		}
		f.Path = filepath.Join(root, f.Path)
		_, _ = fmt.Fprintln(stdout, shown(f.String())) // The exit status must say so even if nobody reads on.
	}
	return errors.New(strings.Join(lines, "\n"))
}

func remedy(f rebuild.Finding, v *rebuild.Verdict) string {
	switch {
	case v.InStores && f.Fault == rebuild.Unrecorded:
		return "'tidemark archive rebuild' records the unrecorded files that are sound, and deletes those that have too few pieces"
	case v.InStores:
		return "start the stores that 'tidemark store ls' shows as down; failing that, 'tidemark archive rebuild --accept-loss' goes on without what is lost"
	case f.Fault == rebuild.Unreadable:
		return "for what is unreadable, check the mount and the permissions, and put directories in place of symbolic links"
	case v.Backup:
		return "run 'tidemark backup' again, which copies what is damaged or missing; failing that, 'tidemark restore --skip-damaged' goes on without"
	case v.ChronoLog && f.Fault == rebuild.Unrecorded:
		return "'tidemark archive adopt' leaves unrecorded files out; 'tidemark archive cat' prints their events"
	case v.ChronoLog:
		return "put back what is damaged or missing from a copy; 'tidemark archive adopt --accept-loss' goes on without such files"
	case f.Fault == rebuild.Unrecorded:
		return "'tidemark archive rebuild' records the unrecorded files that are sound; move away those whose loss has been accepted"
	case !strings.HasSuffix(f.Path, ".h5"):
		return "'tidemark archive rebuild' makes the manifest and the inventory again"
	default:
		return "put damaged and missing files back from a backup; failing that, 'tidemark archive rebuild --accept-loss' keeps what can be read"
	}
}
