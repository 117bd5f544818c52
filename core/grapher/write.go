package grapher

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/manifest"
	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/wire"
)

const (
	// maxWriters bounds the files being written. They mostly wait for the disk.
	maxWriters = 4
	// timerInterval is how late a window may be written.
	timerInterval = 250 * time.Millisecond
	// ailingAfter is how long a write may hang or fail before keepers should turn elsewhere.
	ailingAfter = 30 * time.Second
)

// runTimer queues the buckets whose time, or next try, has come.
func (g *Grapher) runTimer() {
	for {
		for len(g.stories)+len(g.failed) == 0 {
			g.changed.Wait()
		}
		g.env.Sleep(timerInterval)
		now := g.env.Now()
		for s := range ordered.Values(g.stories) {
			for b := range ordered.Values(s.open) {
				if now >= b.dueAt {
					g.close(b)
				}
			}
		}
		g.failed = slices.DeleteFunc(g.failed, func(b *bucket) bool {
			if now >= b.dueAt {
				g.enqueue(b)
			}
			return now >= b.dueAt
		})
	}
}

func (g *Grapher) enqueue(b *bucket) {
	g.queue = append(g.queue, b)
	if g.writers < maxWriters {
		g.writers++
		g.env.Go("writer", g.runWriter)
	}
}

// runWriter writes buckets until none is queued.
func (g *Grapher) runWriter() {
	for len(g.queue) > 0 {
		b := g.queue[0]
		g.queue[0], g.queue = nil, g.queue[1:]
		var err error
		if !b.story.dropped {
			g.writing, b.triedAt = append(g.writing, b), cmp.Or(b.triedAt, g.env.Now())
			err = g.publish(b)
			g.writing = slices.DeleteFunc(g.writing, func(other *bucket) bool { return other == b })
		}
		if err != nil && !b.story.dropped {
			g.retryLater(b, err)
		} else {
			g.finish(b)
		}
		g.changed.Broadcast()
	}
	g.writers--
}

func (g *Grapher) retryLater(b *bucket, err error) {
	g.env.Probe("grapher fails to write a file")
	g.totals.FailedWrites++
	s := b.story
	if s.failing == 0 {
		g.env.Log().Error("cannot write the archive; the keepers hold the events meanwhile", "story", s.id.Label(), "cause", err)
	}
	if !b.failed {
		b.failed, s.failing = true, s.failing+1
	}
	s.failure, s.hasDirs = err, false
	b.dueAt, g.failed = g.env.Now().Add(b.backoff.Next(g.env)), append(g.failed, b)
}

// overdue returns a bucket that should long have been written, or nil.
func (g *Grapher) overdue() *bucket {
	for _, b := range slices.Concat(g.writing, g.failed, g.queue) {
		if b.triedAt != 0 && g.env.Now().Sub(b.triedAt) > ailingAfter {
			return b
		}
	}
	return nil
}

func (g *Grapher) finish(b *bucket) {
	s := b.story
	s.bytes, g.bytes = s.bytes-b.bytes, g.bytes-b.bytes
	if b.failed {
		s.failing--
	}
	if !s.dropped {
		g.totals.Files++
		s.tracker.recorded(b.receipts)
		s.noteChange(s.urgent)
		s.urgent = s.urgent && s.bytes > 0
	}
}

// publish writes a bucket's file, and then its record.
func (g *Grapher) publish(b *bucket) error {
	if err := g.logFault.pending(g.env.Now()); err != nil {
		return err
	}
	id, hasDirs := b.story.id, b.story.hasDirs
	g.sequence++
	b.sequence = g.sequence
	name := archive.FileName{Group: g.settings.Group, Process: g.process, Incarnation: id.Incarnation, Sequence: g.sequence}
	record, err := env.Get(g.env, func() (manifest.Record, error) {
		if !hasDirs {
			if err := archive.MakeDirs(g.disk, id.Chronicle, id.Name); err != nil {
				return manifest.Record{}, err
			}
		}
		return writeFile(g.disk, id, name, mergePieces(b.pieces), uint64(g.settings.Window))
	})
	if err != nil {
		return err
	}
	env.Dawdle(g.env, "grapher is slow to record a file", time.Second)
	if b.story.dropped {
		g.env.Probe("grapher writes a file of a story destroyed meanwhile")
		return nil
	}
	b.story.hasDirs = true
	err = g.record(record)
	if errors.Is(err, manifest.ErrNotWritten) {
		g.env.Probe("grapher removes a file that it could not record")
		_ = env.Do(g.env, func() error { return g.disk.Remove(record.File) }) // unrecorded, it only wastes space
	}
	return err
}

func writeFile(disk env.FS, id *wire.Story, name archive.FileName, events []event.Record, width uint64) (r manifest.Record, err error) {
	first, last := events[0].Time(), events[len(events)-1].Time()
	r = manifest.Record{
		Op: manifest.OpPublish, Chronicle: &id.Chronicle, Story: &id.Name, Incarnation: id.Incarnation,
		Start: new(event.Window(first, width).Start), End: event.Window(last, width).End,
		First: first, Last: last, Events: int64(len(events)),
	}
	name.StartSecond = *r.Start / uint64(time.Second)
	r.File, r.Bytes, err = archive.Write(disk, id.Chronicle, id.Name, name, events)
	return r, err
}
