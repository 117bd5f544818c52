package rebuild

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/scan"
	"github.com/tidemark-log/tidemark/core/archive/table"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/keeper"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/settings"
	"github.com/tidemark-log/tidemark/core/visor"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// ok and must panic, which Run reports, since t.Fatal has no place in a task.
func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	ok(err)
	return value
}

// rig is an operator with a visor and an archive, whose grapher the test plays.
type rig struct {
	t     *testing.T
	world *sim.World
	Site
	catalog *sim.Catalog
	visors  []env.Addr
	disk    *sim.Disk
	direct  archive.Directory // without faults

	log      manifest.Log
	drafts   uint64
	curation settings.Grapher // for a grapher that really runs
	commits  int              // that the catalog will still take
}

func play(t *testing.T, seed uint64, test func(*rig)) {
	t.Helper()
	w := sim.New(seed, nil)
	defer w.Close()
	r, done := &rig{t: t, world: w, disk: sim.NewDisk(seed), commits: math.MaxInt, curation: settings.DefaultGrapher()}, false
	r.direct = archive.Directory{FS: r.disk.FS()}
	w.NewHost("operator").Start("operator", func(p *sim.Process) {
		r.Site = Site{Env: p, Archive: archive.Directory{FS: r.disk.FaultyFS()}, GraphersStopped: true}
		r.loseCatalog()
		r.log = manifest.Log{Name: "1", Cluster: r.inventory().Cluster}
		test(r)
		done = true
	})
	if err := w.Run(24*time.Hour, func() bool { return done }); err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
}

// loseCatalog turns to a visor with a new one.
func (r *rig) loseCatalog() {
	host, catalog := fmt.Sprint("visor", r.Env.Random()), r.world.NewCatalog()
	r.world.NewHost(host).Start(host, func(p *sim.Process) {
		must(visor.Start(p, settings.DefaultVisor(), dying{p.Connect(catalog), &r.commits}))
	})
	r.catalog, r.visors = catalog, []env.Addr{env.Addr(host + "/" + wire.VisorEndpoint)}
	r.Session = session.New(r.Env, session.Options{Visors: r.visors, RetryFor: time.Minute})
}

func (r *rig) inventory() *wire.Inventory { return must(r.Session.Inventory()) }

func scope(story string) *wire.Scope { return &wire.Scope{Chronicle: "c", Story: &story} }

func (r *rig) life(story string) manifest.Life {
	stories := r.inventory().Stories
	return manifest.LifeOf(stories[slices.IndexFunc(stories, func(s *wire.Inventory_Story) bool { return s.Name == story })])
}

func (r *rig) create(story string) manifest.Life {
	ok(r.Session.Create(scope(story), nil))
	return r.life(story)
}

func (r *rig) draft() archive.FileName {
	r.drafts++
	return archive.FileName{Group: 1, Process: 2_000_000_000_000_000_000, Sequence: r.drafts}
}

func (r *rig) keepInventory() { ok(archive.WriteInventory(r.direct, r.inventory(), r.draft())) }

func (r *rig) record(record manifest.Record) manifest.File {
	r.log = must(r.log.Append(r.direct.FS, record, 1))
	return manifest.File{
		Path: record.File, Span: event.Span{Start: record.First, End: record.Last + 1}, Events: record.Events, Bytes: record.Bytes,
		Position: manifest.Position{Log: r.log.Name, Seq: r.log.Records},
	}
}

const writer = 5_000_000_000 // the client id of the test's events

func (r *rig) write(life manifest.Life, times ...uint64) manifest.Record {
	var events event.Records
	for _, t := range times {
		events = events.Append(event.Key{Time: t, Client: writer}, fmt.Appendf(nil, "%100d", t))
	}
	ok(r.direct.MakeDirs(life.Dir()))
	return must(table.NewFile{Life: life, Name: r.draft(), Width: window}.Write(r.direct, events))
}

func (r *rig) publish(life manifest.Life, times ...uint64) manifest.File {
	return r.record(r.write(life, times...))
}

func (r *rig) merge(life manifest.Life, inputs ...manifest.File) manifest.File {
	return r.record(must(scan.Merge(r.direct, table.NewFile{Life: life, Name: r.draft(), Width: window}, inputs, 1<<20)))
}

func (r *rig) recordDestroy(life manifest.Life) {
	r.record(manifest.Record{Op: manifest.OpDelete, Chronicle: &life.Chronicle, Story: &life.Story, UpToIncarnation: life.Incarnation})
}

