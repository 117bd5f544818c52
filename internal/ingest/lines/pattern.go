package lines

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unsafe"

	"github.com/itchyny/timefmt-go"
)

// A pattern is a strftime format. timefmt reads it, but rolls 30 February into
// March, takes unknown zones for UTC and stops at microseconds; this file makes
// up for these faults. It relies on a repeated directive overriding the earlier directive.
type pattern struct {
	format      string
	dayProbe    string // It is format, overridden so that no day can roll over.
	hasYear     bool
	hasClock    bool
	hasOffset   bool
	hasZoneName bool
	hasFraction bool
	hasMonthDay bool
	hasYearDay  bool
	mismatch    *problem
}

var directive = regexp.MustCompile(`%[-:]*.`)

func compilePattern(format string) (*pattern, error) {
	var letters string
	p := &pattern{mismatch: &problem{cause: fmt.Sprintf("does not fit the pattern %q", format), next: notATime.next}}
	p.format = directive.ReplaceAllStringFunc(format, func(d string) string {
		letters += d[len(d)-1:]
		return strings.Replace(d, "%-", "%", 1) // Padding is optional anyway.
	})
	has := func(set string) bool { return strings.ContainsAny(letters, set) }
	p.hasOffset, p.hasZoneName, p.hasFraction = has("zs"), has("Z+"), has("f")
	p.hasMonthDay, p.hasYearDay = has("deFDxcv+"), has("j")

	sample := time.Date(2021, time.November, 23, 15, 4, 5, 0, time.UTC)
	t, err := timefmt.Parse(timefmt.Format(sample, p.format), p.format)
	p.hasYear, p.hasClock = t.Year() == sample.Year(), t.Hour() == sample.Hour()
	switch {
	case err != nil:
		return nil, fmt.Errorf("--time-format %q cannot be used (%w); see strptime(3), and write a fraction as %%f", format, err)
	case t.Month() != sample.Month() || t.Day() != sample.Day() || !p.hasYear && !p.hasMonthDay:
		return nil, fmt.Errorf("--time-format %q does not give a date; it needs the month and the day, as %%m and %%d", format)
	case t.Hour() == sample.Hour()-12:
		return nil, fmt.Errorf("--time-format %q has a 12-hour clock without AM or PM; add %%p, or use %%H", format)
	}
	if !p.hasYear {
		p.format += "|%Y"
	}
	p.dayProbe = p.format + "|%m %S"
	return p, nil
}

// scan reads text, or failing that what is inside its brackets.
func (p *pattern) scan(text []byte, scratch *[]byte) (civil, *problem) {
	c, prob := p.scanExactly(text, scratch)
	if bare := unwrap(text); prob == p.mismatch && len(bare) < len(text) {
		return p.scanExactly(bare, scratch)
	}
	return c, prob
}

func (p *pattern) scanExactly(text []byte, scratch *[]byte) (civil, *problem) {
	if len(text) > longestTime {
		return civil{}, p.mismatch
	}
	var nanos int
	*scratch = append((*scratch)[:0], text...)
	if p.hasFraction {
		*scratch, nanos = cutNanos(*scratch)
	}
	if !p.hasYear {
		*scratch = append(*scratch, "|2000"...) // The year is leapYear.
	}
	t, err := strptime(*scratch, p.format)
	if err != nil {
		return civil{}, p.mismatch
	}
	if p.rolledOver(t, scratch) {
		return civil{}, noSuchDate
	}
	return p.civil(t.Add(time.Duration(nanos)))
}

func strptime(text []byte, format string) (time.Time, error) {
	// timefmt copies whatever it keeps of the text.
	return timefmt.ParseInLocation(unsafe.String(unsafe.SliceData(text), len(text)), format, time.UTC)
}

// rolledOver reports whether t is early in a month only because the text has a
// day past the end of the month before.
func (p *pattern) rolledOver(t time.Time, text *[]byte) bool {
	switch {
	case p.hasMonthDay && t.Day() <= 3:
		*text = append(*text, "|01 00"...)
		written, err := strptime(*text, p.dayProbe)
		leapSecond := written.Day() == t.Add(-time.Second).Day()
		return err != nil || written.Day() != t.Day() && !leapSecond
	case p.hasYearDay && t.YearDay() == 1:
		*text = append(*text, "|2000"...)
		written, err := strptime(*text, p.format+"|%Y")
		return err != nil || written.YearDay() != 1
	}
	return false
}

func (p *pattern) civil(t time.Time) (civil, *problem) {
	c := civil{nanos: t.Nanosecond(), hasClock: p.hasClock, hasOffset: p.hasOffset, yearless: !p.hasYear}
	year, month, day := t.Date()
	c.year, c.month, c.day = year, int(month), day
	c.hour, c.minute, c.second = t.Clock()
	switch name, offset := t.Zone(); {
	case p.hasOffset:
		c.offset = offset
	case p.hasZoneName:
		if s := (cursor{[]byte(name)}); !s.zone(&c) || !s.done() {
			return c, unknownZone
		}
	}
	return c, nil
}

// cutNanos removes the digits past the sixth from the last fraction in text,
// and returns their value.
func cutNanos(text []byte) (_ []byte, nanos int) {
	const microDigits = 6
	point := bytes.LastIndexAny(text, ".,")
	if point < 0 {
		return text, 0
	}
	digits := (&cursor{text[point+1:]}).digitsAhead()
	if digits <= microDigits || digits > nanoDigits {
		return text, 0
	}
	s := cursor{text[point:]}
	nanos = s.fraction() % int(time.Microsecond)
	return append(text[:point+1+microDigits], s.rest...), nanos
}
