package inplace

import (
	"bytes"
	"fmt"
	"io"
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
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/hdf5"
	"github.com/tidemark-log/tidemark/sim"
)

const (
	second       = uint64(time.Second)
	window       = 30 * time.Second
	scanInterval = 5 * time.Second
)

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	ok(err)
	return value
}

// site is a disk, which a test writes directly, and a reader on another host.
type site struct {
	*sim.World
	t        *testing.T
	disk     *sim.Disk
	fs       env.FS
	nfs      *sim.NFSOptions
	options  Options
	listing  []string // if set, all that a listing shows; it then clears no cache
	warnings []string
	hosts    int
	open     int // files that the readers have
	mostOpen int
}

func newSite(t *testing.T, seed uint64) *site {
	s := &site{World: sim.New(seed, nil), t: t, nfs: &sim.NFSOptions{}}
	t.Cleanup(s.Close)
	s.disk = s.NewHost("server").NewDisk()
	s.fs = s.disk.FS()
	s.options = Options{Window: window, ScanInterval: scanInterval, Warn: func(err error) { s.warnings = append(s.warnings, err.Error()) }}
	return s
}

// start runs a reader on a host of its own.
func (s *site) start(read func(*Archive)) {
	s.hosts++
	s.NewHost(fmt.Sprint("host", s.hosts)).Start(fmt.Sprint("reader", s.hosts), func(p *sim.Process) {
		read(must(Open(p, readOnly{mount: p.MountNFS(s.disk, *s.nfs), site: s}, s.options)))
	})
}

func (s *site) read(read func(*Archive)) {
	s.t.Helper()
	done := false
	s.start(func(a *Archive) { read(a); done = true })
	ok(s.Run(time.Hour, func() bool { return done }))
}

func (s *site) replay(q query.Query) (got []string) {
	s.read(func(a *Archive) { drain(a.Replay(q), &got, 0, a.env) })
	return got
}

// follow returns a list that grows as the world runs.
func (s *site) follow(q query.Query) *[]string {
	got := new([]string)
	s.start(func(a *Archive) { drain(a.Follow(q), got, 0, a.env) })
	return got
}

func drain(events event.Run, into *[]string, pause time.Duration, e env.Env) {
	for block := must(events.Next()); len(block.Records) > 0; block = must(events.Next()) {
		for len(block.Records) > 0 {
			r, story := block.Pop()
			*into = append(*into, label(r.Time(), story))
		}
		e.Sleep(pause)
	}
}

// label sorts as its event does.
func label(at uint64, story uint32) string { return fmt.Sprintf("%020d/%d", at, story) }

func labels(times ...uint64) (all []string) {
	for _, at := range times {
		all = append(all, label(at, 0))
	}
	return all
}

func queryOf(chronicle string, stories ...string) query.Query {
	return query.Query{Chronicle: chronicle, Stories: stories, Span: event.Always}
}

func (s *site) same(what string, got, want []string) {
	s.t.Helper()
	if !slices.Equal(got, want) {
		s.t.Fatalf("%s: got %d events, want %d\n%.900q\n%.900q\nwarnings: %q", what, len(got), len(want), strings.Join(got, " "), strings.Join(want, " "), s.warnings)
	}
}

// warned checks that there has been a warning for each phrase and no other, and forgets them.
func (s *site) warned(phrases ...string) {
	s.t.Helper()
	if !slices.EqualFunc(s.warnings, phrases, strings.Contains) {
		s.t.Fatalf("the warnings are %q, want %q", s.warnings, phrases)
	}
	s.warnings = nil
}

// readOnly panics on any call that could write, and counts the open files.
type readOnly struct {
	env.FS // nil
	mount  env.FS
	site   *site
}

func (r readOnly) List(dir string) ([]string, error) {
	if r.site.listing != nil {
		return r.site.listing, nil
	}
	return r.mount.List(dir)
}

func (r readOnly) Revalidate(dir string) error { return r.mount.Revalidate(dir) }

func (r readOnly) Open(name string) (env.File, error) {
	f, err := r.mount.Open(name)
	if err != nil {
		return nil, err
	}
	r.site.open++
	r.site.mostOpen = max(r.site.mostOpen, r.site.open)
	return countedFile{f, r.site}, nil
}

type countedFile struct {
	env.File
	site *site
}

func (f countedFile) Close() error {
	f.site.open--
	return f.File.Close()
}

// put makes a file, or writes over the start of one.
func (s *site) put(name string, content []byte) {
	f, err := s.fs.Edit(name)
	if err != nil {
		f = must(s.fs.Create(name))
	}
	must(f.WriteAt(content, 0))
	ok(f.Close())
}

func flatContent(story Story, times ...uint64) []byte {
	var content bytes.Buffer
	must(hdf5.Write(&content, func(yield func(hdf5.Row) bool) {
		for _, at := range times {
			if !yield(hdf5.Row{StoryID: hdf5.StoryID(story.Chronicle, story.Name), Time: at, Payload: []byte("x")}) {
				return
			}
		}
	}))
	return content.Bytes()
}

func flatName(story Story, at uint64, write uint32) string {
	return slot{event.Window(at, uint64(window)).Start / second, write}.name(stemOf(story))
}

func (s *site) putFlat(story Story, write uint32, times ...uint64) {
	s.put(flatName(story, times[0], write), flatContent(story, times...))
}

// grapher writes an archive of ours.
type grapher struct {
	store        archive.Directory
	log          manifest.Log
	sequence     uint64
	payloadBytes int
}

const cluster = 77

func (s *site) grapher(log string) *grapher {
	s.hosts++
	return &grapher{store: archive.Directory{FS: s.fs}, log: manifest.Log{Name: log, Cluster: cluster}, sequence: uint64(s.hosts) << 32}
}

func (g *grapher) name() archive.FileName {
	g.sequence++
	return archive.FileName{Group: 1, Process: 1, Sequence: g.sequence}
}

func (g *grapher) record(r manifest.Record) manifest.File {
	g.log = must(g.store.Append(g.log, r, 1))
	return manifest.File{
		Path: r.File, Span: event.Span{Start: r.First, End: r.Last + 1}, Events: r.Events, Bytes: r.Bytes,
		Position: manifest.Position{Log: g.log.Name, Seq: g.log.Records},
	}
}

func (g *grapher) publish(life manifest.Life, times ...uint64) manifest.File {
	var events event.Records
	for _, at := range times {
		events = events.Append(event.Key{Time: at}, make([]byte, g.payloadBytes))
	}
	ok(g.store.MakeDirs(life.Dir()))
	return g.record(must(table.NewFile{Life: life, Name: g.name(), Width: uint64(window)}.Write(g.store, events)))
}

func (g *grapher) merge(life manifest.Life, inputs []manifest.File) manifest.File {
	return g.record(must(scan.Merge(g.store, table.NewFile{Life: life, Name: g.name(), Width: uint64(window)}, inputs, 8<<20)))
}

func (g *grapher) checkpoint(epoch uint64) {
	x := manifest.NewIndex(cluster, epoch)
	must(archive.CatchUp(g.store, x))
	ok(g.store.Put(manifest.Checkpoint{Epoch: epoch, Records: x.Records()}.Path(), g.name(), func(w io.Writer) error { return x.WriteCheckpoint(w, nil, manifest.PageFiles) }))
}
