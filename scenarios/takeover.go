package scenarios

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/offline/backup"
	"github.com/tidemark-log/tidemark/core/offline/inplace"
	"github.com/tidemark-log/tidemark/core/offline/rebuild"
	"github.com/tidemark-log/tidemark/core/wire"
)

// TakeOver is a sequel in which the site begins again from an archive of ChronoLog's.
// An operator follows that while it grows, reads it in place, and then imports or adopts it.
const TakeOver Sequel = "take over"

// CheckForeign fails when an archive of ChronoLog's, or a cluster that has taken it over, yields other events than were written.
const CheckForeign Check = "ChronoLog's events, all and only"

type takeOver struct {
	*sequel
	theirs *foreigner
	harmed string // is the path of what has suffered, if anything has.
}

func (s *sequel) takeOver() error {
	s.archiveDamaged = true // to the observers, which know of no other cluster
	defer func() { s.archiveDamaged = false }()
	t := &takeOver{sequel: s, theirs: newForeigner(dice{s.world.Rand()}, s.host.NewDisk())}
	if err := cmp.Or(s.cutPower(false), s.operate("follows ChronoLog's archive", t.follow), s.operate("reads ChronoLog's archive", t.read)); err != nil {
		return err
	}
	if t.theirs.flat || t.harmed == foreignLog || t.theirs.oneIn(3) {
		return t.importAll()
	}
	return t.adopt()
}

func (t *takeOver) open(c *client, o inplace.Options) (*inplace.Archive, error) {
	return inplace.Open(c.process, c.process.Mount(t.theirs.disk), o)
}

func (t *takeOver) follow(c *client) error {
	f := t.theirs
	f.writeWindow()
	trail := &trail{life: lifeKey{story: oneOf(f.dice, f.stories()...)}, printed: map[string]int{}}
	a, err := t.open(c, trail.options())
	if err != nil {
		return err
	}
	c.process.Go("follower in place", func() { t.world.Fail(trail.follow(a)) })
	f.dawdle = c.process.Sleep
	for range f.IntN(4) {
		c.process.Sleep(oneOf(f.dice, ms, sec/2, 2*sec))
		f.writeWindow()
	}
	c.process.Sleep(4 * sec)
	var want []string
	for _, e := range f.eventsOf(trail.life.story) {
		want = append(want, string(e))
	}
	if trail.warned || len(trail.printed) != len(want) {
		return violation(CheckForeign, "a follower of %v has printed %d of %d events, and has warned: %v", trail.life.story, len(trail.printed), len(want), trail.warned)
	}
	return trail.check(want)
}

// read first has ChronoLog end, in good order or not.
func (t *takeOver) read(c *client) error {
	f := t.theirs
	if f.oneIn(2) {
		f.destroy(oneOf(f.dice, Stories...), f.oneIn(2))
		f.record(map[string]any{"op": "of a later release"})
	}
	if !f.flat && f.oneIn(4) {
		f.put("left.over.1700000000.vlen.h5", nil) // from an earlier release
	}
	if f.oneIn(3) {
		t.harmed = f.harm()
	}
	f.write(oneOf(f.dice, "", "\n", `{"op":"publ`))
	a, err := t.open(c, (&trail{}).options())
	if err != nil {
		return err
	}
	for _, story := range f.stories() {
		if err := t.readStory(a, story); err != nil {
			return err
		}
	}
	if (a.Faults() > 0) != (t.harmed != "") {
		return violation(CheckForeign, "%q has suffered, and the reads report %d faults", t.harmed, a.Faults())
	}
	if f.flat {
		return nil
	}
	verdict, err := rebuild.Verify(c.process, archive.Directory{FS: c.process.Mount(f.disk)}, sec, nil)
	if err == nil && (len(verdict.Findings) != len(t.harms()) || t.harmed != "" && verdict.Findings[0].Path != t.harmed) {
		return violation(CheckVerified, "%q has suffered, and it finds: %v", t.harmed, rebuild.LossError(verdict.Findings))
	}
	return err
}

func (t *takeOver) harms() []string {
	return slices.DeleteFunc([]string{t.harmed}, func(path string) bool { return path == "" })
}

