package manifest

import (
	"fmt"
	"slices"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/ordered"
)

// File is a published file.
type File struct {
	Path   string
	Span   event.Span
	Events int64
	Bytes  int64

	incarnation uint64
	log         string
	seq         uint64
}

// Index is what has been read of the manifest. It does no I/O.
type Index struct {
	logs  map[string]*logState
	files map[string]map[string][]File // by chronicle and story
}

type logState struct {
	cursor  Cursor
	highest uint64
	ahead   map[uint64]bool // records taken in beyond the cursor
	err     error
}

// NewIndex returns an empty index.
func NewIndex() *Index {
	return &Index{logs: map[string]*logState{}, files: map[string]map[string][]File{}}
}

// Cursor returns where the next reading of a log begins.
func (x *Index) Cursor(log string) Cursor {
	if state := x.logs[log]; state != nil {
		return state.cursor
	}
	return Cursor{}
}

// Add takes in a reading that began at the log's cursor.
func (x *Index) Add(news News) {
	state := x.logs[news.Log]
	if state == nil {
		state = &logState{ahead: map[uint64]bool{}}
		x.logs[news.Log] = state
	}
	for _, r := range news.Records {
		if r.Seq > state.cursor.Records && !state.ahead[r.Seq] {
			x.apply(news.Log, r)
		}
		if r.Seq > news.Cursor.Records {
			state.ahead[r.Seq] = true
		} else {
			delete(state.ahead, r.Seq)
		}
		state.highest = max(state.highest, r.Seq)
	}
	state.cursor, state.err = news.Cursor, news.Err
}

func (x *Index) apply(log string, r Record) {
	if r.Op == OpOpen {
		return
	}
	stories := x.files[*r.Chronicle]
	if stories == nil {
		stories = map[string][]File{}
		x.files[*r.Chronicle] = stories
	}
	// The catalog says which incarnations live. A delete only saves memory.
	forget := func(story string) {
		stories[story] = slices.DeleteFunc(stories[story], func(f File) bool { return f.incarnation <= r.UpToIncarnation })
		if len(stories[story]) == 0 {
			delete(stories, story)
		}
	}
	switch {
	case r.Op == OpPublish:
		span := event.Span{Start: r.First, End: r.Last + 1}
		stories[*r.Story] = append(stories[*r.Story], File{r.File, span, r.Events, r.Bytes, r.Incarnation, log, r.Seq})
	case r.WholeChronicle:
		for story := range stories {
			forget(story)
		}
	default:
		forget(*r.Story)
	}
}

// Seen returns positions that cover every record taken in so far.
func (x *Index) Seen() Positions {
	seen := make(Positions, len(x.logs))
	for log, state := range x.logs {
		seen[log] = state.highest
	}
	return seen
}

// Whole returns the positions up to which every record has been taken in.
func (x *Index) Whole() Positions {
	whole := make(Positions, len(x.logs))
	for log, state := range x.logs {
		whole[log] = state.cursor.Records
	}
	return whole
}

// Behind returns the logs that have not been read, without a gap, up to p.
func (x *Index) Behind(p Positions) []string {
	return slices.DeleteFunc(ordered.Keys(p), func(log string) bool { return x.Cursor(log).Records >= p[log] })
}

// Shortfall says why a log has been read no further.
func (x *Index) Shortfall(log string) error {
	if state := x.logs[log]; state != nil && state.err != nil {
		return state.err
	}
	return fmt.Errorf("%s ends after %d records", Path(log), x.Cursor(log).Records)
}

// Files returns the files of one incarnation that overlap the span and were
// published no later than limit.
func (x *Index) Files(chronicle, story string, incarnation uint64, span event.Span, limit Positions) []File {
	var files []File
	for _, f := range x.files[chronicle][story] {
		if f.incarnation == incarnation && f.Span.Overlaps(span) && f.seq <= limit[f.log] {
			files = append(files, f)
		}
	}
	return files
}
