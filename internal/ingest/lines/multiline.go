package lines

import (
	"bytes"
	"io"

	"github.com/tidemark-log/tidemark/client"
)

// A joiner is the state of --multiline. An event ends only when the line after it has been read.
type joiner struct {
	held    result // It is that line, or its error.
	holding bool
	// overflowed means that the held line goes on an event that had no room for it.
	overflowed bool
	matched    bool // Some line has matched the pattern.
}

// holdsLongLine reports whether the held line still needs the room that it took of a Gate.
func (j *joiner) holdsLongLine() bool { return j.holding && len(j.held.rec.Data) >= sharedBufferBytes }

// joinLines returns a line with the lines that continue it. Empty lines
// between those are kept, and empty lines after them are not.
func (r *Reader) joinLines() (Record, error) {
	j := &r.joiner
	first := j.held
	if !j.holding {
		first.rec, first.err = r.nonBlankLine()
		j.matched = j.matched || first.err == nil && r.beginsEvent(first.rec.Data)
	}
	j.held, j.holding, j.overflowed = result{}, false, false
	if first.err != nil {
		return first.rec, first.err
	}
	event := Record{Line: first.rec.Line, Data: append(r.data[:0], first.rec.Data...), Unended: first.rec.Unended}
	for last := event.Line; ; {
		r.data = event.Data
		next, err := r.line()
		size := len(event.Data) + int(next.Line-last) + len(next.Data)
		switch e, _ := err.(*Error); {
		case err == io.EOF:
			if !j.matched && last > event.Line {
				r.note(event.Line, "no line matches --multiline, so the lines from here on are one event")
			}
			event.Open = true
			return event, nil
		case e != nil && e.Fatal:
			return event, err // The event may lack its end, and so is left out as a part of a line would be.
		case e != nil:
		case r.beginsEvent(next.Data):
			j.matched = true
		case size > client.MaxEventBytes:
			j.overflowed = true
			r.note(next.Line, "the event of line %d would be over %d MiB, so a new one begins here", event.Line, client.MaxEventBytes>>20)
		default:
			if err := r.memory.grow(size); err != nil {
				return event, r.src.failure(event.Line, err)
			}
			for ; last < next.Line; last++ {
				event.Data = append(event.Data, '\n')
			}
			event.Data = append(event.Data, next.Data...)
			event.More, event.Unended = last-event.Line, next.Unended
			continue
		}
		j.held, j.holding = result{next, err}, true
		return event, nil
	}
}

func (r *Reader) beginsEvent(line []byte) bool {
	return r.opts.multiline.Match(withoutColours(searched(bytes.TrimPrefix(line, []byte(bom))), &r.plain))
}
