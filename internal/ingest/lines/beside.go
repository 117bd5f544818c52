package lines

import (
	"bytes"
	"fmt"
	"regexp"
	"time"
)

// A time can be well formed and still wrong, if the flags name only a part of it. This file looks beside it for the rest.

// An omission is text beside a time that seems to be a part of it.
type omission struct {
	what   string // It is what a message calls the text.
	text   []byte
	column []byte // It names the CSV column or JSON member that has the text.
}

// doubts is what a Reader remembers of the omissions in a file.
type doubts struct {
	zoned  bool // The first time had a zone beside it, and so any later zone is no accident.
	warned bool
}

const (
	clockSyntax = `(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-6]\d)?|(?:[01]\d|2[0-3])(?:\.[0-5]\d\.|-[0-5]\d-|h)[0-5]\d`
	// jointSyntax is punctuation with at most one word in it, such as a weekday or the name of a field.
	jointSyntax = `\W*(?:[A-Za-z_]+\W*)?`
	// nearby is how far from a time its other parts are looked for.
	nearby = 48
)

var (
	clockAfter   = regexp.MustCompile(`^` + jointSyntax + `((?:` + clockSyntax + `)(?:[.,]\d+)?)(?:\D|$)`)
	clockBefore  = regexp.MustCompile(`(?:^|[^\d:.])((?:` + clockSyntax + `)(?:[.,]\d+)?)` + jointSyntax + `$`)
	clockAlone   = regexp.MustCompile(`^(?:` + clockSyntax + `)(?:[.,]\d+)?(?:$|[\sZ+-]|(?i:[ap]m))`)
	compactClock = regexp.MustCompile(`^\W*((?:[01]\d|2[0-3])[0-5]\d[0-6]\d)(?:\W|$)`)
	meridiem     = regexp.MustCompile(`^\s*((?i:[ap]\.?m))(?:[^\w=-]|$)`)
	yearAlone    = regexp.MustCompile(`^\s*((?:19[7-9]|20\d)\d)(?:[^\w.-]|$)`)
)

func groupOf(re *regexp.Regexp, text []byte) []byte {
	if m := re.FindSubmatch(text); m != nil {
		return m[1]
	}
	return nil
}

// resolveWhole places a well-formed time, unless a part of it has been left out.
func (r *Reader) resolveWhole(rec Record, s *spot) (t time.Time, p *problem, _ error) {
	if s.civil.isWhole() || r.opts.format == "events" {
		t, p = r.times.resolve(&s.civil, s.text)
		return t, p, nil
	}
	// Whoever writes a pattern has said which parts the time has, and with --tz also its zone.
	first, spelt := r.times.last.IsZero(), r.times.layout.pattern != nil
	if o := r.omittedPart(rec, s, first); o.text != nil {
		if !spelt {
			return t, nil, r.omitted(rec, s, o, r.widening(s, o)+"; if it is no part of the time, give a --time-format pattern")
		}
		r.doubt(rec, s, o)
	}
	if o := r.omittedZone(rec, s, first); o.text != nil {
		r.doubts.zoned = r.doubts.zoned || first
		zoned := s.civil
		zoned.zoneName = o.text
		t, p = r.times.resolve(&zoned, s.text)
		if p != unknownZone {
			return t, p, nil
		}
		if r.doubts.zoned && (!spelt || !r.times.zoneGiven) {
			return t, nil, r.omitted(rec, s, o, r.zoneAdvice(s, o))
		}
		r.doubt(rec, s, o)
	}
	t, p = r.times.resolve(&s.civil, s.text)
	return t, p, nil
}

// omittedPart looks for a clock beside a date. Beside a file's first time it also
// looks for AM, PM or a year; later on, a message might happen to start that way.
func (r *Reader) omittedPart(rec Record, s *spot, first bool) omission {
	c := &s.civil
	switch {
	case !c.hasClock && r.opts.key != "":
		return r.clockCell(rec)
	case !c.hasClock:
		return omission{what: "the clock", text: s.clockNearby()}
	case !first:
		return omission{}
	}
	if r.opts.key != "" && c.hour+c.minute+c.second+c.nanos == 0 { // Spreadsheets write a bare date so.
		if o := r.clockCell(rec); matchName(o.column, "time") != noMatch && clockAlone.Match(o.text) {
			return o
		}
	}
	next, column := r.following(rec, s)
	if half := groupOf(meridiem, next); half != nil && !c.hasOffset && c.hour <= 12 {
		return omission{"the half of the day", half, column}
	}
	if c.yearless && r.times.layout.syslog && r.times.year == 0 {
		return omission{"the year", groupOf(yearAlone, next), column}
	}
	return omission{}
}

