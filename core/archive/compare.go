package archive

import (
	"slices"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/event"
)

// compareBytes is what each side of a comparison buffers.
const compareBytes = 4 << 20

// CountLacking counts the events of some files, from a time on, that the other files lack.
func CountLacking(a Archive, files, others []manifest.File, from uint64) (lacking int64, err error) {
	if len(files) == 0 {
		return 0, nil
	}
	span := spanOf(files)
	span.Start = max(span.Start, from)
	wanted, present := mergerOf(a, files, span), mergerOf(a, others, span)
	other, _, err := present.Next()
	for err == nil {
		var next event.Record
		if next, _, err = wanted.Next(); next == nil {
			break
		}
		for other != nil && event.Compare(other, next) < 0 {
			other, _, err = present.Next()
		}
		if other == nil || event.Compare(other, next) != 0 {
			lacking++
		}
	}
	return lacking, err
}

// spanOf returns the least span that holds all the files, of which there must be some.
func spanOf(files []manifest.File) event.Span {
	span := files[0].Span
	for _, f := range files {
		span = event.Span{Start: min(span.Start, f.Span.Start), End: max(span.End, f.Span.End)}
	}
	return span
}

func mergerOf(a Archive, files []manifest.File, span event.Span) *event.Merger {
	files = slices.DeleteFunc(slices.Clone(files), func(f manifest.File) bool { return !f.Span.Overlaps(span) })
	return merge(a, files, span, compareBytes)
}
