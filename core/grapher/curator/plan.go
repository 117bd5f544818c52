package curator

import (
	"github.com/tidemark-log/tidemark/core/archive/manifest"
)

// policy decides which of a story's files to merge. It does no I/O.
//
// Only neighbours in time are merged, so that a file stays a stretch of its story
// which a replay can pass over and an expiry can take whole. And no file is more
// than a quarter of a merge, so an event is rewritten a few times in its life, and
// not each time that the story grows.
type policy struct {
	bytes    int64  // of a merge's inputs together, at most
	length   uint64 // the same for the time that they span
	fanIn    int    // so many files are worth a merge
	thorough bool   // any two are
}

// maxInputs bounds a merge's record, and the files that it reads at once.
const maxInputs = 512

// Files are small if they average at most this share of a merge. The files of a busy story are
// larger from the start, and to merge them would write all its events once more for next to nothing.
const smallShare = 16

// runs returns the files to merge, from a list in order of time. A run has only usable ones.
func (p policy) runs(files []manifest.File, usable func(manifest.File) bool) (runs [][]manifest.File) {
	for len(files) > 0 {
		n := p.run(files, usable)
		if n > 0 {
			runs = append(runs, files[:n])
		}
		files = files[max(n, 1):]
	}
	return runs
}

// run returns the length of the longest run that the files begin with, or 0.
func (p policy) run(files []manifest.File, usable func(manifest.File) bool) (longest int) {
	var bytes, largest int64
	var end uint64
	overlaps := false // each so far has times in common with one before it
	for i, f := range files {
		if !usable(f) {
			break
		}
		if bytes+f.Bytes > p.bytes || max(end, f.Span.End)-files[0].Span.Start > p.length || i == maxInputs {
			if i > 1 && largest <= bytes/2 && bytes/int64(i) <= p.bytes/smallShare {
				return i // it is as large as it will get
			}
			break
		}
		overlaps = i > 0 && f.Span.Start < end && (overlaps || i == 1)
		bytes, largest, end = bytes+f.Bytes, max(largest, f.Bytes), max(end, f.Span.End)
		switch {
		case i == 0:
		case p.thorough, i+1 >= p.fanIn && largest <= bytes/int64(min(p.fanIn, 4)):
			longest = i + 1
		case overlaps && (bytes <= p.bytes/smallShare || largest <= bytes/4*3):
			longest = i + 1 // files that overlap may have the same events, and these are cheap to rid of them
		}
	}
	return longest
}
