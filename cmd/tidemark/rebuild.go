package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tidemark-log/tidemark/core/offline/rebuild"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/runtime/host"
	"github.com/tidemark-log/tidemark/runtime/node"
)

func newArchiveRebuildCommand() *cobra.Command {
	var (
		s       siteFlags
		o       rebuild.Options
		keepers []string
	)
	cmd := &cobra.Command{
		Use:   "rebuild [ARCHIVE]",
		Short: "Make a lost or damaged manifest, or a lost catalog, again from the files",
		Long: `Make the manifest again from the archive's files, and give the catalog the stories
that it lacks. No grapher may run. No event is deleted, and a run that is
interrupted is finished by the next.

For serve, stop it, and give this command the same --data and settings. For a
cluster, stop the graphers, and name the ARCHIVE.

If a cluster's catalog is lost, stop every daemon, and start only the visors, on
empty directories. Give each keeper's directory with --keeper, since it has
acknowledged events that are in no file yet.

For an archive in stores, start the visors and the stores, and name no ARCHIVE.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := s.takeArchive(args); err != nil {
				return err
			}
			logs := &wals{}
			defer logs.close()
			for _, dir := range keepers {
				if err := logs.addGiven(dir, s.data); err != nil {
					return err
				}
			}
			report, err := s.beginEpoch(o, func(site rebuild.Site, o rebuild.Options) (*rebuild.Report, error) {
				if err := logs.addOwn(s.data); err != nil {
					return nil, err
				}
				o.WALs = logs.all
				return rebuild.Rebuild(site, o)
			})
			for _, path := range logs.aside {
				say("%s has the WAL of the lost catalog; its events are in the archive, and it can be removed", path)
			}
			if err != nil {
				return err
			}
			return s.printRebuilt(report, len(logs.all))
		},
	}
	cmd.Flags().BoolVar(&o.AcceptLoss, "accept-loss", false, "go on without the events that cannot be read")
	cmd.Flags().StringArrayVar(&keepers, "keeper", nil, "salvage the events in a stopped keeper's data `DIR`; may be repeated")
	s.register(cmd)
	return cmd
}

func newArchiveAdoptCommand() *cobra.Command {
	var (
		s siteFlags
		o rebuild.Options
	)
	cmd := &cobra.Command{
		Use:   "adopt [ARCHIVE]",
		Short: "Take over a ChronoLog 3.3 archive where it is",
		Long: `Take over a ChronoLog 3.3 archive where it is, with a new data directory or
cluster. Stop ChronoLog first. None of its files or logs is changed, and its
stories can then be replayed, appended to and destroyed.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := s.takeArchive(args); err != nil {
				return err
			}
			report, err := s.beginEpoch(o, rebuild.Adopt)
			if err != nil {
				return err
			}
			return s.printAdopted(report)
		},
	}
	cmd.Flags().BoolVar(&o.Manage, "manage", false, "let ChronoLog's files be compacted, expired and cleaned; may be given later")
	cmd.Flags().BoolVar(&o.AcceptLoss, "accept-loss", false, "go on without the files that cannot be read")
	s.register(cmd)
	return cmd
}

// beginEpoch runs a rebuild or an adoption, with a meter.
func (s *siteFlags) beginEpoch(o rebuild.Options, do func(rebuild.Site, rebuild.Options) (*rebuild.Report, error)) (report *rebuild.Report, err error) {
	m := startMeter("asking the catalog", "")
	defer m.stop()
	o.Progress = m.steps()
	err = s.run(func(site rebuild.Site) (err error) {
		defer m.stop()
		report, err = do(site, o)
		return err
	})
	switch {
	case errors.As(err, new(rebuild.LossError)) && s.archive == "":
		err = fmt.Errorf("%w\nreplays would lack these events and not say so; does every store run, with all its disks mounted? "+
			"If so, supply what is named, or give --accept-loss", err)
	case errors.As(err, new(rebuild.LossError)):
		err = fmt.Errorf("%w\nreplays would lack these events and not say so; is the right archive mounted at %s? "+
			"If it is, put back what is named, or give --accept-loss", err, s.archive)
	case errors.Is(err, errSignal):
		err = fmt.Errorf("%w; nothing is lost, and running it again finishes the work", err)
	}
	return report, err
}

// steps returns a callback that begins each step when it is told of nothing done.
func (m *meter) steps() rebuild.Progress {
	return func(step, unit string, done, total int64) {
		if done == 0 {
			m.step(step, unit)
		}
		m.set(done, total)
	}
}

// wals are the keepers' logs that a rebuild reads.
type wals struct {
	all   []rebuild.WAL
	dirs  []*host.Dir
	aside []string
}

