package scenarios

import (
	"path"
	"slices"
	"strings"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// These read the catalog, and what of the archive would survive a power cut,
// directly and without leaving a mark on the run.

func stored[T any](catalog env.Catalog, key string) *T {
	item, err := catalog.Get(key)
	if err != nil || item.Revision == 0 {
		return nil
	}
	value, _ := wire.Unmarshal[T](item.Value)
	return value
}

// incarnation returns the story's living incarnation, or 0.
func (cl *cluster) incarnation(n StoryName) uint64 {
	return stored[wire.StoryEntry](cl.catalog.Direct(), storyKey(n)).GetIncarnation()
}

// archived is the durable archive as far as it has been read.
type archived struct {
	index  *manifest.Index
	read   map[string]bool // files, which never change
	events map[lifeKey]map[string]bool
}

func newArchived() *archived {
	return &archived{nil, map[string]bool{}, map[lifeKey]map[string]bool{}}
}

func (cl *cluster) root() *wire.CatalogRoot {
	return stored[wire.CatalogRoot](cl.catalog.Direct(), "root")
}

func (cl *cluster) newIndex() *manifest.Index {
	root := cl.root()
	return manifest.NewIndex(root.GetCluster(), root.GetEpoch().GetNumber())
}

// view returns the archive as it is, or as a power cut would leave it.
func (cl *cluster) view(of func(*sim.Disk) env.FS) archive.Archive {
	if s := cl.shelves; s != nil {
		return observed{recalled{archive.Directory{FS: s.logs.FS()}, cl.recall}, s}
	}
	return recalled{archive.Directory{FS: of(cl.archive())}, cl.recall}
}

// objects returns the paths of all that takes space in the archive, sorted.
func (cl *cluster) objects() []string {
	if cl.shelves != nil {
		return cl.shelves.objects()
	}
	paths := filesUnder(cl.archive().FS(), ".")
	slices.Sort(paths)
	return paths
}

// durableIndex returns the manifest as a power cut would leave it.
func (cl *cluster) durableIndex() *manifest.Index {
	o := cl.archived
	if o.index == nil || o.index.Epoch != cl.root().GetEpoch().GetNumber() {
		o.index = cl.newIndex()
	}
	_, _ = archive.CatchUp(cl.view((*sim.Disk).Durable), o.index) // what cannot be read is not durable
	return o.index
}

func (l lifeKey) inManifest() manifest.Life {
	return manifest.Life{Chronicle: l.story.Chronicle, Story: l.story.Story, Incarnation: l.incarnation}
}

// durable returns the events of a life that are durable in recorded files.
func (cl *cluster) durable(life lifeKey) map[string]bool {
	o, disk := cl.archived, cl.view((*sim.Disk).Durable)
	if o.events[life] == nil {
		o.events[life] = map[string]bool{}
	}
	for _, f := range cl.durableIndex().Files(life.inManifest(), event.Always) {
		if o.read[f.Path] {
			continue
		}
		events, whole := cl.recall.eventsOf(disk, f)
		for _, e := range events {
			o.events[life][e] = true
		}
		o.read[f.Path] = whole
	}
	return o.events[life]
}

// checkArchived makes sure that the archive alone has every event of the living
// stories that was acknowledged before the given tick, and has not expired.
func (cl *cluster) checkArchived(check Check, names []StoryName, before int64) error {
	cl.archived = newArchived() // a file may have gone since it was read
	cl.markUnwitnessed()
	// A flush does without a keeper in trouble, if nothing can know that it has the last copy.
	otherCopyAway := cl.history.thin || check == CheckFlush && cl.troubled(cl.world.Now()-rpc.CallTimeout, cl.world.Now(), "keeper")
	for _, n := range names {
		life := lifeKey{n, cl.living(n)}
		events, floor := cl.durable(life), cl.floor(n)
		for _, o := range cl.history.Operations {
			if o.Astray || o.Unwitnessed && otherCopyAway {
				continue
			}
			if o.Op == Append && o.Err == nil && o.Return < before && (lifeKey{o.Story, o.Incarnation}) == life && o.Event.Time() >= floor && !events[string(o.Event)] {
				return violation(check, "no durable, recorded file has the event of %v", o)
			}
		}
	}
	return nil
}

// checkNoDeadFiles makes sure that no file of a destroyed story is left, nor a temporary.
func (cl *cluster) checkNoDeadFiles() error {
	living := map[string]uint64{}
	for _, n := range Stories {
		living[name.Dir(n.Chronicle, n.Story)] = cl.incarnation(n)
	}
	for _, file := range cl.objects() {
		if strings.HasSuffix(file, ".tmp") {
			return violation(CheckLive, "%s was never cleared away", file)
		}
		incarnation, ofStory := living[path.Dir(file)]
		if parsed, _ := archive.ParseFileName(path.Base(file)); ofStory && parsed.Incarnation != incarnation {
			return violation(CheckLive, "%s has outlived its story", file)
		}
	}
	return nil
}
