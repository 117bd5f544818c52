package curator

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/manifest"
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
		p.bytes = min(p.bytes, int64(bytes/8/uint64(len(w.stories))))
	}
	return p
}

// due returns the stories whose floors should rise, each with its new one. Unless
// exact, a floor by age is left to lag a little, and one by size until it frees a
// file. That spares the catalog a write for each of a chronicle's stories in each round.
func (w *ward) due(x *manifest.Index, now int64, exact bool) (raised []*wire.Inventory_Story) {
	var byAge, bySize, lag uint64
	if age := w.retention.AgeNs; age > 0 {
		byAge, lag = uint64(max(now-age, 0)), uint64(min(time.Duration(age)/16, time.Hour))
	}
	if bytes := w.retention.Bytes; bytes > 0 {
		// Files that are dated ahead do not count yet. They would pass for the newest, and push out today's.
		var files []manifest.File
		for _, s := range w.stories {
			files = append(files, x.Files(manifest.LifeOf(s), event.Span{Start: s.Floor, End: math.MaxUint64})...)
		}
		files = slices.DeleteFunc(files, func(f manifest.File) bool { return f.Span.Start > uint64(max(now, 0)) })
		bySize = floorBySize(files, bytes)
	}
	for _, s := range w.stories {
		if bySize > s.Floor && (exact || frees(x, s, event.Span{Start: s.Floor, End: bySize})) || byAge > s.Floor && (exact || byAge-s.Floor >= lag) {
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

// floorBySize returns the highest floor that leaves whole files of so many bytes
// above it, or 0 if that would free none.
func floorBySize(files []manifest.File, bytes uint64) uint64 {
	slices.SortFunc(files, func(a, b manifest.File) int { return cmp.Compare(b.Span.Start, a.Span.Start) })
	var kept uint64
	for i, f := range files {
		if kept += uint64(f.Bytes); kept < bytes {
			continue
		}
		if slices.ContainsFunc(files[i:], func(older manifest.File) bool { return older.Span.End <= f.Span.Start }) {
			return f.Span.Start
		}
		break
	}
	return 0
}
