package archive

import (
	"iter"
	"math"
	"slices"

	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/event"
)

// InputError is the failure to read one of the files that are being merged.
type InputError struct {
	Path string
	Err  error
}

func (e *InputError) Error() string { return e.Err.Error() }
func (e *InputError) Unwrap() error { return e.Err }

// Merge is Write for the events of other files, each once, and returns a record
// that replaces those. It holds about budget bytes and one file descriptor.
func (n NewFile) Merge(a Archive, inputs []manifest.File, budget int) (manifest.Record, error) {
	merged, refs := manifest.File{Span: spanOf(inputs)}, make([]manifest.Ref, len(inputs))
	var bytes int64
	for i, f := range inputs {
		refs[i], bytes = f.Ref(), bytes+f.Bytes
	}
	var failure error
	events := eventsOf(a, inputs, budget/4, &failure)
	if bytes <= int64(budget)/2 { // which spares small files two of their three readings
		var all event.Records
		for stretch := range events {
			all = append(all, stretch...)
		}
		events = slices.Values([]event.Records{all})
	}
	if failure != nil {
		return manifest.Record{}, failure
	}
	record, err := n.write(a, merged, events, &failure)
	record.Replaces = refs
	return record, err
}

func eventsOf(a Archive, files []manifest.File, budget int, failure *error) iter.Seq[event.Records] {
	return func(yield func(event.Records) bool) {
		for merger := merge(a, files, event.Always, budget); *failure == nil; {
			var s event.Stretch
			if s, *failure = merger.NextStretch(math.MaxInt, math.MaxInt); s.Count == 0 || !yield(s.Records) {
				return
			}
		}
	}
}

// merge reads the files' events in a span, with about budget bytes and one file descriptor.
func merge(a Archive, files []manifest.File, span event.Span, budget int) *event.Merger {
	spans := make([]event.Span, len(files))
	for i, f := range files {
		spans[i] = f.Span
	}
	bufferBytes := event.BufferShare(spans, budget)
	sources := make([]event.Source, len(files))
	for i, f := range files {
		sources[i] = event.Source{Span: f.Span, Run: input{NewReader(a, f, span, bufferBytes)}}
	}
	return event.NewMerger(sources)
}

type input struct{ *Reader }

func (i input) Next() (event.Block, error) {
	defer i.Park()
	records, err := i.Reader.Next()
	if err != nil {
		return event.Block{}, &InputError{i.file.Path, err}
	}
	return event.Block{Records: records}, nil
}
