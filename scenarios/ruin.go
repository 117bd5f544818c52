package scenarios

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/offline/inplace"
	"github.com/tidemark-log/tidemark/core/offline/rebuild"
	"github.com/tidemark-log/tidemark/sim"
)

// Ruin is a sequel in which the power fails, and the archive's directory suffers. Most often the catalog is lost too.
const Ruin Sequel = "ruin"

func (s *sequel) recoverFromRuin() error {
	if err := s.operate("does some last work", s.lastWork); err != nil {
		return err
	}
	s.archiveDamaged = true
	defer func() { s.archiveDamaged = false }()
	dice := dice{s.world.Rand()}
	s.filed = map[StoryName][]string{}
	for _, name := range Stories {
		s.filed[name] = s.unexpired(lifeKey{name, s.incarnation(name)})
	}
	if err := s.cutPower(!dice.oneIn(4)); err != nil {
		return err
	}
	unlisted := s.unlistedEvents()
	harmed, findable := s.harmDirectory(dice)
	if err := s.operate("verifies the archive", func(c *client) error { return c.checkVerdict(harmed, findable) }); err != nil {
		return err
	}
	if err := s.operate("reads the archive in place", func(c *client) error { return s.checkInPlace(c, harmed, unlisted) }); err != nil {
		return err
	}
	s.startRoles(nil, "visor")
	lossless := true
	mend := func(c *client) error {
		_, err := rebuild.Rebuild(c.site(), rebuild.Options{WALs: s.wals})
		if _, refused := errors.AsType[rebuild.LossError](err); refused && len(harmed) > 0 {
			s.world.Tracef("the operator accepts this loss: %v", err)
			lossless = false
			_, err = rebuild.Rebuild(c.site(), rebuild.Options{WALs: s.wals, AcceptLoss: true})
		}
		return err
	}
	if s.isBlank() {
		return nil // which is refused, as an archive that is not mounted
	}
	if err := cmp.Or(s.world.RunFor(sec), s.interrupt(mend), s.operate("rebuilds", mend)); err != nil {
		return err
	}
	s.startRoles(nil, "keeper", "grapher", "player")
	return s.operate("reads every story", func(c *client) error {
		if len(harmed) == 0 {
			return cmp.Or(s.checkStories(c), c.checkVerdict(nil, false))
		}
		return cmp.Or(s.checkSaved(c, lossless, harmed), c.checkVerdict(nil, false))
	})
}

func (s *sequel) isBlank() bool {
	return !slices.ContainsFunc(filesUnder(s.archive().FS(), "."), func(file string) bool { return path.Ext(file) == ".h5" })
}

// harmDirectory returns the files that it has damaged or removed, and whether verify must find that out.
func (s *sequel) harmDirectory(d dice) (harmed []string, findable bool) {
	files := filesUnder(s.archive().FS(), ".")
	those := func(test func(string) bool) []string {
		return slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !test(file) })
	}
	in := func(dirs ...string) []string {
		return those(func(file string) bool { return slices.Contains(dirs, path.Dir(file)) })
	}
	harm, candidates := oneOf(d, Flip, Flip, Lose, CutShort), []string(nil)
	switch d.IntN(7) {
	case 0:
	case 1, 2:
		candidates, findable = those(func(file string) bool { return s.live[file] }), true
	case 3, 4:
		candidates = in(manifest.Dir, manifest.Dir, archive.InventoryDir)
	case 5:
		harmed = in(oneOf(d, manifest.Dir, archive.InventoryDir))
	default:
		harmed = those(func(file string) bool { return strings.HasPrefix(file, "%") })
	}
	for _, file := range harmed {
		s.world.Fail(Lose.befall(s.archive(), file, 0))
	}
	if len(candidates) > 0 {
		harmed = []string{oneOf(d, candidates...)}
		s.world.Fail(harm.befall(s.archive(), harmed[0], d.Uint64()))
	}
	s.world.Tracef("these suffer: %q", harmed)
	return harmed, findable && len(harmed) > 0
}

