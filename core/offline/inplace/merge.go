package inplace

import (
	"cmp"
	"fmt"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/hdf5"
)

// mergeBytes is what the files of a merge buffer between them.
const mergeBytes = 16 << 20

// reading is what the files of a merge have in common. No more than one of them is
// open at a time.
type reading struct {
	store       archive.Archive
	span        event.Span
	whole       bool // a file of ChronoLog's is checked before any of it is used
	bufferBytes int

	flaws    []*failure // which did not stop their files from being read
	finished int        // files
}

func (g *reading) merge(files []*file) *event.Merger {
	var sources []event.Source
	var spans []event.Span
	for _, f := range files {
		span := intersect(f.reach(), g.span)
		if span.Start >= span.End {
			continue
		}
		sources = append(sources, event.Source{Span: span, Run: &run{reading: g, file: f}})
		if f.flat != nil && !f.inspected {
			span.End = span.Start + 1 // it could reach much further, and seldom does
		}
		spans = append(spans, span)
	}
	g.bufferBytes = event.BufferShare(spans, mergeBytes)
	return event.NewMerger(sources)
}

// run is one file in a merge.
type run struct {
	*reading
	file     *file
	reader   *archive.Reader
	last     [event.RecordOverhead]byte // the key of its latest event
	yielded  bool
	givenUp  bool
	disorder bool
}

// failure is the error of a run.
type failure struct {
	run *run
	err error
}

func (f *failure) Error() string { return f.err.Error() }
func (f *failure) Unwrap() error { return f.err }

func (r *run) Next() (event.Block, error) {
	records, err := r.read()
	if err != nil {
		r.store.Revalidate(r.file.Path) // NFS may be remembering that it was not there
		if records, err = r.read(); err != nil {
			return event.Block{}, &failure{r, err}
		}
	}
	if len(records) == 0 {
		r.finished++
	}
	r.yielded = true
	r.checkOrder(records)
	return event.Block{Records: records, Story: r.file.story}, nil
}

func (r *run) read() (event.Records, error) {
	if r.givenUp {
		return nil, nil
	}
	if r.reader == nil {
		flaw, err := r.file.inspect(r.store, r.whole)
		if flaw != nil {
			r.flaws = append(r.flaws, &failure{r, flaw})
		}
		span := intersect(r.file.wanted, r.span)
		if err != nil || !span.Overlaps(r.file.Span) {
			return nil, err
		}
		r.reader = archive.NewReader(r.store, r.file.File, span, r.bufferBytes)
	}
	defer r.reader.Park()
	return r.reader.Next()
}

// checkOrder is all that can be done for a file without checksums. A search in one
// that is out of order may have missed events.
func (r *run) checkOrder(records event.Records) {
	if !r.file.Adopted {
		return
	}
	for record := range records.All() {
		key := record[:event.RecordOverhead]
		if !r.disorder && event.Compare(r.last[:], key) > 0 {
			r.disorder = true
			r.flaws = append(r.flaws, &failure{r, fmt.Errorf("%s: %w: its events are out of order", r.file.Path, hdf5.ErrDamaged)})
		}
		copy(r.last[:], key)
	}
}

// skip passes over what the run has failed at.
func (r *run) skip() {
	if r.givenUp = r.reader == nil; !r.givenUp {
		r.reader.Skip()
	}
}

// item is an event, and the story that it is in.
type item struct {
	record event.Record
	story  uint32
}

func (i item) compare(o item) int {
	return cmp.Or(event.Compare(i.record, o.record), cmp.Compare(i.story, o.story))
}

// difference yields the events of one merge that another lacks.
type difference struct {
	of, less  *event.Merger
	head      item // of the first, not yet judged
	other     item // of the second
	exhausted bool // the second is
	common    int64
}

// next returns an event that is valid until the next call, or none at the end. After an
// error it may be called again.
func (d *difference) next() (_ item, err error) {
	for {
		if d.head.record == nil {
			if d.head.record, d.head.story, err = d.of.Next(); d.head.record == nil {
				return item{}, err
			}
		}
		for !d.exhausted && (d.other.record == nil || d.other.compare(d.head) < 0) {
			if d.other.record, d.other.story, err = d.less.Next(); err != nil {
				return item{}, err
			}
			d.exhausted = d.other.record == nil
		}
		head := d.head
		if d.head = (item{}); d.exhausted || d.other.compare(head) != 0 {
			return head, nil
		}
		d.common++
	}
}