func (s *spot) clockNearby() []byte {
	after := s.after[:min(len(s.after), nearby)]
	if clock := groupOf(clockAfter, after); clock != nil {
		return clock
	}
	if clock := groupOf(compactClock, after); clock != nil && isNumber(unwrap(s.text)) {
		return clock
	}
	return groupOf(clockBefore, s.before[max(len(s.before)-nearby, 0):])
}

// clockCell finds a column that is named for the clock and has a number, or else any column that has a clock.
func (r *Reader) clockCell(rec Record) (o omission) {
	for _, c := range r.cells(rec) {
		switch {
		case c.isNamed("time", "clock", "hour") && len(c.value) > 0 && isDigit(c.value[0]):
			return omission{"the clock", c.value, c.name}
		case o.text == nil && clockAlone.Match(c.value):
			o = omission{"the clock", c.value, c.name}
		}
	}
	return o
}

func (r *Reader) omittedZone(rec Record, s *spot, first bool) omission {
	if s.civil.hasOffset || s.civil.zoneName != nil || r.opts.key != "" && !first && !r.doubts.zoned {
		return omission{}
	}
	next, column := r.following(rec, s)
	zone := zoneAhead(next)
	if column != nil && len(zone) < len(next) || zone != nil && string(zone) == r.times.zone.String() && bytes.ContainsRune(zone, '/') {
		return omission{}
	}
	return omission{"the zone", zone, column}
}

// following returns what comes after the time. In a table or an object, a column named for the zone goes before any other.
func (r *Reader) following(rec Record, s *spot) (text, column []byte) {
	if r.opts.key == "" {
		return s.after[:min(len(s.after), nearby)], nil
	}
	for _, c := range r.cells(rec) {
		if c.isNamed("tz", "zone", "timezone", "time zone", "time_zone") && zoneAhead(c.value) != nil {
			return c.value, c.name
		} else if c.followsTime {
			text, column = c.value, c.name
		}
	}
	return text, column
}

func (o omission) cause(s *spot) string {
	where := "beside it"
	if o.column != nil {
		where = "in the column " + quote(o.column)
	}
	return fmt.Sprintf("the time %s leaves out %s %s %s", quote(s.text), o.what, quote(o.text), where)
}

// omitted is fatal at a file's first time, where the flags are at fault and every line would fail.
func (r *Reader) omitted(rec Record, s *spot, o omission, next string) error {
	return &Error{Line: rec.Line, Cause: o.cause(s), Next: next, Fatal: r.times.last.IsZero()}
}

func (r *Reader) doubt(rec Record, s *spot, o omission) {
	if !r.doubts.warned {
		r.note(rec.Line, "%s, which is taken to be no part of the time", o.cause(s))
	}
	r.doubts.warned = true
}

// widening says how to take the omitted text in.
func (r *Reader) widening(s *spot, o omission) string {
	switch {
	case r.opts.key != "":
		return fmt.Sprintf("use --time-key %q", r.opts.key+","+string(o.column))
	case r.opts.regex != nil:
		return "widen the group of --time-regex to take it in"
	}
	first, last := r.opts.first, r.opts.last
	// The letter stands for the time's own field, which may run on into the text beside it.
	if i := bytes.Index(s.after[:min(len(s.after), nearby)], o.text); i >= 0 {
		last += len(bytes.Fields(fmt.Appendf(nil, "t%s", s.after[:i+len(o.text)]))) - 1
	} else {
		first -= len(bytes.Fields(fmt.Appendf(nil, "%st", s.before[bytes.LastIndex(s.before, o.text):]))) - 1
	}
	if first == r.opts.first && last == r.opts.last {
		return "take it in with --time-regex and --time-format"
	}
	return fmt.Sprintf("use --time-field %d-%d", first, last)
}

func (r *Reader) zoneAdvice(s *spot, o omission) string {
	const otherwise = "; if it is no zone, give both --tz and a --time-format pattern"
	if _, exact := exactOffset(o.text); exact {
		return r.widening(s, o) + otherwise
	}
	return "that is not the zone of --tz on this date, so name the zone in full, as in --tz America/Chicago" + otherwise
}
