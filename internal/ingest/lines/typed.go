package lines

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ParseZone reads a --tz: a name such as Europe/Paris, an offset such as
// +05:30, "local", or "" for UTC.
func ParseZone(name string) (*time.Location, error) {
	var c civil
	if s := (cursor{[]byte(name)}); s.zone(&c) && s.done() && c.zoneName == nil {
		if c.offset == 0 {
			return time.UTC, nil
		}
		return time.FixedZone(name, c.offset), nil
	}
	if strings.EqualFold(name, "local") {
		return time.Local, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("--tz %q is not a known zone; give a name such as Europe/Paris, an offset such as +05:30, UTC or local", name)
	}
	return zone, nil
}

// ParseTime reads a time that a user typed: RFC 3339 or another spelling that
// the auto format knows, a date, a Unix time, "now", a day and clock such as
// "yesterday 10:00", or an age such as 15m or "2 hours ago". A time without a zone is in zone, where nil is UTC. The result is in UTC.
func ParseTime(text string, now time.Time, zone *time.Location) (time.Time, error) {
	text = strings.TrimSpace(text)
	t, p := parseTyped(text, now, zone)
	if p == nil && (t.Before(minTime) || t.After(maxTime)) {
		p = outOfRange
	}
	if p != nil {
		return time.Time{}, fmt.Errorf("%s %s; write a time such as 2024-03-15T10:20:30Z, a date such as 2024-03-15, "+
			"a Unix time, now, today, yesterday, 10:00, or an age such as 15m or '2 hours ago'", quote([]byte(text)), p.cause)
	}
	return t.UTC(), nil
}

func parseTyped(text string, now time.Time, zone *time.Location) (time.Time, *problem) {
	if strings.EqualFold(text, "now") {
		return now, nil
	}
	if age, ok := ParseAge(text); ok {
		return now.Add(-age), nil
	}
	if wait, ok := parseWait(text); ok {
		return now.Add(wait), nil
	}
	parser := timeParser{timeOptions: timeOptions{zone: cmp.Or(zone, time.UTC)}}
	if c, ok := scanNearDay(text, now.In(parser.zone)); ok {
		return parser.resolve(&c, []byte(text))
	}
	t, p := parser.parse([]byte(text))
	if p != notUnix && p != serialDate {
		return t, p
	}
	// Someone who types a small number means it, unlike a field picked by mistake.
	if year, _ := strconv.Atoi(text); firstYear <= year && year <= lastYear {
		return t, &problem{cause: "may be a year or a Unix time"}
	}
	return parseUnix([]byte(text), time.Second)
}

var nearDays = map[string]int{"yesterday": -1, "today": 0, "tomorrow": 1}

// scanNearDay reads yesterday, today or tomorrow, or a clock, or both, with an optional zone. It
// counts days on the calendar, which are not all 24 hours long.
func scanNearDay(text string, now time.Time) (c civil, ok bool) {
	s := cursor{[]byte(text)}
	word := s.wordAhead()
	days, named := nearDays[strings.ToLower(string(word))]
	if named {
		s.rest = s.rest[len(word):]
		s.spaces()
	}
	if s.digitsAhead() > 0 || !named {
		if !bytes.ContainsRune(s.rest[:min(len(s.rest), len("15:"))], ':') || !s.clock(&c) {
			return c, false
		}
	}
	if !s.zone(&c) || !s.done() {
		return c, false
	}
	if c.hasOffset {
		now = now.In(time.FixedZone("", c.offset))
	}
	year, month, day := time.Date(now.Year(), now.Month(), now.Day()+days, 0, 0, 0, 0, time.UTC).Date()
	c.year, c.month, c.day = year, int(month), day
	return c, true
}
