package curator

import (
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/manifest"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

// merger is a merge that has been decided on.
type merger struct {
	life   manifest.Life
	inputs []manifest.File
	bytes  uint64
	jobs   []*job // that wait for it
}

// compact merges files for about an interval, so that the other steps get their
// turns during a backlog. It reports whether it has found all in order, or else
// cannot go on.
func (c *Curator) compact(jobs []*job) (finished bool, failure error) {
	mergers := c.plan(jobs)
	for _, j := range jobs {
		j.BytesLeft = 0
	}
	for _, m := range mergers {
		for _, j := range m.jobs {
			j.BytesLeft += m.bytes
		}
	}
	finished = true
	for deadline := c.env.Now().Add(c.settings.CompactInterval); len(mergers) > 0 && !c.stopped; mergers = mergers[1:] {
		m := mergers[0]
		c.grapher.AwaitLull()
		switch err := c.merge(m); {
		case errors.As(err, new(*archive.InputError)), errors.Is(err, manifest.ErrEnded):
		case err != nil:
			return true, fmt.Errorf("cannot merge files of %s: %w", m.life.Dir(), err)
		default:
			c.merged += uint64(len(m.inputs))
			for _, j := range m.jobs {
				j.Files, j.Into, j.Bytes, j.BytesLeft = j.Files+uint64(len(m.inputs)), j.Into+1, j.Bytes+m.bytes, j.BytesLeft-m.bytes
			}
		}
		finished = finished && len(m.jobs) == 0 // what it has made may go into a further merge
		if len(mergers) > 1 && c.env.Now() >= deadline {
			c.turn = slices.IndexFunc(c.inventory.Stories, func(s *wire.Inventory_Story) bool { return s.Incarnation == m.life.Incarnation }) + 1
			return false, c.damage()
		}
	}
	return finished && !c.stopped, c.damage()
}

// plan returns the merges that are due.
func (c *Curator) plan(jobs []*job) (mergers []merger) {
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
	for i := range c.inventory.Stories {
		s := c.inventory.Stories[(c.turn+i)%len(c.inventory.Stories)]
		life, p := manifest.LifeOf(s), wards[s.Incarnation].narrow(usual)
		waiting := slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return !j.covers(life) })
		p.thorough = len(waiting) > 0
		for _, run := range c.runsOf(life, p, unproven[life]) {
			m := merger{life: life, inputs: run, jobs: waiting}
			for _, f := range run {
				m.bytes += uint64(f.Bytes)
			}
			mergers = append(mergers, m)
		}
	}
	return mergers
}

// runsOf returns a story's files to merge. One whose record is unproven is written
// again even if it is alone, since its inputs cannot go until that has been done.
func (c *Curator) runsOf(life manifest.Life, p policy, unproven []manifest.Position) [][]manifest.File {
	added, _ := c.index.Turnover(life)
	if c.inOrder[life.Incarnation] == added && !p.thorough && len(unproven) == 0 {
		return nil
	}
	files, now, final := c.index.Files(life, event.Always), c.env.Now(), true
	usable := func(f manifest.File) bool {
		ready := (p.thorough || f.Seq <= c.settled[f.Log]) && now >= c.unreadable[f.Path].retryAt()
		final = final && ready
		return ready && (!f.Adopted || c.inventory.Epoch.GetManage())
	}
	runs := p.runs(files, usable)
	for i, f := range files {
		inRun := func(run []manifest.File) bool {
			return slices.ContainsFunc(run, func(other manifest.File) bool { return other.Position == f.Position })
		}
		if slices.Contains(unproven, f.Position) && usable(f) && !slices.ContainsFunc(runs, inRun) {
			c.env.Probe("curator writes a file again whose record may not last")
			runs = append(runs, files[i:i+1])
		}
	}
	if final && len(runs) == 0 {
		c.inOrder[life.Incarnation] = added
	}
	return runs
}

// merge writes the merged file, and then its record. The inputs stay for now.
func (c *Curator) merge(m merger) error {
	var r manifest.Record
	width, budget := uint64(c.settings.Window), int(min(c.settings.MemoryCap/16, 16<<20))
	err := c.grapher.Draft(func(name archive.FileName) (err error) {
		if err = c.archive.MakeDirs(m.life.Dir()); err == nil {
			r, err = archive.NewFile{Life: m.life, Name: name, Width: width}.Merge(c.archive, m.inputs, budget)
		}
		return err
	})
	if input, unread := errors.AsType[*archive.InputError](err); unread {
		c.noteUnreadable(m.life, input)
	}
	if err != nil {
		return err
	}
	for _, f := range m.inputs {
		if delete(c.unreadable, f.Path); !c.index.Followed(f.Position) {
			r.Replaces = append(r.Replaces, c.leftovers.replacedBy(f.Position)...)
		}
	}
	env.Dawdle(c.env, "curator is slow to record a merged file", 2*time.Second)
	if err = c.record(r); errors.Is(err, manifest.ErrNotWritten) && c.grapher.Current() {
		c.env.Probe("curator removes a merged file that it could not record")
		_ = env.Do(c.env, func() error { return c.archive.Remove(m.life.Dir(), path.Base(r.File)) }) // unrecorded, it only wastes space
	}
	return err
}

// fault is a file that could not be read. NFS may be hiding it, or another curator
// may have removed it, so it is no cause for alarm at first.
type fault struct {
	life  manifest.Life
	err   error
	count int
	until env.Instant
}

// retryAt may be called on nil.
func (f *fault) retryAt() env.Instant {
	if f == nil {
		return 0
	}
	return f.until
}

func (c *Curator) noteUnreadable(life manifest.Life, input *archive.InputError) {
	c.env.Probe("curator cannot read a file")
	f := c.unreadable[input.Path]
	if f == nil {
		f = &fault{life: life}
		c.unreadable[input.Path] = f
	}
	f.err, f.until = input.Err, c.env.Now().Add(c.settings.CompactInterval<<min(f.count, 6))
	f.count++
}

// damage returns an error for a live file that has long been unreadable.
func (c *Curator) damage() (err error) {
	const lasting = 3
	for _, path := range ordered.Keys(c.unreadable) {
		f := c.unreadable[path]
		untried := c.env.Now().Sub(f.until) > lasting*c.settings.CompactInterval // no merge has wanted it since
		if untried || !slices.ContainsFunc(c.index.Files(f.life, event.Always), func(live manifest.File) bool { return live.Path == path }) {
			delete(c.unreadable, path)
		} else if f.count >= lasting {
			err = fmt.Errorf("cannot read %w; 'tidemark archive verify' names all such files", f.err)
		}
	}
	return err
}
