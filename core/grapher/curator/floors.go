package curator

import (
	"math"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/wire"
)

// ward is the stories that one retention governs together: a story that has its
// own, or all of a chronicle's that have not.
type ward struct {
	retention *wire.Retention
	stories   []*wire.Inventory_Story
}

// wardsOf leaves out the stories whose files are ChronoLog's to expire.
func wardsOf(inventory *wire.Inventory) (wards []*ward) {
	shared := map[string]*ward{}
	for _, c := range inventory.Chronicles {
		if c.Retention.Limits() {
			shared[c.Name] = &ward{retention: c.Retention}
			wards = append(wards, shared[c.Name])
		}
	}
	for _, s := range inventory.Stories {
		switch w := shared[s.Chronicle]; {
		case inventory.Epoch.Spares(s.Incarnation):
		case s.Retention.Limits():
			wards = append(wards, &ward{s.Retention, []*wire.Inventory_Story{s}})
		case s.Retention == nil && w != nil:
			w.stories = append(w.stories, s)
		}
	}
	return wards
}

// narrow keeps merged files to an eighth of what is retained, since a file goes
// only when all of it has expired.
func (w *ward) narrow(p policy) policy {
	if w == nil {
		return p
	}
	if age := w.retention.AgeNs; age > 0 {
		p.length = uint64(age) / 8
	}
	if bytes := w.retention.Bytes; bytes > 0 {
		p.bytes = min(p.bytes, max(int64(bytes/8/uint64(len(w.stories))), 1))
	}
	return p
}

// due returns the stories whose floors should rise, each with its new one. Unless
// exact, a floor by age is left to lag a little. One by size rises only to free a
// file. That spares the catalog a write for each of a chronicle's stories in each round.
func (w *ward) due(x *manifest.Index, now int64, exact bool) (raised []*wire.Inventory_Story) {
	var byAge, lag uint64
	if age := w.retention.AgeNs; age > 0 {
		byAge, lag = uint64(max(now-age, 0)), uint64(min(time.Duration(age)/16, time.Hour))
	}
	bySizes := make([]uint64, len(w.stories))
	if bytes := w.retention.Bytes; bytes > 0 {
		files := make([][]manifest.File, len(w.stories))
		for i, s := range w.stories {
			files[i] = x.Files(manifest.LifeOf(s), event.Span{Start: s.Floor, End: math.MaxUint64})
		}
		bySizes = floorsBySize(files, bytes, uint64(max(now, 0)))
	}
	for i, s := range w.stories {
		bySize := bySizes[i]
		if bySize > s.Floor || byAge > s.Floor && (exact || byAge-s.Floor >= lag) {
			raised = append(raised, &wire.Inventory_Story{
				Chronicle: s.Chronicle, Name: s.Name, Incarnation: s.Incarnation, Floor: max(byAge, bySize), Retention: w.retention,
			})
		}
	}
	return raised
}

// frees reports whether a story has a file that ends within a span.
func frees(x *manifest.Index, s *wire.Inventory_Story, span event.Span) bool {
	return slices.ContainsFunc(x.Files(manifest.LifeOf(s), span), func(f manifest.File) bool { return f.Span.End <= span.End })
}
