package scan

import (
	"github.com/tidemark-log/tidemark/core/archive"
	"github.com/tidemark-log/tidemark/core/archive/manifest"
	"github.com/tidemark-log/tidemark/core/event"
)

// Difference yields the events of one merge that another lacks.
type Difference struct {
	Of, Less *event.Merger
	// Head is the event of the first merge that is being judged.
	Head event.Record
	// Common counts the events so far that both have.
	Common int64

	other     event.Record
	exhausted bool // the second merge is
}

// Next returns an event that is valid until the next call, or nil at the end.
func (d *Difference) Next() (_ event.Record, err error) {
	for ; ; d.Common++ {
		d.Head, _, err = d.Of.Next()
		if d.Head == nil {
			return nil, err
		}
		for !d.exhausted && (d.other == nil || event.Compare(d.other, d.Head) < 0) {
			d.other, _, err = d.Less.Next()
			if err != nil {
				return nil, err
			}
			d.exhausted = d.other == nil
		}
		if d.exhausted || event.Compare(d.other, d.Head) != 0 {
			return d.Head, nil
		}
	}
}

// CountLacking counts the events of some files, from a time on, that the other files lack. It belongs inside Offload.
func CountLacking(a archive.Reader, files, others []manifest.File, from uint64) (lacking int64, _ error) {
	const bufferBytes = 4 << 20 // for each side
	if len(files) == 0 {
		return 0, nil
	}
	span := spanOf(files)
	span.Start = max(span.Start, from)
	for d := (Difference{Of: mergerOf(a, files, span, bufferBytes), Less: mergerOf(a, others, span, bufferBytes)}); ; lacking++ {
		if record, err := d.Next(); record == nil {
			return lacking, err
		}
	}
}
