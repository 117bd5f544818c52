package inplace

import (
	"fmt"
	"io"
	"math"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/hdf5"
)

// file is a live file. Of one that ChronoLog wrote, little is known until it has been
// inspected: its span is a window, and its events may be -1.
type file struct {
	manifest.File
	wanted    event.Span // the part of it that counts
	story     uint32     // an index into the query's
	flat      *Story     // whom it may belong to, if it is in a flat archive
	inspected bool
}

// reach returns a span that holds all its events that count.
func (f *file) reach() event.Span { return intersect(f.Span, f.wanted) }

func intersect(a, b event.Span) event.Span {
	return event.Span{Start: max(a.Start, b.Start), End: min(a.End, b.End)}
}

func withTable(store archive.Archive, path string, use func(table *hdf5.File, size int64) error) error {
	return archive.Stream(store, path, func(r *io.SectionReader) error {
		table, err := hdf5.Open(r, r.Size())
		if err != nil {
			return err
		}
		defer table.Release()
		return use(table, r.Size())
	})
}

// inspect learns what a record of ours would say of the file. A flaw does not keep it
// from being read, unless it must be whole.
func (f *file) inspect(store archive.Archive, whole bool) (flaw, err error) {
	if f.inspected {
		return nil, nil
	}
	err = withTable(store, f.Path, func(table *hdf5.File, size int64) error {
		found, err := f.survey(table, size)
		if err == nil && whole {
			err = table.Verify()
		}
		if err != nil {
			return err
		}
		if flaw = f.contradiction(found); whole && flaw != nil {
			return flaw
		}
		f.File, f.inspected = found, true
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Path, err)
	}
	if flaw != nil {
		flaw = fmt.Errorf("%s: %w", f.Path, flaw)
	}
	return flaw, nil
}

// survey gives an empty span to a file that has nothing of the story.
func (f *file) survey(table *hdf5.File, size int64) (manifest.File, error) {
	found := manifest.File{Path: f.Path, Events: table.Len(), Bytes: size, Adopted: !table.Checksummed()}
	if found.Events == 0 {
		return found, nil
	}
	if f.flat != nil && stemOf(*f.flat).ambiguous() {
		if owner, err := stemOf(*f.flat).owner(table); err != nil || owner != *f.flat {
			return found, err
		}
	}
	first, err := table.Time(0)
	if err != nil {
		return found, err
	}
	last, err := table.Time(found.Events - 1)
	if found.Span = (event.Span{Start: first, End: last + 1}); last < first || last == math.MaxUint64 {
		found.Span = event.Always
	}
	return found, err
}

func (f *file) contradiction(found manifest.File) error {
	switch {
	case f.Events >= 0 && found.Events != f.Events:
		return fmt.Errorf("%w: it has %d events, and its record says %d", hdf5.ErrDamaged, found.Events, f.Events)
	case found.Span == event.Span{}:
		return nil
	case found.Span.Start < f.Span.Start, found.Span.End > f.Span.End && f.flat == nil:
		return fmt.Errorf("%w: its events are out of order, or outside its window", hdf5.ErrDamaged)
	default:
		return nil
	}
}
