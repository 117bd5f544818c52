package lines

import (
	"bytes"
	"errors"
	"fmt"
	"time"
)

// The methods in this file are for a caller that splits its input into lines by itself.

// OnBadTime returns the choice of --on-bad-time: stop, previous or skip.
func (o Options) OnBadTime() string { return o.onBadTime }

// Wrapping names what a Reader would have to undo to get lines of a file with this beginning. For plain text it returns "".
func Wrapping(head []byte) string {
	in := newPeeker(bytes.NewReader(head), len(head))
	switch c := compressionOf(in); {
	case c != nil:
		return c.name + " data"
	case isTar(in):
		return "a tar file"
	case in.startsWith(zipMagic):
		return "a zip file"
	case startsWide(in):
		return "UTF-16 or UTF-32"
	}
	return ""
}

// Beginnings returns a function that reports whether a line begins an event,
// or nil without --multiline. The function is for one goroutine at a time.
func (o Options) Beginnings() func(line []byte) bool {
	if o.multiline == nil {
		return nil
	}
	return NewReader(nil, "", o).beginsEvent
}

// ErrWrongFlags is returned, wrapped, if a log's first time needs other flags. The times after it would be misread too.
var ErrWrongFlags = errors.New("the time flags do not fit")

// Times returns a function that reads the times of lines or JSON objects in turn. Previous is the time
// of the line before them, or zero. Now stands in for the clock, so that the same lines always get the same times.
func (o Options) Times(previous, now time.Time) func(line []byte) (time.Time, error) {
	o.times.now, o.times.inParts = func() time.Time { return now }, true
	if !previous.IsZero() {
		o.times.year = 0 // It is only that of the log's first line.
	}
	r := NewReader(nil, "", o)
	r.times.last = previous
	// In an old log, the line before decides the year. Otherwise now does, which is right also after months without a line.
	if !previous.IsZero() && now.Sub(previous) > stragglerStep {
		local := previous.In(o.times.zone)
		r.times.lastDate = date{year: local.Year(), month: int(local.Month()), day: local.Day()}
	}
	return func(line []byte) (time.Time, error) {
		rec, err := r.stampLine(line)
		if e, ok := err.(*Error); ok {
			err = fmt.Errorf("%s; %s", e.Cause, e.Next)
			if !e.timeless && r.times.last.IsZero() {
				err = fmt.Errorf("%w: %w", ErrWrongFlags, err)
			}
		} else if err == errExcused {
			err = fmt.Errorf("the line %s has no time where the flags say", quote(line))
		}
		return rec.Time, err
	}
}

func (r *Reader) stampLine(line []byte) (Record, error) {
	rec := Record{Data: line}
	if r.opts.format == "jsonl" {
		if object, valid := asObject(line); valid {
			if text, found := r.timeIn(object); found {
				return r.stampWith(rec, text)
			}
		}
	} else if s := (spot{}); r.findTime(line, &s) {
		return r.stamp(rec, &s)
	}
	return rec, errExcused
}
