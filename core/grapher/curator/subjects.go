package curator

import (
	"math"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/wire"
)

// subject is a story that may have files to merge.
type subject struct {
	life  manifest.Life
	place int // in the inventory
	outlook
	unproven []manifest.Position // records of its files
	jobs     []*job              // that wait for it
}

// outlook is what a story's merges depend on, once its files have aged.
type outlook struct {
	policy
	added  uint64 // how many files it has had
	manage bool   // adopted ones may be merged
	layout wire.Layout
	// A file that was packed quickly is worth packing again from this size on.
	repackBytes int64
}

// plan returns the merges that are due. That may take a look at a million files,
// which must not keep the grapher from its chunks and heartbeats.
func (c *Curator) plan(jobs []*job) (mergers []merger) {
	subjects, now := c.subjects(jobs), c.env.Now()
	if len(subjects) == 0 {
		return nil
	}
	c.env.Offload(func() {
		for _, s := range subjects {
			for _, run := range c.runsOf(s, now) {
				m := merger{subject: s, inputs: run}
				for _, f := range run {
					m.bytes += uint64(f.Bytes)
				}
				mergers = append(mergers, m)
			}
		}
	})
	for _, m := range mergers {
		switch f := m.inputs[0]; {
		case len(m.inputs) > 1:
		case slices.Contains(m.unproven, f.Position):
			c.env.Probe("curator writes a file again whose record may not last")
		case f.Layout.Wire() != m.layout:
			c.env.Probe("curator converts a file")
		default:
			c.env.Probe("curator packs a file harder")
		}
	}
	return mergers
}

// subjects returns the stories that are not known to be in order, from the one whose turn it is.
func (c *Curator) subjects(jobs []*job) (subjects []*subject) {
	wards := map[uint64]*ward{}
	for _, w := range wardsOf(c.inventory) {
		for _, s := range w.stories {
			wards[s.Incarnation] = w
		}
	}
	c.prove()
	unproven := map[manifest.Life][]manifest.Position{}
	for _, l := range c.leftovers.overdue(c.env.Now(), c.settings.RemovalGrace, false) {
		unproven[l.Life] = append(unproven[l.Life], l.By)
	}
	usual := policy{bytes: int64(c.settings.CompactBytes), length: math.MaxUint64, fanIn: c.settings.CompactFanIn}
	repackBytes := c.env.Knob("bytes of a file that is worth packing again", 16<<10, 1)
	stories, inOrder := c.inventory.Stories, map[uint64]outlook{} // a new map, which forgets the destroyed
	for i := range stories {
		place := (c.turn + i) % len(stories)
		life := manifest.LifeOf(stories[place])
		waiting := slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return !j.covers(life) })
		o := outlook{policy: wards[life.Incarnation].narrow(usual), manage: c.inventory.Epoch.GetManage(), layout: c.inventory.Layout, repackBytes: int64(repackBytes)}
		o.added, _ = c.index.Turnover(life)
		o.thorough = len(waiting) > 0
		switch {
		case o.added == 0:
		case c.inOrder[life.Incarnation] == o && len(unproven[life]) == 0:
			inOrder[life.Incarnation] = o
		default:
			subjects = append(subjects, &subject{life, place, o, unproven[life], waiting})
		}
	}
	c.inOrder = inOrder
	return subjects
}

// runsOf returns a story's files to merge, and those that are to be written again although they are alone.
func (c *Curator) runsOf(s *subject, now env.Instant) [][]manifest.File {
	files, final := c.index.Files(s.life, event.Always), true
	usable := func(f manifest.File) bool {
		ready := (s.thorough || f.Seq <= c.aged[f.Log]) && now >= c.unreadable[f.Path].retryAt()
		final = final && ready
		return ready && (!f.Adopted || s.manage)
	}
	runs := s.runs(files, usable)
	merged := map[manifest.Position]bool{}
	for _, f := range slices.Concat(runs...) {
		merged[f.Position] = true
	}
	for i, f := range files {
		if s.rewrites(f) && usable(f) && !merged[f.Position] {
			runs = append(runs, files[i:i+1])
		}
	}
	if final && len(runs) == 0 {
		c.inOrder[s.life.Incarnation] = s.outlook
	}
	return runs
}

// rewrites reports whether a file is to be written again by itself. One whose record is unproven must be, since its inputs cannot go
// until then. One that was packed quickly will be packed hard when it is merged, so only an operator's request does that sooner.
func (s *subject) rewrites(f manifest.File) bool {
	converts := f.Layout.Wire() != s.layout && (s.bytes > 0 || s.thorough)
	return converts || slices.Contains(s.unproven, f.Position) || s.thorough && f.Quick && f.Bytes >= s.repackBytes
}
