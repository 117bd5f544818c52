package scenarios

import (
	"bytes"
	"io"
	"maps"
	"path"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/sim"
)

// guarded is a grapher's archive, and judges each removal and record before it happens.
type guarded struct {
	archive.Archive
	cluster *cluster
}

// guardedDirectory is a guarded archive that is known for a directory.
type guardedDirectory struct {
	guarded
	archive.InDirectory
}

func (cl *cluster) guard(a archive.Archive) archive.Archive {
	if d, ok := a.(archive.InDirectory); ok {
		return guardedDirectory{guarded{a, cl}, d}
	}
	return guarded{a, cl}
}

func (g guarded) Remove(dir string, names ...string) error {
	g.cluster.world.Fail(g.cluster.checkRemoval(dir, names))
	return g.Archive.Remove(dir, names...)
}

// Put notes what is written to stores, for each piece to be held to.
func (g guarded) Put(path string, draft archive.FileName, write func(io.Writer) error) error {
	return g.Archive.Put(path, draft, g.noting(path, write))
}

func (g guarded) KeepCheckpoint(c manifest.Checkpoint, covers manifest.Positions, draft archive.FileName, write func(io.Writer) error) error {
	return g.Archive.KeepCheckpoint(c, covers, draft, g.noting(c.Path(), write))
}

func (g guarded) noting(path string, write func(io.Writer) error) func(io.Writer) error {
	if g.cluster.shelves == nil {
		return write
	}
	return func(w io.Writer) error {
		var copied bytes.Buffer
		err := write(io.MultiWriter(&copied, w))
		if err == nil { // a try that fails must make no piece, and one of the try before may still arrive
			g.cluster.shelves.written[path] = copied.Bytes()
		}
		return err
	}
}

func (g guarded) Append(log manifest.Log, r manifest.Record, now int64) (manifest.Log, error) {
	if s := g.cluster.shelves; s != nil {
		s.world.Fail(s.checkConfirmed(r))
	}
	if r.Op == manifest.OpPublish {
		g.cluster.published[r.File] = publishedFile{r.Bytes, r.First}
	}
	log, err := g.Archive.Append(log, r, now)
	if err == nil {
		g.cluster.world.Fail(g.cluster.checkListed(log))
	}
	return log, err
}

// checkRemoval makes sure that, after a power cut now, the manifest would not lead a
// replay to any of the files.
func (cl *cluster) checkRemoval(dir string, names []string) error {
	for _, n := range Stories {
		life := lifeKey{n, cl.living(n)}.inManifest()
		if life.Dir() != dir || cl.archiveDamaged {
			continue
		}
		for _, f := range cl.durableIndex().Files(life, event.Span{Start: cl.floor(n), End: event.Always.End}) {
			if slices.Contains(names, path.Base(f.Path)) {
				return violation(CheckRemoved, "%s is removed, although no durable record replaces it", f.Path)
			}
		}
	}
	return nil
}

// checkCurated makes sure of what the curator leaves behind: no needless file, checkpoints
// that say what the logs say, and logs that ChronoLog would read rightly.
func (cl *cluster) checkCurated() error {
	disk, x := cl.view((*sim.Disk).FS), cl.newIndex()
	contents, _ := archive.CatchUp(disk, x)
	contents = contents.Of(x.Epoch)
	for _, c := range contents.Checkpoints {
		if err := cl.checkCheckpoint(disk, c, x); err != nil {
			return err
		}
	}
	for _, log := range contents.Logs {
		if err := cl.checkAsChronoLog(disk.ReadLog(x.Cluster, log, manifest.Cursor{}), x); err != nil {
			return err
		}
	}
	if err := cl.checkLogList(); err != nil {
		return err
	}
	if cl.shelves != nil {
		if err := cl.shelves.checkClasses(x, contents.Checkpoints); err != nil {
			return err
		}
	}
	if g := cl.Shape.Grapher; g.RemovalGrace+g.CompactInterval > restTime/8 {
		return nil
	}
	objects := cl.objects()
	for _, r := range x.TakeRetired() {
		if _, there := slices.BinarySearch(objects, r.Path()); there {
			return violation(CheckLive, "%s is retired, and was never removed", r.Path())
		}
	}
	for _, n := range Stories {
		floor, life := cl.floor(n), lifeKey{n, cl.incarnation(n)}.inManifest()
		for _, f := range x.Files(life, event.Span{End: floor}) {
			retires := func(c manifest.Checkpoint) bool { // It has an expiry that its log has lost unsynced.
				kept, err := archive.ReadCheckpoint(disk, c)
				return err == nil && f.Span.End <= kept.Floor(life)
			}
			_, there := slices.BinarySearch(objects, f.Path)
			if f.Span.End <= floor && (there || !slices.ContainsFunc(contents.Checkpoints, retires)) {
				return violation(CheckLive, "%s has expired, and was never retired", f.Path)
			}
		}
	}
	return nil
}

// checkCheckpoint compares an index that began from a checkpoint with one that has read
// all the logs. They may differ if the checkpoint has a record that was then lost unsynced.
func (cl *cluster) checkCheckpoint(disk archive.Archive, c manifest.Checkpoint, whole *manifest.Index) error {
	x, err := archive.ReadCheckpoint(disk, c)
	if err != nil {
		return violation(CheckManifest, "%s cannot be read: %v", c.Path(), err)
	}
	if _, err := archive.CatchUp(disk, x); err != nil || !maps.Equal(x.Seen(), whole.Seen()) {
		return nil
	}
	sameFile := func(a, b manifest.File) bool { return a.Ref() == b.Ref() && a.Span == b.Span }
	for _, key := range cl.history.everLived() {
		life := key.inManifest()
		if x.Ended(life) != whole.Ended(life) || x.Floor(life) != whole.Floor(life) ||
			!slices.EqualFunc(x.Files(life, event.Always), whole.Files(life, event.Always), sameFile) {
			return violation(CheckManifest, "%s and the logs differ on incarnation %d of %v", c.Path(), key.incarnation, key.story)
		}
	}
	return nil
}

// checkAsChronoLog reads a log by ChronoLog's rules, under which a delete covers what its
// own log published before, and nothing after. No delete may then cover a live file, and
// no file may follow the delete of its story.
func (cl *cluster) checkAsChronoLog(log manifest.News, x *manifest.Index) error {
	for i, d := range log.Records {
		if d.Op != manifest.OpDelete {
			continue
		}
		for j, r := range log.Records {
			if r.Op != manifest.OpPublish || *r.Chronicle != *d.Chronicle || d.Story != nil && *r.Story != *d.Story {
				continue
			}
			file, _ := archive.ParseFileName(path.Base(r.File))
			life := manifest.Life{Chronicle: *r.Chronicle, Story: *r.Story, Incarnation: r.Incarnation}
			covered := j < i && (file.Process != d.WriterStart || file.Incarnation <= d.UpToIncarnation)
			if covered && slices.ContainsFunc(x.Files(life, event.Always), func(f manifest.File) bool { return f.Path == r.File }) {
				return violation(CheckManifest, "to ChronoLog, record %d of log %s deletes the live file %s", d.Seq, log.Log, r.File)
			}
			if j > i && file.Incarnation <= d.UpToIncarnation {
				return violation(CheckManifest, "to ChronoLog, %s brings back the story that record %d of log %s deleted", r.File, d.Seq, log.Log)
			}
		}
	}
	return nil
}