func (t *takeOver) readStory(a *inplace.Archive, story StoryName) error {
	f := t.theirs
	chosen, err := a.Choose(story.Chronicle, []string{story.Story}[:f.IntN(2)], oneOf(f.dice, "", "*", "[!q]*"+story.Story[min(1, len(story.Story)):]))
	if len(f.live[story]) > 0 && story.Story != "" && !slices.Contains(chosen, story.Story) || f.live[story] == nil && slices.Contains(chosen, story.Story) {
		return violation(CheckForeign, "%v has %d files, and the chronicle's stories are %q: %v", story, len(f.live[story]), chosen, err)
	}
	for _, step := range []Step{{}, {Time: new(5*sec - foreignAge), Span: foreignWindow}, {Count: 1 + f.IntN(20)}} {
		o := step.operation(0, Replay, story)
		want := slices.DeleteFunc(f.eventsOf(story), func(e event.Record) bool { return !o.wants(e) })
		if step.Count > 0 {
			want = want[max(len(want)-step.Count, 0):]
		}
		o.Events, err = replayInPlace(a, step.query([]StoryName{story}))
		if err == nil && !slices.EqualFunc(o.Events, want, slices.Equal) {
			err = violation(CheckForeign, "%s are written, and a read in place has: %v", describeAll(want), o.String())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// importAll interrupts a first run, and repeats the second. One chronicle's retention refuses all its events.
func (t *takeOver) importAll() error {
	if err := t.loseAll(nil); err != nil {
		return err
	}
	t.startRoles(nil, "keeper", "grapher", "player")
	f, imported := t.theirs, inplace.Imported{}
	brief := oneOf(f.dice, Stories...)
	run := func(scope *wire.Scope) func(*client) error {
		return func(c *client) error {
			a, err := t.open(c, (&trail{}).options())
			if err == nil {
				imported, err = a.Import(c.session, scope, func(int64, int64) {})
			}
			return err
		}
	}
	err := t.operate("sets a retention", func(c *client) error {
		return c.session.Create(&wire.Scope{Chronicle: brief.Chronicle}, &wire.Retention{AgeNs: int64(time.Hour)})
	})
	some := &wire.Scope{Chronicle: "rack", Story: oneOf(f.dice, nil, new("fans"))}
	if err := cmp.Or(err, t.interrupt(run(some)), t.operate("imports", run(nil)), t.operate("imports again", run(nil))); err != nil {
		return err
	}
	var refused int
	for _, story := range storiesOf(brief.Chronicle) {
		refused += len(f.eventsOf(story))
		delete(f.live, story)
	}
	if imported.Added > 0 && t.mergesHiddenFor() == 0 || imported.Refused != int64(refused) {
		return violation(CheckForeign, "%d events are too old, and a repeated import has done this: %+v", refused, imported)
	}
	return t.operate("reads every story", t.checkCluster)
}

// adopt interrupts a first run. The cluster then works on the archive, is backed up, and loses its catalog and its own manifest.
func (t *takeOver) adopt() error {
	if err := t.loseAll(t.theirs.disk); err != nil {
		return err
	}
	o := rebuild.Options{}
	adopt := func(c *client) error {
		_, err := rebuild.Adopt(c.site(), o)
		if _, refused := errors.AsType[rebuild.LossError](err); refused && t.harmed != "" && !o.AcceptLoss {
			o.AcceptLoss = true
			_, err = rebuild.Adopt(c.site(), o)
		}
		return err
	}
	if err := cmp.Or(t.interrupt(adopt), t.operate("adopts", adopt)); err != nil {
		return err
	}
	if o.AcceptLoss != (t.harmed != "") {
		return violation(CheckForeign, "%q has suffered, and the adoption says nothing", t.harmed)
	}
	o.Manage = t.theirs.oneIn(2)
	err := t.operate("adopts again", adopt)
	t.startRoles(nil, "keeper", "grapher", "player")
	if err := cmp.Or(err, t.operate("works on the archive", t.work)); err != nil {
		return err
	}
	return t.loseOwnManifest()
}

func (t *takeOver) work(c *client) error {
	c.compact(Step{Force: true}, nil)
	if err := cmp.Or(t.checkCluster(c), c.checkVerdict(nil, false)); err != nil {
		return err
	}
	// Adopted files expire only if they are managed.
	scope := &wire.Scope{Chronicle: "x", Story: new(".y")}
	err := c.session.Retain(scope, &wire.Retention{AgeNs: int64(1e4 * time.Hour)})
	if spared := errors.Is(err, errs.InvalidArgument); !errors.Is(err, errs.NotExist) && spared == t.root().Epoch.Manage {
		return violation(CheckForeign, "the files are managed: %v, and a retention ends with: %v", t.root().Epoch.Manage, err)
	}
	vault := c.process.Mount(t.host.NewDisk())
	return cmp.Or(failureOf(backup.Take(c.process, c.session, vault, patientBackup)), failureOf(backup.Take(c.process, c.session, vault, patientBackup)))
}

func (t *takeOver) loseOwnManifest() error {
	if err := t.cutPower(true); err != nil {
		return err
	}
	t.world.Fail(rebuild.RemoveManifest(archive.Directory{FS: t.archive().FS()}))
	if t.theirs.oneIn(2) {
		for _, file := range filesUnder(t.archive().FS(), archive.InventoryDir) {
			t.world.Fail(Lose.befall(t.archive(), file, 0))
		}
	}
	t.startRoles(nil, "visor")
	err := t.operate("rebuilds", func(c *client) error {
		_, err := rebuild.Rebuild(c.site(), rebuild.Options{WALs: t.wals, AcceptLoss: true})
		if err != nil && t.root().GetEpoch() == nil { // Nothing of ours may be left, and then it is ChronoLog's archive again.
			_, err = rebuild.Adopt(c.site(), rebuild.Options{AcceptLoss: true})
		}
		return err
	})
	t.startRoles(nil, "keeper", "grapher", "player")
	return cmp.Or(err, t.operate("reads every story", t.checkCluster))
}

func (t *takeOver) checkCluster(c *client) error {
	now, err := c.readAll()
	for _, story := range Stories {
		if want := t.theirs.eventsOf(story); err == nil && !slices.EqualFunc(now[story], want, slices.Equal) {
			return violation(CheckForeign, "%v had %s, and the cluster has %s", story, describeAll(want), describeAll(now[story]))
		}
	}
	return err
}
