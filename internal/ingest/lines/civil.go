package lines

import (
	"time"
)

// A civil is a time as it was written.
type civil struct {
	unix time.Time // It is set, and nothing else is, if the time was a Unix time.

	year, month, day            int
	hour, minute, second, nanos int
	offset                      int    // It is in seconds east of UTC.
	zoneName                    []byte // It is what the text calls the zone, which the zone of --tz must bear out.

	hasClock, hasOffset bool
	yearless            bool
	unordered           bool // Day and month are two numbers, in the order written.
}

// isWhole reports whether nothing could be added to c.
func (c *civil) isWhole() bool { return c.hasClock && c.hasOffset && !c.yearless || !c.unix.IsZero() }

func (c *civil) valid() bool {
	// Second 60 is a leap second, which Unix time counts as the next.
	return 1 <= c.month && c.month <= 12 && 1 <= c.day && c.day <= daysIn(c.year, c.month) &&
		c.hour < 24 && c.minute < 60 && c.second <= 60
}

func daysIn(year, month int) int {
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return [...]int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month-1]
}

// wall returns c as if it were in UTC.
func (c *civil) wall() time.Time {
	return time.Date(c.year, time.Month(c.month), c.day, c.hour, c.minute, c.second, c.nanos, time.UTC)
}

// instant places c in time, in zone unless it has an offset. The time before it
// in the input, last, may be zero.
func (c *civil) instant(zone *time.Location, last time.Time) (time.Time, *problem) {
	switch {
	case !c.valid():
		return time.Time{}, noSuchDate
	case c.hasOffset || zone == time.UTC && c.zoneName == nil:
		return c.wall().Add(-time.Duration(c.offset) * time.Second), nil
	}
	// Where clocks change, time.Date picks a side without saying so. Try the
	// offsets of the day before and the day after instead.
	early, earlyFits := c.withOffsetOf(zone, -day)
	late, lateFits := c.withOffsetOf(zone, day)
	// A longer step back than this, in a repeated hour, is the clock's.
	const jitter = 5 * time.Minute
	switch {
	case earlyFits && (!lateFits || last.Sub(early) <= jitter):
		return early, nil
	case lateFits:
		return late, nil
	case c.zoneName != nil:
		return time.Time{}, unknownZone
	case !c.hasClock:
		return early, nil // The day began at one o'clock.
	}
	return time.Time{}, skippedHour
}

// withOffsetOf reads c with the offset that zone has some way off, and reports
// whether the zone's clocks did then show c.
func (c *civil) withOffsetOf(zone *time.Location, away time.Duration) (time.Time, bool) {
	wall := c.wall()
	_, offset := wall.Add(away).In(zone).Zone()
	t := wall.Add(-time.Duration(offset) * time.Second)
	name, actual := t.In(zone).Zone()
	return t, actual == offset && (c.zoneName == nil || namesZone(c.zoneName, name, actual))
}
