package curator

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/scan"
	"github.com/tidemark-log/tidemark/core/archive/table"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/ordered"
)

// merger is a merge that has been decided on.
type merger struct {
	*subject
	inputs []manifest.File
	bytes  uint64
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
		c.turn = m.place + 1 // or else a story whose merges fail, or never end, would keep the later ones waiting
		switch err := c.merge(m); {
		case errors.As(err, new(*scan.Failure)), errors.Is(err, manifest.ErrEnded):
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
			return false, c.damage()
		}
	}
	return finished && !c.stopped, c.damage()
}

// merge writes the merged file, and then its record. The inputs stay for now.
func (c *Curator) merge(m merger) error {
	var r manifest.Record
	width, budget := uint64(c.settings.Window), int(min(c.settings.MemoryCap/16, 16<<20))
	packing := table.NewPacking(c.env, m.layout, budget).Hard()
	err := c.grapher.Draft(func(name archive.FileName) (err error) {
		err = archive.MakeDirs(c.archive, m.life.Dir())
		if err == nil {
			r, err = scan.Merge(c.archive, table.NewFile{Life: m.life, Name: name, Width: width, Packing: packing}, m.inputs, budget)
		}
		return err
	})
	if input, unread := errors.AsType[*scan.Failure](err); unread {
		c.noteUnreadable(m, input)
	}
	if err != nil {
		return err
	}
	for _, f := range m.inputs {
		delete(c.unreadable, f.Path)
		if !c.index.Followed(f.Position) {
			r.Replaces = append(r.Replaces, c.leftovers.replacedBy(f.Position)...)
		}
	}
	env.Dawdle(c.env, "curator is slow to record a merged file", 2*time.Second)
	err = c.record(r)
	if errors.Is(err, manifest.ErrNotWritten) && c.grapher.Current() {
		c.env.Probe("curator removes a merged file that it could not record")
		_ = env.Do(c.env, func() error { return c.archive.Remove(m.life.Dir(), path.Base(r.File)) }) // unrecorded, it only wastes space
	}
	return err
}

// fault is a file that could not be read. NFS may be hiding it, or another curator
// may have removed it, so it is no cause for alarm at first.
type fault struct {
	life  manifest.Life
	span  event.Span
	err   error
	count int
	until env.Instant
	// disputed says that a player could read the file just after the last try.
	disputed bool
}

// retryAt may be called on nil.
func (f *fault) retryAt() env.Instant {
	if f == nil {
		return 0
	}
	return f.until
}

func (c *Curator) noteUnreadable(m merger, input *scan.Failure) {
	c.env.Probe("curator cannot read a file")
	file := input.File
	f := c.unreadable[file.Path]
	if f == nil {
		f = &fault{life: m.life, span: file.Span}
		c.unreadable[file.Path] = f
	}
	f.err, f.until = input.Err, c.env.Now().Add(c.settings.CompactInterval<<min(f.count, 6))
	f.count++
	f.disputed = c.reportDamage(file.Damaged(m.life, input.Err))
}

// damage returns an error for a live file that this grapher alone has long been unable to read.
func (c *Curator) damage() (err error) {
	const lasting = 3
	for _, path := range ordered.Keys(c.unreadable) {
		f := c.unreadable[path]
		untried := c.env.Now().Sub(f.until) > lasting*c.settings.CompactInterval // no merge has wanted it since
		if untried || !slices.ContainsFunc(c.index.Files(f.life, f.span), func(live manifest.File) bool { return live.Path == path }) {
			delete(c.unreadable, path)
		} else if f.count >= lasting && f.disputed {
			err = fmt.Errorf("cannot read %w; a player can, so check the archive's mount and permissions on this host", f.err)
		}
	}
	return err
}
