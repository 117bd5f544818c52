package curator

import (
	"fmt"
	"io"
	"io/fs"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/table"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// ok panics, which Run reports, since t.Fatal has no place in a task.
func ok(err error) {
	if err != nil {
		panic(err)
	}
}

// bench is a curator that the test steps, and its grapher, which keeps no log.
type bench struct {
	*Curator
	drafts, records uint64
}

func onBench(t testing.TB, test func(*bench)) {
	t.Helper()
	w, done := sim.New(1, nil), false
	defer w.Close()
	w.NewHost("grapher").Start("grapher", func(p *sim.Process) {
		d := &bench{records: 1}
		d.Curator = &Curator{
			env: p, settings: settings.DefaultGrapher(), archive: archive.Directory{FS: sim.NewDisk(1).FS()}, grapher: d,
			inventory: &wire.Inventory{},
			survey:    &survey{index: manifest.NewIndex(1, 0), aged: manifest.Positions{"1": math.MaxUint64}, unreadable: map[string]*fault{}},
		}
		test(d)
		done = true
	})
	if err := w.Run(time.Hour, func() bool { return done }); err != nil {
		t.Fatal(err)
	}
}

func (d *bench) Draft(write func(archive.FileName) error) error {
	d.drafts++
	return env.Do(d.env, func() error { return write(archive.FileName{Sequence: d.drafts}) })
}

func (d *bench) Record(manifest.Record) (manifest.Position, error) {
	d.records++
	return manifest.Position{Log: "1", Seq: d.records}, nil
}

func (*bench) Recorded(manifest.Position) bool { return true }
func (*bench) Current() bool                   { return true }
func (*bench) Barred() error                   { return nil }
func (*bench) AwaitLull()                      {}

// story makes one with a file for each second from the first to the last.
func (d *bench) story(name string, first, last uint64, adopted bool) manifest.Life {
	s := &wire.Inventory_Story{Chronicle: "c", Name: name, Incarnation: uint64(len(d.inventory.Stories) + 1)}
	d.inventory.Stories = append(d.inventory.Stories, s)
	life := manifest.LifeOf(s)
	ok(archive.MakeDirs(d.archive, life.Dir()))
	for second := first; second <= last; second++ {
		var r manifest.Record
		ok(d.Draft(func(name archive.FileName) (err error) {
			events := event.Records{}.Append(event.Key{Time: second * 1e9}, nil)
			r, err = table.NewFile{Life: life, Name: name, Width: 1e9}.Write(d.archive, events)
			return err
		}))
		r.Adopted = adopted
		ok(d.record(r))
	}
	return life
}

// readOnlyDir is an archive with a directory that takes no file.
type readOnlyDir struct {
	archive.Archive
	dir string
}

func (a readOnlyDir) Put(path string, draft archive.FileName, write func(io.Writer) error) error {
	if strings.HasPrefix(path, a.dir+"/") {
		return fs.ErrPermission
	}
	return a.Archive.Put(path, draft, write)
}

func TestAStoryThatCannotBeMergedDoesNotStopTheOthers(t *testing.T) {
	onBench(t, func(d *bench) {
		stuck, other := d.story("a", 1, 16, false), d.story("b", 1, 16, false)
		d.archive = readOnlyDir{d.archive, stuck.Dir()}
		for range 2 {
			if _, err := d.compact(nil); err == nil {
				t.Error("the failure has not been reported")
			}
		}
		if files := d.index.Files(other, event.Always); len(files) != 1 {
			t.Errorf("the other story has %d files", len(files))
		}
	})
}

func TestAQuietStoryIsLookedAtAgainWhenItsTermsChange(t *testing.T) {
	onBench(t, func(d *bench) {
		d.story("adopted", 1, 16, true)
		d.story("fleeting", 1, 16, false)
		d.inventory.Epoch, d.inventory.Stories[1].Retention = &wire.Epoch{Adopted: 1}, &wire.Retention{Bytes: 1}
		before := len(d.plan(nil))
		d.inventory.Epoch.Manage, d.inventory.Stories[1].Retention = true, nil
		if after := len(d.plan(nil)); before != 0 || after != 2 {
			t.Errorf("%d merges were due, and now %d are", before, after)
		}
	})
}

func TestAChroniclesSizeRaisesOnlyTheFloorsThatFreeAFile(t *testing.T) {
	onBench(t, func(d *bench) {
		d.inventory.Chronicles = []*wire.Inventory_Chronicle{{Name: "c", Retention: &wire.Retention{Bytes: 1}}}
		d.story("busy", 1, 3, false)
		d.story("idle", 1, 0, false)
		const want = "[busy]"
		for _, exact := range []bool{false, true} {
			var got []string
			for _, s := range wardsOf(d.inventory)[0].due(d.index, math.MaxInt64, exact) {
				got = append(got, s.Name)
			}
			if fmt.Sprint(got) != want {
				t.Errorf("exact is %v: got %v, want %s", exact, got, want)
			}
		}
	})
}

// BenchmarkARoundsPlan has a thousand stories of a thousand full files, each with a new one.
func BenchmarkARoundsPlan(b *testing.B) {
	onBench(b, func(d *bench) {
		for i := range uint64(1000) {
			life := d.story(fmt.Sprint(i), 1, 0, false)
			for at := range uint64(1000) {
				f := file(at*1e9, (at+1)*1e9, 200<<20)
				f.Path = fmt.Sprint(life.Dir(), "/", at)
				ok(d.record(manifest.Publication(life, f, 1e9)))
			}
		}
		for b.Loop() {
			clear(d.inOrder)
			d.plan(nil)
		}
	})
}
