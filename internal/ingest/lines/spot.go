package lines

import "time"

// A spot is the place in a record where its time should be.
type spot struct {
	text    []byte
	civil   civil    // It is what the text says, unless there is a problem.
	problem *problem // It is nil if the text has the form of a time.
	// In the lines format, these are the rest of the line.
	before, after []byte
}

// stampWith gives rec the time that text spells.
func (r *Reader) stampWith(rec Record, text []byte) (Record, error) {
	s := spot{text: text}
	s.problem = r.times.scan(text, &s.civil)
	return r.stamp(rec, &s)
}

// stamp gives rec the time at the spot.
func (r *Reader) stamp(rec Record, s *spot) (_ Record, err error) {
	before, p := r.times.last, s.problem
	if p == nil {
		rec.Time, p, err = r.resolveWhole(rec, s)
	}
	switch {
	case err != nil:
		return rec, err
	case p != nil && p.curable:
		return rec, &Error{Line: rec.Line, Cause: quote(s.text) + " " + p.cause, Next: p.next}
	case p != nil && r.excused():
		return rec, errExcused
	case p != nil:
		return rec, r.untimed(rec, quote(s.text)+" "+p.cause, p.next)
	case r.times.layout.yearless() && before.Sub(rec.Time) > doubtfulStep:
		r.note(rec.Line, "the time goes back from %s to %s; if a new year began here, load the rest with its own --year",
			before.Format(time.DateOnly), rec.Time.Format(time.DateOnly))
	}
	return rec, nil
}
