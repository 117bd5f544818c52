package lines

import (
	"fmt"
	"time"
)

const (
	day = 24 * time.Hour

	// futureSlack is how far ahead of now a line of this year may seem, through
	// clock skew or a zone that was not given. Without it, a line written a
	// moment ago could land in last year.
	futureSlack = 15 * time.Hour
	// A step back of over newYearStep within the calendar is a new year.
	newYearStep = 183 * day
	// A step forward of over stragglerStep is a line of the old year that was
	// written after the first of the new.
	stragglerStep = (366 - 14) * day
	// A step back of over doubtfulStep, but too short for a new year, is noted.
	doubtfulStep = 31 * day

	// leapYear has every date, and so stands in for a year that is not known.
	leapYear = 2000
)

// yearOf returns the year of a time that was written without its year.
func (p *timeParser) yearOf(c civil) (int, *problem) {
	c.year = leapYear
	if !c.valid() {
		return 0, noSuchDate
	}
	switch {
	case p.lastDate.month != 0:
		c.year = yearAfter(p.lastDate, &c)
	case p.year != 0:
		c.year = p.year
	default:
		c.year = p.latestYear(c)
	}
	if !c.valid() {
		return 0, &problem{cause: fmt.Sprintf("falls in %d, which has no 29 February", c.year),
			next: "give the year of the first line with --year", curable: true}
	}
	return c.year, nil
}

type date struct{ year, month, day int }

func yearAfter(last date, c *civil) int {
	from := civil{year: leapYear, month: last.month, day: last.day}
	to := civil{year: leapYear, month: c.month, day: c.day}
	switch step := to.wall().Sub(from.wall()); {
	case step < -newYearStep:
		return last.year + 1
	case step > stragglerStep:
		return last.year - 1
	}
	return last.year
}

// latestYear returns the last year that has c, and not in the future.
func (p *timeParser) latestYear(c civil) int {
	limit := p.now().Add(futureSlack).In(p.zone)
	_, offset := limit.Zone()
	limit = limit.Add(time.Duration(offset) * time.Second).UTC()
	for c.year = limit.Year(); !c.valid() || c.wall().After(limit); {
		c.year--
	}
	return c.year
}
