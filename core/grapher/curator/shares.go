package curator

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
)

// claimant is one story's part of a size that several stories share.
type claimant struct {
	kept  []manifest.File // by their starts
	bytes uint64          // of the kept files
	gone  []manifest.File
}

// oldest returns the kept files that start first. No floor could tell them apart.
func (h *claimant) oldest() []manifest.File {
	n := 1
	for n < len(h.kept) && h.kept[n].Span.Start == h.kept[0].Span.Start {
		n++
	}
	return h.kept[:n]
}

// floor returns the floor that leaves the kept files whole, or 0 if that would free none of the others.
func (h *claimant) floor(now uint64) (floor uint64) {
	for _, f := range h.gone {
		floor = max(floor, min(f.Span.End, now))
	}
	if len(h.kept) > 0 {
		floor = h.kept[0].Span.Start
	}
	if !slices.ContainsFunc(h.gone, func(f manifest.File) bool { return f.Span.End <= floor }) {
		return 0
	}
	return floor
}

// largestFirst is a heap of holdings that have files. Of two equal ones, that with the older file comes first.
type largestFirst []*claimant

func (l largestFirst) Len() int      { return len(l) }
func (l largestFirst) Swap(i, j int) { l[i], l[j] = l[j], l[i] }
func (l *largestFirst) Push(h any)   { *l = append(*l, h.(*claimant)) }

func (l largestFirst) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(l[j].bytes, l[i].bytes), cmp.Compare(l[i].kept[0].Span.Start, l[j].kept[0].Span.Start)) < 0
}

func (l *largestFirst) Pop() any {
	last := (*l)[len(*l)-1]
	*l = (*l)[:len(*l)-1]
	return last
}

// floorsBySize returns a floor for each story's files, or 0 where none is due. It gives up the oldest file
// of the largest story, again and again, while whole files of so many bytes are left in all. So a story
// that has no more than an equal share of the bytes loses nothing, whatever the others are sent.
func floorsBySize(stories [][]manifest.File, bytes, now uint64) []uint64 {
	var total uint64
	var line largestFirst
	holdings := make([]claimant, len(stories))
	for i, files := range stories {
		// Files that are dated ahead do not count yet. They would pass for the newest, and push out today's.
		files = slices.DeleteFunc(files, func(f manifest.File) bool { return f.Span.Start > now })
		slices.SortFunc(files, func(a, b manifest.File) int { return cmp.Compare(a.Span.Start, b.Span.Start) })
		holdings[i] = claimant{kept: files, bytes: sizeOf(files), gone: files[:0]}
		total += holdings[i].bytes
		if len(files) > 0 {
			heap.Push(&line, &holdings[i])
		}
	}
	for len(line) > 0 {
		h := line[0]
		oldest := h.oldest()
		size := sizeOf(oldest)
		if total-size < bytes {
			break
		}
		total, h.bytes = total-size, h.bytes-size
		h.gone, h.kept = h.gone[:len(h.gone)+len(oldest)], h.kept[len(oldest):]
		if len(h.kept) == 0 {
			heap.Remove(&line, 0)
		} else {
			heap.Fix(&line, 0)
		}
	}
	floors := make([]uint64, len(stories))
	for i := range holdings {
		floors[i] = holdings[i].floor(now)
	}
	return floors
}

func sizeOf(files []manifest.File) (bytes uint64) {
	for _, f := range files {
		bytes += uint64(f.Bytes)
	}
	return bytes
}
