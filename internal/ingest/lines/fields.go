package lines

import (
	"bytes"
	"fmt"
	"regexp"
)

// nextLine reads the lines format.
func (r *Reader) nextLine() (Record, error) {
	rec, err := r.line()
	if err != nil || r.opts.first == 0 {
		return rec, err
	}
	rest, count := r.joinFields(rec.Data)
	if count < r.opts.last {
		if r.inherit(&rec) {
			return rec, nil
		}
		if count == 0 {
			return rec, r.untimed(rec, "the line has only white space, and so no time", "remove it")
		}
		return rec, r.untimed(rec,
			fmt.Sprintf("the line %s has no field %d to take a time from", quote(rec.Data), r.opts.last), "check --time-field")
	}
	if r.times.last.IsZero() && r.times.layout == (layout{}) {
		if next, _ := cutField(rest); r.timeGoesOn(next) {
			return rec, &Error{Line: rec.Line, Fatal: true,
				Cause: fmt.Sprintf("the time %s goes on with %s in the next field", quote(r.text), quote(next)),
				Next:  fmt.Sprintf("use --time-field %d-%d, or a --time-format pattern to leave that out", r.opts.first, r.opts.last+1)}
		}
	}
	return r.stamp(rec, r.text)
}

// joinFields puts the time's fields in r.text. It returns what follows them,
// and how many fields it saw.
func (r *Reader) joinFields(line []byte) (rest []byte, count int) {
	r.text = r.text[:0]
	for count < r.opts.last {
		var field []byte
		field, line = cutField(line)
		if len(field) == 0 {
			break
		}
		count++
		if count > r.opts.first {
			r.text = append(r.text, ' ')
		}
		if count >= r.opts.first {
			r.text = append(r.text, field...)
		}
	}
	return line, count
}

func cutField(line []byte) (field, rest []byte) {
	start := 0
	for start < len(line) && isSpace(line[start]) {
		start++
	}
	end := start
	for end < len(line) && !isSpace(line[end]) {
		end++
	}
	return line[start:end], line[end:]
}

func isSpace(b byte) bool { return b == ' ' || '\t' <= b && b <= '\r' }

var (
	clockField  = regexp.MustCompile(`^(\d\d?:\d\d|(?i:[ap]m)\W*$)`)
	offsetField = regexp.MustCompile(`^[+-](0\d|1[0-4]):?(00|30|45)\W*$`)
)

// timeGoesOn reports whether r.text, though a time in itself, stops short of a
// clock, an AM or PM, or an offset in the next field. Only the first time is
// checked: later on, a message might happen to start that way.
func (r *Reader) timeGoesOn(next []byte) bool {
	continues := clockField.Match(next) || offsetField.Match(next) && !r.times.zoneGiven
	if !continues {
		return false
	}
	_, p := scanCivil(unwrap(bytes.Join([][]byte{r.text, next}, []byte(" "))))
	return p == nil
}
