package resume

import (
	"bytes"
	"context"

	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// Put appends a record under a key. It is called in the order of the file.
type Put func(ctx context.Context, key Key, rec lines.Record) error

// A File takes the records of one file of a run. It is not safe for concurrent use, and is of no use after an error.
type File struct {
	digester digester
	search   *search // It is set from the first record without a time until the choice is made.
	held     backlog
	sender   sender // It has no name before the choice.
}

// File begins the run's next file, which must be closed. Again, unless nil, returns the
// same records once more. Without it, records that are held back may go to a temporary file.
func (r *Run) File(part int, put Put, again func() (lines.Record, error)) *File {
	return &File{held: backlog{again: again}, sender: sender{run: r, part: part, put: put}}
}

// Add takes the next record, and copies its data if it is not sent at once.
func (f *File) Add(ctx context.Context, rec lines.Record) (err error) {
	run, decided := f.sender.run, f.sender.name != ""
	if !decided && f.search == nil && !rec.Time.IsZero() {
		f.held.passed++
		return f.sender.put(ctx, Key{run.name, f.sender.part}, rec)
	}
	rec, ok := keep(rec)
	if !ok {
		return nil
	}
	l := f.digester.next(rec)
	if decided {
		return f.sender.add(ctx, l)
	}
	if f.search == nil {
		if err := run.askNumbered(ctx); err != nil {
			return err
		}
		f.search, err = newSearch(ctx, run, l)
		if err != nil {
			return err
		}
	}
	if err := f.held.add(rec); err != nil {
		return err
	}
	if err := f.search.see(ctx, l); err != nil || !f.search.settled() {
		return err
	}
	return f.decide(ctx)
}

// keep returns a copy of a record, without the first half of a CRLF. It returns false if that leaves no line.
func keep(rec lines.Record) (lines.Record, bool) {
	if rec.Unended {
		rec.Data = bytes.TrimSuffix(rec.Data, []byte("\r"))
	}
	rec.Data = bytes.Clone(rec.Data)
	return rec, !rec.Unended || len(rec.Data) > 0
}

// decide passes the records that were held back to the sender.
func (f *File) decide(ctx context.Context) error {
	f.sender.name, f.search = f.search.choice(), nil
	f.sender.run.taken[f.sender.name] = true
	var again digester
	err := f.held.drain(func(rec lines.Record) error { return f.sender.add(ctx, again.next(rec)) })
	if err == nil && again != f.digester {
		return ErrChanged
	}
	return err
}

// Undecided reports whether records are held back, because the file may still turn out to be an earlier one.
func (f *File) Undecided() bool { return f.search != nil }

// Waiting reports whether there are records that wait only for a Flush.
func (f *File) Waiting() bool { return len(f.sender.queue) > 0 }

// Flush sends the records so far, unless the file is undecided. Each flush takes room in the catalog.
func (f *File) Flush(ctx context.Context) error { return f.sender.send(ctx, 0) }

// End says that the file has no more records, and sends all that are left.
func (f *File) End(ctx context.Context) error {
	if f.Undecided() {
		if err := f.decide(ctx); err != nil {
			return err
		}
	}
	if err := f.Flush(ctx); err != nil || !f.Waiting() {
		return err
	}
	return ErrChanged // Another run has entered more lines than this one has read.
}

// Close frees the temporary file, if there is one.
func (f *File) Close() { f.held.close() }
