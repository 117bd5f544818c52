package lines

import (
	"cmp"
	"fmt"
	"regexp"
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
// the auto format knows, a date, a Unix time, "now", or an age such as 15m or
// 2d. A time without a zone is in zone, where nil is UTC. The result is in UTC.
func ParseTime(text string, now time.Time, zone *time.Location) (time.Time, error) {
	text = strings.TrimSpace(text)
	t, p := parseTyped(text, now, zone)
	if p == nil && (t.Before(minTime) || t.After(maxTime)) {
		p = outOfRange
	}
	if p != nil {
		return time.Time{}, fmt.Errorf("%s %s; write a time such as 2024-03-15T10:20:30Z, a date such as 2024-03-15, "+
			"a Unix time, now, or an age such as 15m or 2d", quote([]byte(text)), p.cause)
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
	parser := timeParser{timeOptions: timeOptions{zone: cmp.Or(zone, time.UTC)}}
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

var agePattern = regexp.MustCompile(`^-?(?:([\d.]+)y)?(?:([\d.]+)w)?(?:([\d.]+)d)?((?:[\d.]+(?:h|m|s|ms|us|µs|ns))*)(?:ago)?$`)

// ParseAge reads a Go duration that may start with years of 365 days, weeks and days.
func ParseAge(text string) (age time.Duration, ok bool) {
	m := agePattern.FindStringSubmatch(strings.ReplaceAll(text, " ", ""))
	// Whoever writes 1y6m means months.
	if m == nil || m[1] != "" && m[2]+m[3] == "" && strings.HasSuffix(m[4], "m") && !strings.Contains(m[4], "h") {
		return 0, false
	}
	for _, part := range []struct {
		text, unit string
		times      time.Duration
	}{{m[1], "h", 365 * 24}, {m[2], "h", 7 * 24}, {m[3], "h", 24}, {m[4], "", 1}} {
		if part.text == "" {
			continue
		}
		d, err := time.ParseDuration(part.text + part.unit)
		if err != nil {
			return 0, false
		}
		// An age too great for a Duration reaches back past 1970 all the same.
		age += min(d, (maxTime.Sub(minTime)-age)/part.times) * part.times
		ok = true
	}
	return age, ok
}
