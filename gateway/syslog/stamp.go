package syslog

import (
	"bytes"
	"regexp"
	"strconv"
	"time"

	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

const (
	// maxStampBytes bounds the search for the end of a clock.
	maxStampBytes = 48

	monthAndDay = `[A-Za-z]{3} +\d\d?`
	clock       = ` +\d\d?:\d\d:\d\d`
	// usualStamps is the time of RFC 3164, also with a year before the clock, and that of RFC 3339.
	usualStamps = monthAndDay + `(?: \d{4})?` + clock + `|\d{4}-\d\d-\d\dT`
	// otherStamps begin with the year or the day of the week.
	otherStamps = `(?:(?:\d{4}|Mon|Tue|Wed|Thu|Fri|Sat|Sun) ` + monthAndDay + `|\d{4}[-/]\d\d?[-/]\d\d?)` + clock
)

var (
	// These say where a clock ends, whether or not the time is valid.
	usualStamp = regexp.MustCompile(`^ ?(?:` + usualStamps + `)[^ ]*`)
	otherStamp = regexp.MustCompile(`^ ?(?:` + otherStamps + `)[^ ]*`)

	dateWithYear = regexp.MustCompile(`^[^:]*\d{4}`)
	offset       = regexp.MustCompile(`^(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?$`)
	colonMillis  = regexp.MustCompile(`( \d\d:\d\d:\d\d):(\d{3})`)
	unixStamp    = regexp.MustCompile(`^\d{10}\.\d{1,9}$`)
)

// cutStamp divides text after the time that it begins with. A year and a zone may follow the clock, in either order.
func cutStamp(text []byte, arrival time.Time) (stamp, rest []byte, usual bool) {
	start := text[:min(len(text), maxStampBytes)]
	stamp = usualStamp.Find(start)
	usual = stamp != nil
	if !usual {
		stamp = otherStamp.Find(start)
	}
	rest = text[len(stamp):]
	for range 2 {
		if stamp == nil || bytes.HasSuffix(stamp, []byte(":")) {
			break
		}
		word, after := cutWord(rest)
		bare, closed := bytes.CutSuffix(word, []byte(":"))
		next, _ := cutWord(after)
		addsYear := isYear(bare, arrival) && !dateWithYear.Match(stamp)
		if !addsYear && !isZone(bare, !closed && isTag(next)) {
			break
		}
		stamp, rest = bytes.TrimRight(text[:len(text)-len(after)], " "), after
	}
	return stamp, rest, usual
}

// isYear takes other numbers for hosts, since switches are often named after their model.
func isYear(word []byte, arrival time.Time) bool {
	if len(word) != len("2006") || !isDigit(word[0]) {
		return false
	}
	year, _ := strconv.Atoi(string(word))
	return time.Unix(0, 0).UTC().Year() <= year && year <= arrival.Year()+1
}

// isZone takes an abbreviation for the host if it stands where a host should. Huawei adds DST to an offset.
func isZone(word []byte, beforeTag bool) bool {
	name := string(word)
	return name == "UTC" || name == "GMT" || offset.Match(word) || !beforeTag && (lines.IsZoneName(word) || name == "DST")
}

// parseStamp returns the zero time for a stamp that it cannot read.
func parseStamp(stamp []byte, arrival time.Time, zone *time.Location) time.Time {
	t, ok := lines.ParseStamp(stamp, arrival, zone)
	switch {
	case ok:
	case colonMillis.Match(stamp): // H3C and HPE write a colon for the decimal point.
		t, _ = lines.ParseStamp(colonMillis.ReplaceAll(stamp, []byte("$1.$2")), arrival, zone)
	case unixStamp.Match(stamp): // Meraki writes seconds since 1970.
		if since, err := time.ParseDuration(string(stamp) + "s"); err == nil {
			t = time.Unix(0, 0).Add(since).UTC()
		}
	}
	return t
}
