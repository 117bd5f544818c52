package lines

import (
	"bytes"
	"fmt"
)

// nextLine reads the lines format.
func (r *Reader) nextLine() (rec Record, err error) {
	timed, overflowed := r.opts.Timed(), r.joiner.overflowed
	switch {
	case r.opts.multiline != nil:
		rec, err = r.joinLines()
	case timed && r.opts.onBadTime != takePrevious: // White space has no time, and nothing is lost with it.
		rec, err = r.nonBlankLine()
	default:
		rec, err = r.line()
	}
	if err != nil || !timed {
		return rec, err
	}
	if overflowed && !r.times.last.IsZero() {
		rec.Time = r.times.last
		return rec, nil
	}
	line := rec.Data
	if r.opts.multiline != nil {
		line, _, _ = bytes.Cut(line, []byte("\n"))
	}
	var s spot
	switch {
	case r.findTime(line, &s):
		return r.stamp(rec, &s)
	case r.excused():
		return rec, errExcused
	case r.opts.regex != nil:
		return rec, r.untimed(rec, fmt.Sprintf("--time-regex finds no time in the line %s", quote(line)), "check the pattern")
	}
	return rec, r.untimed(rec, fmt.Sprintf("the line %s has no field %d to take a time from", quote(line), r.opts.last), "check --time-field")
}

func (r *Reader) hasTime(line []byte) bool {
	var s spot
	return r.findTime(line, &s) && (s.problem == nil || s.problem.curable)
}

// findTime fills in s, unless the line lacks the fields or does not match.
func (r *Reader) findTime(line []byte, s *spot) bool {
	line = withoutColours(line, &r.plain)
	var start, end int
	if r.opts.regex != nil {
		start, end = firstGroup(r.opts.regex, line)
		s.text = line[start:end]
	} else {
		start, end = r.joinFields(line)
		s.text = r.text
	}
	if start == end {
		return false
	}
	s.problem = r.times.scan(s.text, &s.civil)
	if r.times.isMismatch(s.problem) {
		end -= r.cutTail(s)
	}
	s.before, s.after = line[:start], line[end:]
	return true
}

// joinFields puts the time's fields in r.text. It returns their place in the line, which is empty if some are missing.
func (r *Reader) joinFields(line []byte) (start, end int) {
	r.text = r.text[:0]
	for n := 1; n <= r.opts.last; n++ {
		field, rest := cutField(line[end:])
		if len(field) == 0 {
			return 0, 0
		}
		end = len(line) - len(rest)
		switch {
		case n == r.opts.first:
			start, r.text = end-len(field), append(r.text, field...)
		case n > r.opts.first:
			r.text = append(append(r.text, ' '), field...)
		}
	}
	return start, end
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

// cutTail reads a time whose last field runs on into the message, as in 14:20:30|INFO or
// [14:20:30][INFO]. It takes the longest start that is a time, and returns how many bytes it left out.
func (r *Reader) cutTail(s *spot) int {
	lastField := bytes.LastIndexByte(s.text, ' ') + 1
	for end := min(len(s.text)-1, longestTime); end > lastField; end-- {
		if !endsTime(s.text[end:]) {
			continue
		}
		if p := r.times.scan(s.text[:end], &s.civil); !r.times.isMismatch(p) {
			cut := len(s.text) - end
			s.text, s.problem = s.text[:end], p
			return cut
		}
	}
	return 0
}

// endsTime reports whether text begins with a mark that sets a time off. A comma
// is not such a mark, since a column of numbers after it would pass for a fraction.
func endsTime(text []byte) bool {
	switch text[0] {
	case '|', ';', '[', ']', '(', ')', '<', '>', '"':
		return true
	}
	return text[0] == ':' && len(text) > 1 && isLetter(text[1])
}
