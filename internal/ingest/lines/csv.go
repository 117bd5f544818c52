package lines

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/tidemark-log/tidemark/client"
)

// A table is what is known of a CSV input.
type table struct {
	row    row      // It is the current row.
	header Record   // Its Line is 0 until it has been read.
	names  [][]byte // They are the header's columns.
	named  int      // It counts the columns up to the last that has a name.
	times  []int    // They are the time's columns, in the order of --time-key.
	rows   int64    // It counts the rows returned so far.
}

// nextRow reads the csv format.
func (r *Reader) nextRow() (Record, error) {
	t := &r.table
	if t.header.Line == 0 {
		if err := r.readHeader(); err != nil {
			return Record{}, err
		}
	}
	rec, err := r.record()
	for err == nil && r.opts.key != "" && bytes.Equal(bytes.TrimPrefix(rec.Data, []byte(bom)), t.header.Data) {
		r.note(rec.Line, "skipped a repeat of the header")
		rec, err = r.record()
	}
	if err != nil {
		return rec, err
	}
	if t.row.malformed {
		return rec, &Error{Line: rec.Line, Cause: "text follows the closing quote of a field in " + quote(rec.Data),
			Next: `close each quoted field, and write a quote inside one as ""`}
	}
	t.rows++
	if r.opts.key == "" {
		return rec, t.checkFirstRow(rec)
	}
	return r.stampRow(rec)
}

// checkFirstRow catches a title that was taken for the header, when there is no
// column's name to look for.
func (t *table) checkFirstRow(rec Record) error {
	if t.rows > 1 || t.row.width(rec.Data) <= t.named {
		return nil
	}
	return &Error{Line: t.header.Line, Fatal: true,
		Cause: fmt.Sprintf("%s has fewer columns than line %d, so it looks like a title and not a header", quote(t.header.Data), rec.Line),
		Next:  "remove it, or give --time-key to find the header by, or check --delimiter"}
}

func (r *Reader) stampRow(rec Record) (Record, error) {
	t := &r.table
	if t.timeInDoubt(rec.Data) {
		return rec, &Error{Line: rec.Line,
			Cause: fmt.Sprintf("the row has %d fields and the header %d, so its time is in doubt", len(t.row.ends), len(t.names)),
			Next:  "put quotes round fields that contain the delimiter"}
	}
	r.text = r.text[:0]
	for i, column := range t.times {
		switch value := t.row.field(rec.Data, column); {
		case len(value) > 0:
			r.text = appendPart(r.text, i, value)
		case r.excused():
			return rec, errExcused
		default:
			return rec, r.untimed(rec,
				fmt.Sprintf("the row %s has nothing in the column %s", quote(rec.Data), quote(t.names[column])), "fill it in, or remove the row")
		}
	}
	return r.stampWith(rec, r.text)
}

// timeInDoubt reports whether a stray delimiter may have moved the time, or cut
// off its fraction.
func (t *table) timeInDoubt(record []byte) bool {
	if len(t.row.ends) <= len(t.names) || t.row.width(record) <= len(t.names) {
		return false
	}
	last := slices.Max(t.times)
	next := t.row.field(record, last+1)
	return last > 0 || len(next) > 0 && isDigit(next[0])
}

// record returns the next record that has something in it, split in r.table.row.
func (r *Reader) record() (Record, error) {
	row := &r.table.row
	for {
		line, err := r.src.next()
		if err != nil {
			return Record{}, err
		}
		rec := Record{Line: r.src.line, Data: r.src.trimEnd(line)}
		row.reset()
		if !row.scan(rec.Data) {
			rec.Data, err = r.finishRecord(rec.Line, line)
			if err != nil {
				return rec, err
			}
		}
		if row.width(rec.Data) > 0 {
			rec.More, rec.Open, rec.Unended = r.src.line-rec.Line, r.src.unended, r.src.unended
			return rec, nil
		}
	}
}

// finishRecord adds lines to start until its quotes are closed. Its errors are
// fatal, as there is no telling where the next record begins.
func (r *Reader) finishRecord(first int64, start []byte) ([]byte, error) {
	r.data = append(r.data[:0], start...)
	for {
		line, err := r.src.next()
		if err == io.EOF {
			return nil, &Error{Line: first, Fatal: true, Cause: "a quoted field is never closed",
				Next: `close it, and write a quote inside a field as ""`}
		}
		if e, ok := err.(*Error); ok && e.Fatal {
			return nil, err
		}
		if err := r.memory.grow(len(r.data) + len(line)); err != nil {
			return nil, r.src.failure(first, err)
		}
		r.data = append(r.data, line...)
		record := r.src.trimEnd(r.data)
		if err != nil || len(record) > client.MaxEventBytes {
			e := tooLong(first, "the record")
			e.Fatal, e.Next = true, "look for a quote that is never closed, or split the record"
			return nil, e
		}
		if r.table.row.scan(record) {
			return record, nil
		}
	}
}
