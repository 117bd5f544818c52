package lines

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"time"
)

// An event's time is a non-negative int64 of nanoseconds.
const (
	firstYear = 1970
	lastYear  = 2262
)

// longestTime bounds the bytes of a time as it is written.
const longestTime = 256

var (
	minTime = time.Unix(0, 0)
	maxTime = time.Unix(0, math.MaxInt64)
)

// A layout is a --time-format. The zero value is auto.
type layout struct {
	unit    time.Duration // It is the unit of a Unix time.
	syslog  bool
	pattern *pattern
}

var namedLayouts = map[string]layout{
	"":       {},
	"auto":   {},
	"unix":   {unit: time.Second},
	"unixms": {unit: time.Millisecond},
	"unixus": {unit: time.Microsecond},
	"unixns": {unit: time.Nanosecond},
	"syslog": {syslog: true},
}

func parseLayout(s string) (layout, error) {
	if l, ok := namedLayouts[strings.ToLower(s)]; ok {
		return l, nil
	}
	if !strings.Contains(s, "%") {
		return layout{}, fmt.Errorf("--time-format %q is unknown; "+
			"use auto, unix, unixms, unixus, unixns, syslog or a strftime pattern such as '%%Y-%%m-%%d %%H:%%M:%%S'", s)
	}
	p, err := compilePattern(s)
	return layout{pattern: p}, err
}

func (l layout) yearless() bool { return l.syslog || l.pattern != nil && !l.pattern.hasYear }

type timeOptions struct {
	layout    layout
	year      int // It is the year of the first time, if times have none. With 0, now decides.
	zone      *time.Location
	zoneGiven bool
	now       func() time.Time
	// exactExponents means that a number such as 1.71e+09 is known not to have been rounded.
	exactExponents bool
	// inParts means that other parsers will read the later times, and will not know what order of day and month the first one showed.
	inParts bool
}

// A timeParser reads the times of one input in order, as earlier times decide
// what later times leave open: the year, the order of day and month, and which
// pass of a repeated hour is meant.
type timeParser struct {
	timeOptions
	last     time.Time // It is zero before the first time.
	lastDate date
	order    dateOrder
	scratch  []byte
}

func (p *timeParser) parse(text []byte) (time.Time, *problem) {
	var c civil
	if prob := p.scan(text, &c); prob != nil {
		return time.Time{}, prob
	}
	return p.resolve(&c, text)
}

// scan reads what text says into c, without regard to the times before it.
func (p *timeParser) scan(text []byte, c *civil) (prob *problem) {
	if p.layout.pattern != nil {
		*c, prob = p.layout.pattern.scan(text, &p.scratch)
		return prob
	}
	*c = civil{}
	bare := unwrap(text)
	if p.layout.unit != 0 || !p.layout.syslog && isNumber(bare) && !isCompactDate(bare) {
		c.unix, prob = p.scanUnix(bare)
	} else {
		prob = scanCivil(bare, c)
	}
	if prob == notATime && !p.layout.syslog {
		c.unix, prob = p.scanExponent(bare)
	}
	return prob
}

// isMismatch reports whether prob says that a text does not even have the form of a time.
func (p *timeParser) isMismatch(prob *problem) bool {
	return prob == notATime || p.layout.pattern != nil && prob == p.layout.pattern.mismatch
}

// resolve returns the time that scan has read from text, and remembers it. It changes c.
func (p *timeParser) resolve(c *civil, text []byte) (t time.Time, prob *problem) {
	t = c.unix
	if t.IsZero() {
		t, prob = p.complete(c, text)
	}
	switch {
	case prob != nil:
		return time.Time{}, prob
	case t.Before(minTime) || t.After(maxTime):
		return time.Time{}, outOfRange
	}
	p.last = t.UTC()
	return p.last, nil
}

// complete fills in what c leaves open, and remembers it if that gives a time.
func (p *timeParser) complete(c *civil, text []byte) (t time.Time, prob *problem) {
	order := p.order
	if c.unordered && p.inParts && p.last.IsZero() {
		prob = ambiguousOrder(text)
		prob.cause = "has its day and month as numbers, and not every date will show their order"
		return t, prob
	}
	if c.unordered {
		order, prob = c.resolveOrder(order, text)
		if prob != nil {
			return t, prob
		}
	}
	if c.yearless {
		if !p.layout.yearless() {
			return t, noYear
		}
		c.year, prob = p.yearOf(*c)
		if prob != nil {
			return t, prob
		}
	}
	t, prob = c.instant(p.zone, p.last)
	if prob == nil {
		p.order, p.lastDate = order, date{c.year, c.month, c.day}
	}
	return t, prob
}

// unwrap removes the brackets, quotes and punctuation that set a time off from
// its line, and the mark that starts each of several joined files.
func unwrap(text []byte) []byte {
	if n := len(text); n > 0 && isDigit(text[0]) && (isDigit(text[n-1]) || text[n-1] == 'Z') {
		return text
	}
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte(bom)))
	return bytes.TrimRight(bytes.TrimLeft(text, `[(<"' `), `])>"' ,:;|`)
}
