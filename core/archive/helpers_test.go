package archive_test

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/table"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/sim"
)

// TestMain makes runs repeatable. Pass -rapid.seed=0 to explore.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	ok(err)
	return value
}

// eventsAt returns an event for each time, with a payload of about size bytes.
func eventsAt(size int, times ...uint64) (events []event.Record) {
	for i, time := range times {
		key := event.Key{Time: time, Client: 1 << 40, Index: uint32(i)}
		events = append(events, event.Records{}.Append(key, fmt.Appendf(nil, "%*d", size, i)).First())
	}
	return events
}

func nameOf(incarnation uint64) archive.FileName {
	return archive.FileName{Group: 2, Process: 5, Incarnation: incarnation, Sequence: 1}
}

// store writes a file as a grapher does, and returns what the manifest would say of it.
func store(disk env.FS, chronicle, story string, incarnation uint64, events []event.Record) (f manifest.File, err error) {
	f = manifest.File{Span: event.Span{Start: events[0].Time(), End: events[len(events)-1].Time() + 1}, Events: int64(len(events))}
	life := manifest.Life{Chronicle: chronicle, Story: story, Incarnation: incarnation}
	if err = (archive.Directory{FS: disk}).MakeDirs(life.Dir()); err != nil {
		return f, err
	}
	r, err := table.NewFile{Life: life, Name: nameOf(incarnation), Width: uint64(30 * time.Second)}.Write(archive.Directory{FS: disk}, event.Records(slices.Concat(events...)))
	f.Path, f.Bytes = r.File, r.Bytes
	return f, err
}

// drain returns what the reader gives before its end or its first error.
func drain(r *table.Reader) (all event.Records, err error) {
	for {
		records, err := r.Next()
		if len(records) == 0 {
			return all, err
		}
		all = append(all, records...)
	}
}

func joined(events []event.Record) (all event.Records) {
	for _, r := range events {
		all = append(all, r...)
	}
	return all
}

// filesIn returns the paths of all that is neither a directory nor a link.
func filesIn(disk env.FS, dir string) (paths []string) {
	names, err := disk.List(dir)
	if errors.Is(err, env.ErrNotDir) {
		return []string{dir}
	}
	if !errors.Is(err, env.ErrSymlink) && !errors.Is(err, fs.ErrNotExist) {
		ok(err)
	}
	for _, name := range names {
		paths = append(paths, filesIn(disk, path.Join(dir, name))...)
	}
	return paths
}

// failFrom fails count calls from the n-th on, and says afterwards which was the first.
func failFrom(d *sim.Disk, n, count int, takeEffect bool) (which func() sim.Op) {
	var first sim.Op
	d.FailIf(func(op sim.Op, _ string) (error, bool) {
		if n--; n == -1 {
			first = op
		}
		if n < 0 && n >= -count {
			return sim.ErrIO, takeEffect
		}
		return nil, false
	})
	return func() sim.Op {
		d.FailIf(nil)
		return first
	}
}