// hold returns the WAL of a keeper that has acknowledged an event of each story, at
// the given time, and died.
func (r *rig) hold(at uint64, stories ...string) *sim.Disk {
	host, s := r.world.NewHost(fmt.Sprint("keeper", r.Env.Random())), settings.DefaultKeeper()
	disk := host.NewDisk()
	s.SegmentBytes = 64 << 10
	p := host.Start(host.Name(), func(p *sim.Process) { must(keeper.Start(p, s, p.Mount(disk), "keeper", r.visors)) })
	for _, story := range stories {
		w := must(r.Session.Acquire("c", story))
		ok(w.Wait(must(w.Append(at, []byte("held"), false))))
		ok(w.Release())
	}
	p.Crash()
	copied := sim.NewDisk(1)
	for name, data := range filesIn(disk.FS(), ".") {
		put(copied.FS(), name, data)
	}
	return copied
}

func put(disk env.FS, name, data string) {
	if err := disk.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		ok(err)
	}
	f := must(disk.Create(name))
	must(f.WriteAt([]byte(data), 0))
	ok(errors.Join(f.Sync(), f.Close(), disk.SyncDir(path.Dir(name))))
}

func (r *rig) read(name string) string { return filesIn(r.direct.FS, name)[name] }

func filesIn(disk env.FS, name string) map[string]string {
	files := map[string]string{}
	names, err := disk.List(name)
	if errors.Is(err, env.ErrNotDir) {
		ok(archive.Stream(archive.Directory{FS: disk}, name, func(r *io.SectionReader) error {
			files[name] = string(must(io.ReadAll(r)))
			return nil
		}))
	}
	for _, each := range names {
		maps.Copy(files, filesIn(disk, path.Join(name, each)))
	}
	return files
}

func (r *rig) remove(names ...string) {
	for _, name := range names {
		for file := range filesIn(r.direct.FS, name) {
			ok(r.direct.Remove(path.Dir(file), path.Base(file)))
		}
	}
}

// flip damages the payload of the event at a time.
func (r *rig) flip(file string, t uint64) {
	ok(r.disk.FlipBit(file, 8*int64(strings.Index(r.read(file), fmt.Sprintf("%100d", t)))))
}

// replays returns each story with the times of its events, as a player would find
// them after a power cut.
func (r *rig) replays() string {
	inventory, disk := r.inventory(), archive.Directory{FS: r.disk.Durable()}
	x := archive.LoadIndex(disk, inventory.Cluster, inventory.Epoch.GetNumber())
	must(archive.CatchUp(disk, x))
	if epoch := inventory.Epoch; epoch.GetFounding() || x.Records() != epoch.GetBaseRecords() {
		return fmt.Sprintf("the epoch is {%v}, and the manifest has %d records", epoch, x.Records())
	}
	return strings.Join(storiesIn(disk, x, inventory), " ")
}

func storiesIn(disk archive.Archive, x *manifest.Index, inventory *wire.Inventory) (stories []string) {
	for _, s := range inventory.Stories {
		var times []uint64
		for _, f := range x.Files(manifest.LifeOf(s), event.Always) {
			reader := table.NewReader(disk, f, event.Span{Start: s.Floor, End: event.Always.End}, 1<<20)
			for events := must(reader.Next()); len(events) > 0; events = must(reader.Next()) {
				for e := range events.All() {
					times = append(times, e.Time())
				}
			}
		}
		slices.Sort(times)
		stories = append(stories, fmt.Sprint(s.Name, slices.Compact(times)))
	}
	return stories
}

func (r *rig) wantReplays(want string) {
	if r.t.Helper(); r.replays() != want {
		r.t.Errorf("got  %s\nwant %s", r.replays(), want)
	}
}

func (r *rig) wantError(_ *Report, err error) func(phrase string) {
	return func(phrase string) {
		if r.t.Helper(); err == nil || !strings.Contains(err.Error(), phrase) {
			r.t.Errorf("got the error %v, want %q", err, phrase)
		}
	}
}

// wantFindings takes a path and a fault for each.
func (r *rig) wantFindings(want ...string) []Finding {
	found := must(Verify(r.Env, r.direct, time.Second, nil)).Findings
	var got []string
	for _, f := range found {
		got = append(got, f.Path+" "+string(f.Fault))
	}
	if r.t.Helper(); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		r.t.Errorf("got\n%v\nwant %q", LossError(found), want)
	}
	return found
}