// addGiven takes a keeper's data directory, or a WAL's own.
func (w *wals) addGiven(dir, data string) error {
	if dir == "" {
		return usagef("--keeper is empty; name a keeper's data directory")
	}
	paths, dataDir := node.KeeperDirs(dir), dir
	if len(paths) == 0 {
		paths, dataDir = []string{dir}, filepath.Join(dir, "..")
	}
	if err := node.CheckIdle(dataDir); err != nil {
		return fmt.Errorf("%w; stop that keeper first, or it could acknowledge events that are not salvaged", err)
	}
	for _, path := range paths {
		same := func(other string) bool { return sameFile(path, other) }
		if data != "" && slices.ContainsFunc(node.KeeperDirs(data), same) || slices.ContainsFunc(w.all, func(l rebuild.WAL) bool { return same(l.Name) }) {
			continue
		}
		if err := w.add(path, nil); err != nil {
			return fmt.Errorf("--keeper: %w", err)
		}
	}
	return nil
}

func (w *wals) addOwn(data string) error {
	if data == "" {
		return nil
	}
	for _, path := range node.KeeperDirs(data) {
		err := w.add(path, func() error {
			aside, err := node.SetKeeperAside(path)
			if err == nil {
				w.aside = append(w.aside, aside)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *wals) add(path string, setAside func() error) error {
	dir, err := host.OpenDir(path)
	if err == nil {
		w.dirs, w.all = append(w.dirs, dir), append(w.all, rebuild.WAL{Name: path, Disk: dir, SetAside: setAside})
	}
	return err
}

func (w *wals) close() {
	for _, dir := range w.dirs {
		_ = dir.Close() // Nothing was written.
	}
}

func (s *siteFlags) printRebuilt(r *rebuild.Report, wals int) error {
	s.printShortfalls(r, "are of destroyed stories, or not Tidemark's")
	if r.CatalogLost {
		sayWhatCatalogHad(r, wals)
	}
	salvaged := ""
	if r.Salvaged > 0 {
		salvaged = fmt.Sprintf(", %d of them from write-ahead logs", r.Salvaged)
	}
	_, err := fmt.Fprintf(stdout, "rebuilt %s%s\n", summary(r), salvaged)
	if r.CatalogLost && s.data == "" {
		say("the lost catalog's keepers must begin again on empty directories, and its players be restarted")
	}
	s.sayNextStep()
	return err
}

func sayWhatCatalogHad(r *rebuild.Report, wals int) {
	say("tokens from 'token create' went with the catalog")
	retained := slices.ContainsFunc(r.Inventory.Stories, func(s *wire.Inventory_Story) bool { return s.Retention.Limits() }) ||
		slices.ContainsFunc(r.Inventory.Chronicles, func(c *wire.Inventory_Chronicle) bool { return c.Retention.Limits() })
	switch {
	case !r.Inventoried:
		warn("the archive has no inventory, so retentions and empty stories are not back, and a story destroyed just before may be")
	case retained:
		say("retentions are as the archive's inventory last had them; one that was changed just before the loss must be set again")
	}
	if !r.Inventoried && len(r.Classes) > 0 {
		warn("the classes have been read off the files' pieces, and have no labels; check them with 'tidemark class ls'")
	}
	if wals == 0 {
		warn("no keeper's WAL was read, so events that had not reached the archive are missing; if there is one, run this again with --keeper DIR")
	}
}

func (s *siteFlags) printAdopted(r *rebuild.Report) error {
	files := "ChronoLog's files stay as they are, until a story is destroyed"
	if r.Inventory.Epoch.Manage {
		files = "ChronoLog's files may be compacted, expired and cleaned"
	}
	if r.Repeated {
		_, err := fmt.Fprintf(stdout, "the archive has been adopted already; %s\n", files)
		return err
	}
	s.printShortfalls(r, "are deleted, unrecorded, empty or damaged")
	_, err := fmt.Fprintf(stdout, "adopted %s; %s\n", summary(r), files)
	s.sayNextStep()
	return err
}

func summary(r *rebuild.Report) string {
	return fmt.Sprintf("%s in %s: %s with %s", counted(uint64(len(r.Inventory.Stories)), "story"),
		counted(uint64(len(r.Inventory.Chronicles)), "chronicle"), counted(uint64(r.Files), "file"), counted(uint64(r.Events), "event"))
}

func (s *siteFlags) printShortfalls(r *rebuild.Report, whyLeft string) {
	for _, loss := range r.Losses {
		warn("given up: %s", loss)
	}
	warnEach(r.Notes)
	if len(r.Left) > 0 {
		say("left in place and out of replays: %s, such as %s; they %s", counted(uint64(len(r.Left)), "file"), r.Left[0], whyLeft)
	}
}

func (s *siteFlags) sayNextStep() {
	if s.data == "" {
		say("start the graphers now")
	}
}
