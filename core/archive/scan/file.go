package scan

import (
	"fmt"

	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/archive/table"
	"github.com/tidemark-log/tidemark/core/event"
)

// File is a file as a scan reads it.
type File struct {
	manifest.File
	// Wanted is the part of the file that counts.
	Wanted event.Span
	// Story is what the file's events are marked with. Equal events sort by it.
	Story uint32
	// Foreign is set if the record is not ours, until the file has been inspected.
	Foreign *Foreign

	gone bool // a pass has done without it, and later ones do not look for it again
}

// Foreign is how a file of ChronoLog's is to be inspected. Its span is only a window until then.
type Foreign struct {
	// Loose is true if events may lie beyond the end of the window.
	Loose bool
	// Whole is true if all of the file must be sound before any of it is used.
	Whole bool
	// Belongs, unless it is nil, reports whether a file with events is of the story at all.
	Belongs func(*table.Table) (bool, error)
}

// Reach returns a span that holds all the file's events that count.
func (f *File) Reach() event.Span { return f.Span.Intersect(f.Wanted) }

// Inspect replaces a foreign record with what the file says of itself. A flaw is a difference
// between the two, and does not keep the file from being read.
func (f *File) Inspect(a archive.Reader) (flaw, err error) {
	foreign, record := f.Foreign, f.File
	if foreign == nil {
		return nil, nil
	}
	if foreign.Loose {
		record.Span.End = event.Always.End
	}
	err = table.With(a, f.Path, func(t *table.Table) error {
		if err := foreign.survey(t); err != nil {
			return err
		}
		flaw = table.Check(t.Found, record)
		if flaw != nil && foreign.Whole {
			return flaw
		}
		f.File, f.Foreign = t.Found, nil
		return nil
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", f.Path, err)
	case flaw != nil:
		return fmt.Errorf("%s: %w", f.Path, flaw), nil
	default:
		return nil, nil
	}
}

// survey leaves the span empty if the file has nothing of the story.
func (f *Foreign) survey(t *table.Table) error {
	if f.Belongs != nil && t.Found.Events > 0 {
		if belongs, err := f.Belongs(t); err != nil || !belongs {
			return err
		}
	}
	if err := t.Bound(); err != nil || !f.Whole {
		return err
	}
	return t.Verify()
}
