package scenarios

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/offline/inplace"
	"github.com/tidemark-log/tidemark/core/offline/rebuild"
	"github.com/tidemark-log/tidemark/core/query"
)

// These steps read a directory without the cluster, while that works on it. They are not part of the history.

// CheckVerified fails when verify finds a fault in an archive that has none, or overlooks one.
const CheckVerified Check = "verify is right"

// replayInPlace returns all the events of a query.
func replayInPlace(a *inplace.Archive, q query.Query) (events []event.Record, _ error) {
	for r := a.Replay(q); ; {
		block, err := r.Next()
		if err != nil {
			return nil, violation(CheckError, "a read in place fails: %v", err)
		}
		if len(block.Records) == 0 {
			return events, nil
		}
		events = slices.AppendSeq(events, block.Records.All())
	}
}

// readInPlace must have all that was archived before, unless it reports a fault.
func (c *client) readInPlace(step Step) error {
	name := Stories[step.Story]
	life := lifeKey{name, c.incarnation(name)}
	if c.shelves != nil || life.incarnation == 0 {
		return nil
	}
	before := slices.Sorted(maps.Keys(c.durable(life)))
	a, err := inplace.Open(c.process, c.process.Mount(c.archive()), inplace.Options{Warn: func(error) {}})
	if err != nil {
		return nil // there may be no manifest yet
	}
	o := step.operation(c.number, Replay, name)
	o.Began = c.world.Now()
	c.process.Sleep(step.Slow) // for files to be merged meanwhile
	o.Events, err = replayInPlace(a, step.query([]StoryName{name}))
	o.Floor, o.Ended = c.floor(name), c.world.Now()
	if err := cmp.Or(err, c.checkAppended(&o)); err != nil || a.Faults() > 0 || c.archiveDamaged || len(c.history.rollbacks) > 0 || c.incarnation(name) != life.incarnation {
		return err
	}
	for _, r := range before {
		if o.covers(event.Record(r)) && !o.has(event.Record(r)) {
			return violation(CheckLost, "%s was in the archive, and is missing from this read in place: %v", describe(event.Record(r)), o.String())
		}
	}
	return nil
}

// checkAppended makes sure that a read has its events in order, and that each was appended to some life of its story.
func (cl *cluster) checkAppended(o *Operation) error {
	for i, r := range o.Events {
		appended := slices.ContainsFunc(cl.history.Operations, func(a *Operation) bool { return a.Story == o.Story && slices.Equal(a.Event, r) })
		switch {
		case !appended || !o.wants(r):
			return violation(CheckInvented, "%s was not appended or not asked for, and is in %v", describe(r), o.String())
		case i > 0 && event.Compare(o.Events[i-1], r) >= 0:
			return violation(CheckOrder, "%s is out of order in %v", describe(r), o.String())
		}
	}
	return nil
}

// trail is what a follower of a directory has printed.
type trail struct {
	life    lifeKey
	printed map[string]int
	warned  bool
}

// follow goes on for as long as its process lives.
func (t *trail) follow(a *inplace.Archive) error {
	for f := a.Follow(Step{}.query([]StoryName{t.life.story})); ; {
		block, err := f.Next()
		if err != nil {
			return violation(CheckError, "a follower in place fails: %v", err)
		}
		for r := range block.Records.All() {
			t.printed[string(r)]++
		}
	}
}

func (t *trail) options() inplace.Options {
	return inplace.Options{Window: foreignWindow, ScanInterval: sec, Warn: func(error) { t.warned = true }}
}

// check holds a follower that has given no warning to some events, once each.
func (t *trail) check(want []string) error {
	for _, r := range want {
		if n := t.printed[r]; n != 1 && !t.warned {
			return violation(CheckLive, "a follower in place of %v has printed %s %d times", t.life.story, describe(event.Record(r)), n)
		}
	}
	return nil
}

func (c *client) followInPlace(step Step) {
	name := Stories[step.Story]
	t := &trail{life: lifeKey{name, c.incarnation(name)}, printed: map[string]int{}}
	if c.shelves != nil || t.life.incarnation == 0 {
		return
	}
	if a, err := inplace.Open(c.process, c.process.Mount(c.archive()), t.options()); err == nil {
		c.trails = append(c.trails, t)
		c.process.Go("follower in place", func() { c.world.Fail(t.follow(a)) })
	}
}

// checkTrails makes sure that the followers in place have caught up with the archive.
func (cl *cluster) checkTrails() error {
	for _, c := range cl.clients {
		for _, t := range c.trails {
			if len(cl.history.rollbacks)+len(cl.history.absences) > 0 || cl.incarnation(t.life.story) != t.life.incarnation {
				continue
			}
			if err := t.check(cl.unexpired(t.life)); err != nil {
				return err
			}
		}
	}
	return nil
}

// unexpired returns the events of a living story that are durable in recorded files, from its floor on.
func (cl *cluster) unexpired(life lifeKey) []string {
	floor := cl.floor(life.story)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(cl.durable(life))), func(r string) bool { return event.Record(r).Time() < floor })
}

// verify returns what is wrong with the archive's directory, apart from files without a record, which any crash may leave.
func (c *client) verify() (findings []rebuild.Finding, _ error) {
	verdict, err := rebuild.Verify(c.process, archive.Directory{FS: c.process.Mount(c.archive())}, 2*sec, nil)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(verdict.Findings, func(f rebuild.Finding) bool { return f.Fault == rebuild.Unrecorded }), nil
}

// verifyInPlace must find nothing while the cluster merges, expires and destroys.
func (c *client) verifyInPlace() error {
	if c.shelves != nil {
		return nil
	}
	began := c.world.Now()
	findings, _ := c.verify() // There may be no manifest yet.
	if len(findings) > 0 && !c.troubled(began, c.world.Now(), inArchive, "grapher", "visor") {
		return violation(CheckVerified, "nothing is damaged, and it finds:\n%v", rebuild.LossError(findings))
	}
	return nil
}
