package archive

import (
	"iter"
	"math"
	"slices"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/manifest"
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
	merged, refs := manifest.File{Span: inputs[0].Span}, make([]manifest.Ref, len(inputs))
	var bytes int64
	for i, f := range inputs {
		merged.Span = event.Span{Start: min(merged.Span.Start, f.Span.Start), End: max(merged.Span.End, f.Span.End)}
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
	spans := make([]event.Span, len(files))
	for i, f := range files {
		spans[i] = f.Span
	}
	bufferBytes := event.BufferShare(spans, budget)
	return func(yield func(event.Records) bool) {
		sources := make([]event.Source, len(files))
		for i, f := range files {
			sources[i] = event.Source{Span: f.Span, Run: input{NewReader(a, f, event.Always, bufferBytes)}}
		}
		for merger := event.NewMerger(sources); *failure == nil; {
			var s event.Stretch
			if s, *failure = merger.NextStretch(math.MaxInt, math.MaxInt); s.Count == 0 || !yield(s.Records) {
				return
			}
		}
	}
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
