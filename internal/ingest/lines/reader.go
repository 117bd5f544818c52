package lines

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/client"
)

// Record is an event as the input gives it.
type Record struct {
	// Line counts from 1. A record on several lines has the number of its first line.
	Line int64
	// Time is in UTC, or zero if the input gives none.
	Time time.Time
	// Data is valid until the next call of Next.
	Data []byte
}

// Reader reads records from a stream, which may be compressed with gzip.
type Reader struct {
	name  string
	opts  Options
	src   source
	times timeParser
	table table // Only csv uses it.
	fatal error

	// These buffers are reused from record to record.
	text   []byte // It has a time that had to be joined or unescaped.
	data   []byte // It has a payload that had to be joined or unescaped.
	binary []byte // It has a payload that was in base64.

	notes     []string
	inherited int64 // So many records took the time before them.
}

// NewReader returns a Reader of r, which its messages call name. It reads
// nothing yet.
func NewReader(r io.Reader, name string, opts Options) *Reader {
	limit := client.MaxEventBytes
	if opts.format == "events" {
		limit = maxEventLineBytes
	}
	return &Reader{
		name:  name,
		opts:  opts,
		src:   source{raw: stickyReader{r: r}, limit: limit},
		times: timeParser{timeOptions: opts.times},
	}
}

// Next returns a record as soon as its last byte has arrived. The error is
// io.EOF at the end, or else an *Error. A Fatal error is returned for ever; after
// any other, Next goes on with the following record.
func (r *Reader) Next() (rec Record, err error) {
	r.Close()
	if r.fatal != nil {
		return Record{}, r.fatal
	}
	switch r.opts.format {
	case "csv":
		rec, err = r.nextRow()
	case "jsonl":
		rec, err = r.nextObject()
	case "events":
		rec, err = r.nextEvent()
	default:
		rec, err = r.nextLine()
	}
	if err == nil {
		return rec, nil
	}
	if e, ok := err.(*Error); ok {
		e.Name = r.name
		if e.Fatal {
			r.fatal = e
		}
	}
	return Record{}, err
}

// Notes tells what has been passed over or assumed so far. Show them to the
// user when the input ends.
func (r *Reader) Notes() []string {
	notes := slices.Clone(r.notes)
	if r.inherited > 0 {
		notes = append(notes, fmt.Sprintf("%s: lines without a readable time took that of the line before: %d", r.name, r.inherited))
	}
	return notes
}

func (r *Reader) note(line int64, format string, args ...any) {
	const maxNotes = 20
	switch {
	case len(r.notes) < maxNotes:
		r.notes = append(r.notes, fmt.Sprintf("%s:%d: %s", r.name, line, fmt.Sprintf(format, args...)))
	case len(r.notes) == maxNotes:
		r.notes = append(r.notes, fmt.Sprintf("%s:%d: further notes are left out", r.name, line))
	}
}

// line returns the next line that is not empty, without its end.
func (r *Reader) line() (Record, error) {
	for {
		line, err := r.src.next()
		if err != nil {
			return Record{}, err
		}
		rec := Record{Line: r.src.line, Data: trimEnd(line)}
		if onlyLine := rec.Line == 1 && len(rec.Data) == len(line); onlyLine && hasInnerCR(line) {
			if r.opts.Timed() {
				return rec, bareCRs(1)
			}
			r.note(1, "the input has CRs but no LF, and so is one event; if they end lines, convert them with tr '\\r' '\\n'")
		}
		if len(rec.Data) > 0 {
			return rec, nil
		}
	}
}

func hasInnerCR(line []byte) bool { return bytes.IndexByte(bytes.TrimSpace(line), '\r') >= 0 }

func bareCRs(line int64) *Error {
	return &Error{Line: line, Fatal: true, Cause: "lines end in CR alone",
		Next: `save the file with LF or CRLF line ends, or convert it with tr '\r' '\n'`}
}

// stamp gives rec the time that text spells.
func (r *Reader) stamp(rec Record, text []byte) (Record, error) {
	before := r.times.last
	t, p := r.times.parse(text)
	switch {
	case p != nil && p.curable:
		return rec, &Error{Line: rec.Line, Cause: quote(text) + " " + p.cause, Next: p.next}
	case p != nil && r.inherit(&rec):
		return rec, nil
	case p != nil:
		return rec, r.untimed(rec, quote(text)+" "+p.cause, p.next)
	case r.times.layout.yearless() && before.Sub(t) > doubtfulStep:
		r.note(rec.Line, "the time goes back from %s to %s; if a new year began here, load the rest with its own --year",
			before.Format(time.DateOnly), t.Format(time.DateOnly))
	}
	rec.Time = t
	return rec, nil
}

// inherit gives rec the previous time, if that is allowed and an earlier record had a time.
func (r *Reader) inherit(rec *Record) bool {
	if !r.opts.inherit || r.times.last.IsZero() {
		return false
	}
	rec.Time = r.times.last
	r.inherited++
	return true
}

// untimed is the error for a record that could not inherit a time. It offers
// --on-bad-time only where that would have helped.
func (r *Reader) untimed(rec Record, cause, next string) *Error {
	switch {
	case r.opts.inherit:
		cause += ", and no earlier line has a time to give it"
	case !r.times.last.IsZero():
		next += "; --on-bad-time previous gives such lines the time before"
	}
	return &Error{Line: rec.Line, Cause: cause, Next: next}
}
