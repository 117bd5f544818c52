package scan

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/table"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/rpc"
)

// Options say where files are, and what reading them may take.
type Options struct {
	Archive archive.Reader
	// BufferBytes is about what the files that overlap buffer between them.
	BufferBytes int
	// OpenFiles is how many descriptors are kept between reads.
	OpenFiles int
	// Room, unless it is nil, is asked before an event is read that is larger than its file's buffer, or than LargeBytes.
	Room       Room
	LargeBytes int
}

// Room is the memory for large events. It is called by offloaded work.
type Room interface {
	// Take returns an error for the Host to overcome if the event does not fit yet.
	Take(bytes int) error
	// Give returns what Take has given.
	Give(bytes int)
}

const (
	// MaxFileBuffer bounds the buffer for one file. A larger one outgrows the processor's cache.
	MaxFileBuffer = 256 << 10
	// leastLargeBytes keeps a merge of very many files from taking ordinary events for large.
	leastLargeBytes = 4 << 10
)

// pass is one merge of some files.
type pass struct {
	Options
	span        event.Span
	runs        []*run
	bufferBytes int // for each file
	open        int // how many runs have a descriptor
	finished    int // how many have ended
}

// merge returns the merger of the files' events in the pass's span, and of other sources.
func (p *pass) merge(files []*File, sources []event.Source) *event.Merger {
	spans := make([]event.Span, 0, len(files))
	for _, f := range files {
		span := f.Reach().Intersect(p.span)
		if span.Start >= span.End || f.gone {
			continue
		}
		r := &run{pass: p, Failure: Failure{File: f}}
		p.runs, sources = append(p.runs, r), append(sources, event.Source{Span: span, Run: r})
		if f.Foreign != nil && f.Foreign.Loose {
			span.End = span.Start + 1 // It could reach much further, and seldom does.
		}
		spans = append(spans, span)
	}
	p.bufferBytes = min(event.BufferShare(spans, p.BufferBytes), MaxFileBuffer)
	return event.NewMerger(sources)
}

func (p *pass) close() {
	for _, r := range p.runs {
		if r.reader != nil {
			r.reader.Close()
		}
	}
}

// Failure is the error of a file in a merge. Unless it is told otherwise, the merge then reads the file again.
type Failure struct {
	File *File
	Err  error
	// Flaw is true if the file can be read on, although it is not as it should be.
	Flaw bool
	// Yielded is true if some of the file's events have gone into the merge.
	Yielded bool
	// Tries counts the failures since the file was last read. The next two fields are the Host's own.
	Tries    int
	Deadline env.Instant
	Backoff  rpc.Backoff

	reader            *table.Reader // nil until the first read
	skipping, dropped bool
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// Skip has the merge pass over whatever cannot be read of the file, now and later.
func (f *Failure) Skip() {
	f.skipping, f.dropped = true, f.reader == nil
	f.File.gone = !f.Yielded && errors.Is(f.Err, fs.ErrNotExist)
	if !f.dropped {
		f.reader.Skip()
	}
}

// Drop has the merge do without the rest of the file.
func (f *Failure) Drop() { f.dropped = true }

// run is one file in a merge.
type run struct {
	*pass
	Failure

	delayed  event.Records // were read along with a flaw
	last     [event.RecordOverhead]byte
	disorder bool // has been reported
	due      bool // the merger has had the key of the next event, which is large
	large    int  // the size of the large event that the reader has
}

func (r *run) Next() (event.Block, error) {
	if r.large > 0 {
		r.Room.Give(r.large)
		r.large = 0
	}
	records, err := r.read()
	if large, ok := errors.AsType[*table.Large](err); ok {
		// The merger first gets only the key. Of many files that overlap, just the one whose event is due then holds it.
		if !r.due {
			r.due = true
			return event.Block{Records: event.Records{}.Append(large.Key, nil), Story: r.File.Story, KeyOnly: true}, nil
		}
		if err := r.Room.Take(large.Bytes); err != nil {
			return event.Block{}, err
		}
		r.large = large.Bytes
		r.reader.Admit(large.Bytes)
		records, err = r.read()
	}
	if err != nil {
		r.Err, r.Tries = err, r.Tries+1
		return event.Block{}, &r.Failure
	}
	if len(records) == 0 {
		r.finished++
	}
	r.Tries, r.Yielded, r.due = 0, true, false
	return event.Block{Records: records, Story: r.File.Story}, nil
}

func (r *run) read() (records event.Records, err error) {
	records, r.delayed, r.Flaw = r.delayed, nil, false
	if records != nil || r.dropped {
		return records, nil
	}
	if r.reader == nil {
		if err := r.begin(); err != nil || r.dropped {
			return nil, err
		}
	}
	if r.reader.IsOpen() {
		r.open--
	}
	records, err = r.reader.Next()
	if r.open >= r.OpenFiles {
		r.reader.Park()
	} else if r.reader.IsOpen() {
		r.open++
	}
	if err == nil && r.File.Adopted && !r.disorder && !r.inOrder(records) {
		r.delayed, r.disorder, r.Flaw = records, true, true
		return nil, fmt.Errorf("%s: %w", r.File.Path, table.Damaged("its events are out of order"))
	}
	return records, err
}

func (r *run) begin() error {
	flaw, err := r.File.Inspect(r.Archive)
	if err != nil {
		return err
	}
	span := r.File.Wanted.Intersect(r.span)
	r.reader = table.NewReader(r.Archive, r.File.File, span, r.bufferBytes)
	if r.Room != nil {
		r.reader.Limit(min(max(r.bufferBytes, leastLargeBytes), r.LargeBytes))
	}
	r.dropped, r.Flaw = !span.Overlaps(r.File.Span), flaw != nil
	return flaw
}

// inOrder is all that can be checked of a file without checksums. In one that is out of order, the search for a time may have missed events.
func (r *run) inOrder(records event.Records) bool {
	for record := range records.All() {
		key := record[:event.RecordOverhead]
		if event.Compare(r.last[:], key) > 0 {
			return false
		}
		copy(r.last[:], key)
	}
	return true
}
