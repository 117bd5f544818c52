package ship

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"time"
)

// Format says how text becomes events. The zero value makes an event of each line, at the time of its step.
type Format struct {
	// Begins, if set, reports whether a line is the first of an event. Other lines continue the event before.
	Begins func(line []byte) bool
	// Times, if set, returns a function that reads the times of lines in turn. What that returns must follow
	// from the lines and the arguments alone. Previous is the time of the line before them, or 0.
	Times func(previous, now int64) func(line []byte) (int64, error)
	// Undated is what becomes of an event whose time cannot be read.
	Undated Undated
	// Refuses, if set, picks the errors of Times that are no fault of one line. They stop the log, whatever Undated says.
	Refuses func(error) bool
	// Wrapping, if set, names what a file is if its first bytes show that it is not plain text. Otherwise it returns "".
	Wrapping func(head []byte) string
}

// Undated is a choice of what to do without a time.
type Undated int

// The choices.
const (
	TakePrevious Undated = iota // or else the next time in the step, or else the time of the step
	Skip
	Stop // The log goes no further.
)

// checkText refuses a file whose bytes would be stored as garbage.
func (f Format) checkText(in *file, head []byte) error {
	if f.Wrapping == nil {
		return nil
	}
	if what := f.Wrapping(head); what != "" {
		return fmt.Errorf("%s is %s, which cannot be followed; move it away or narrow --file, and load it with 'tidemark append'", path.Base(in.path), what)
	}
	return nil
}

// stops reports whether a step has a line that the log may not go past.
func (f Format) stops(d dating) bool { return d.refused || d.cause != nil && f.Undated == Stop }

// maxStepLines bounds the memory that a step of very short lines takes.
const maxStepLines = 32 << 10

const byteOrderMark = "\ufeff"

// trimLine removes a line's end, and the NULs that a truncation leaves before a line.
func trimLine(line []byte) []byte {
	if n := len(line); n > 0 && line[n-1] == '\n' {
		line = bytes.TrimSuffix(line[:n-1], []byte("\r"))
	}
	if len(line) > 0 && (line[0] == 0 || line[0] == byteOrderMark[0]) {
		line = bytes.TrimPrefix(bytes.TrimLeft(line, "\x00"), []byte(byteOrderMark))
	}
	return line
}

// cut returns the length of the text's whole lines, and of those that make events which surely have ended.
func (f Format) cut(text []byte) (lines, events int) {
	lines = bytes.LastIndexByte(text, '\n') + 1
	if bytes.Count(text[:lines], []byte("\n")) > maxStepLines {
		end := 0
		for range maxStepLines {
			end += bytes.IndexByte(text[end:], '\n') + 1
		}
		if _, events := f.cut(text[:end]); events > 0 {
			return events, events
		}
	}
	if f.Begins == nil {
		return lines, lines
	}
	for events = lines; events > 0; {
		start := bytes.LastIndexByte(text[:events-1], '\n') + 1
		line := trimLine(text[start:events])
		events = start
		if len(line) > 0 && f.Begins(line) {
			break
		}
	}
	return lines, events
}

// split returns the events of a range of a file, all with the same time.
func (f Format) split(text []byte, stamp int64, id uint64, at Spot) []Event {
	events := make([]Event, 0, min(bytes.Count(text, []byte("\n"))+1, maxStepLines))
	breaks := 0 // It counts the line ends since the last line that had text.
	for line := range bytes.Lines(text) {
		at.Offset += int64(len(line))
		breaks++
		line = trimLine(line)
		switch last := len(events) - 1; {
		case len(line) == 0:
			continue
		case f.Begins == nil || last < 0 || f.Begins(line):
			events = append(events, Event{Key(stamp, id, at), line[:len(line):len(line)]})
		default:
			joined := append(events[last].Data, bytes.Repeat([]byte("\n"), breaks)...)
			events[last] = Event{Key(stamp, id, at), append(joined, line...)}
		}
		breaks = 0
	}
	return events
}

// dating is what came of reading the times of a step's events.
type dating struct {
	// events lacks those that were skipped. With Stop, it ends before the first that has no time.
	events []Event
	// previous is the last time that was read.
	previous int64
	undated  int
	// cause is why the first of the undated has no time.
	cause error
	// refused means that none of the step may be sent, because of the cause.
	refused bool
}

var errFuture = errors.New("is in the future; check --tz and the clock")

// date gives events the times of their first lines.
func (f Format) date(events []Event, previous, stamp int64) dating {
	if f.Times == nil {
		return dating{events: events}
	}
	d, timeOf := dating{events: events[:0], previous: previous}, f.Times(previous, stamp)
	for _, e := range events {
		first, _, _ := bytes.Cut(e.Data, []byte("\n"))
		t, err := timeOf(first)
		if err != nil && f.Refuses != nil && f.Refuses(err) {
			return dating{cause: err, refused: true}
		}
		if err == nil && t > stamp+int64(MaxLead) {
			err = fmt.Errorf("the time %s %w", time.Unix(0, t).UTC().Format(time.RFC3339), errFuture)
			timeOf = f.Times(d.previous, stamp) // That time must not decide the year of the next.
		}
		switch {
		case err != nil:
			d.undated, d.cause = d.undated+1, cmp.Or(d.cause, err)
		case d.previous == 0:
			for i := range d.events {
				d.events[i].Key.Time = uint64(t)
			}
			fallthrough
		default:
			d.previous = t
		}
		if err != nil && f.Undated == Stop {
			break
		}
		if err == nil || f.Undated == TakePrevious {
			e.Key.Time = uint64(cmp.Or(d.previous, stamp-stamp%int64(time.Second))) // Later lines may have only whole seconds.
			d.events = append(d.events, e)
		}
	}
	return d
}