// befall damages a file for good.
func (h Harm) befall(disk *sim.Disk, file string, choice uint64) error {
	size := uint64(max(len(contentOf(disk.FS(), file)), 1))
	switch h { // A draft may have no durable bytes to harm.
	case Flip:
		_ = disk.FlipBit(file, int64(choice%(8*size)))
	case CutShort:
		_ = disk.Truncate(file, int64(choice%size))
	case Lose:
		return errors.Join(disk.FS().Remove(file), disk.FS().SyncDir(path.Dir(file)))
	}
	return nil
}

// checkVerdict makes sure that verify names a file that it must find, and finds nothing in an archive that is whole.
func (c *client) checkVerdict(harmed []string, findable bool) error {
	findings, err := c.verify()
	named := slices.ContainsFunc(findings, func(f rebuild.Finding) bool { return slices.Contains(harmed, f.Path) })
	switch {
	case len(harmed) == 0 && (err != nil || len(findings) > 0):
		return violation(CheckVerified, "nothing is damaged, and it finds: %v %v", err, rebuild.LossError(findings))
	case findable && !named:
		return violation(CheckVerified, "%q is damaged, and it finds: %v %v", harmed, err, rebuild.LossError(findings))
	}
	return nil
}

// unlistedEvents returns those whose record the power cut has kept out of the list of logs. No keeper had been told that
// they are archived, and no reader can miss such a record.
func (s *sequel) unlistedEvents() map[string]bool {
	disk, unlisted := s.view((*sim.Disk).Durable), map[string]bool{}
	list, _ := archive.ReadLogList(disk) // Other checks see to the list.
	x := s.durableIndex()
	for _, life := range x.Lives() {
		for _, f := range x.Files(life, event.Always) {
			if f.Seq > list.Of(x.Epoch)[f.Log] {
				events, _ := s.recall.eventsOf(disk, f)
				for _, e := range events {
					unlisted[e] = true
				}
			}
		}
	}
	return unlisted
}

// checkInPlace makes sure that a read without the cluster has all that was archived, or reports a fault.
func (s *sequel) checkInPlace(c *client, harmed []string, unlisted map[string]bool) error {
	a, err := inplace.Open(c.process, c.process.Mount(s.archive()), inplace.Options{Warn: func(error) {}})
	if err != nil && (len(harmed) > 0 || s.isBlank()) {
		return nil // which is a report too
	} else if err != nil {
		return err
	}
	for _, name := range Stories {
		o := Step{}.operation(c.number, Replay, name)
		o.Events, err = replayInPlace(a, Step{}.query([]StoryName{name}))
		if err := cmp.Or(err, s.checkAppended(&o)); err != nil {
			return err
		}
		for _, r := range s.filed[name] {
			if !o.has(event.Record(r)) && (a.Faults() == 0 && !unlisted[r] || len(harmed) == 0) {
				return violation(CheckLost, "%q have suffered, and nothing says that %s is missing from %v", harmed, describe(event.Record(r)), o.String())
			}
		}
	}
	return nil
}

// checkSaved is checkStories for a rebuild that may not know what had been destroyed or had expired. Each story
// must have all its events, unless the operator has accepted a loss and a file of that story has suffered.
func (s *sequel) checkSaved(c *client, lossless bool, harmed []string) error {
	now, err := c.readAll()
	if err != nil {
		return err
	}
	for _, name := range Stories {
		dir := lifeKey{story: name}.inManifest().Dir()
		if !lossless && slices.ContainsFunc(harmed, func(file string) bool { return path.Dir(file) == dir }) {
			continue
		}
		for _, e := range s.events[name] {
			expired := e.Time() < max(s.floors[name], s.floor(name))
			if !expired && !s.unsure[string(e)] && !slices.ContainsFunc(now[name], func(r event.Record) bool { return slices.Equal(r, e) }) {
				return violation(CheckRebuilt, "%q have suffered, and %v has lost %s; a loss was reported: %v", harmed, name, describe(e), !lossless)
			}
		}
	}
	return nil
}
