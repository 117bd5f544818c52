package lines

import (
	"bytes"
	"math"
	"slices"
	"time"
)

// unix1990 is where guessing a unit starts. From there to 2262 the ranges of
// the units are far apart, and counters and packed dates fall below or between.
const unix1990 = 631152000

// Spreadsheets count days from 1900. These are the years 1990 and 2100.
const firstSerial, lastSerial = 32874, 73051

func (p *timeParser) scanUnix(text []byte) (time.Time, *problem) {
	if p.layout.unit != 0 {
		return parseUnix(text, p.layout.unit)
	}
	return guessUnix(text)
}

// scanExponent reads a Unix time such as 1.710512430125e+09 by moving its point, since a float64 would change its last digits.
func (p *timeParser) scanExponent(text []byte) (t time.Time, prob *problem) {
	const mostPlaces, digitsInSeconds = 19, 10
	s := cursor{text}
	if s.digitsAhead() != 1 || len(text) > longestTime {
		return t, notATime
	}
	digits := append(p.scratch[:0], s.accept("0123456789"))
	if s.accept(".,") != 0 {
		n := s.digitsAhead()
		digits, s.rest = append(digits, s.rest[:n]...), s.rest[n:]
	}
	var places int
	hasExponent := s.accept("eE") != 0
	s.accept("+")
	if !hasExponent || !s.number(&places, 1, 3) || !s.done() || places > mostPlaces {
		return t, notATime
	}
	precise := len(digits) >= digitsInSeconds
	for len(digits) <= places+1 {
		digits = append(digits, '0')
	}
	p.scratch = slices.Insert(digits, places+1, '.')
	t, prob = p.scanUnix(p.scratch)
	if prob != nil {
		return t, prob
	}
	// A program that has once written all the digits leaves out only zeros.
	p.exactExponents = p.exactExponents || precise
	if !p.exactExponents {
		return t, roundedUnix
	}
	return t, nil
}

func guessUnix(text []byte) (time.Time, *problem) {
	whole, _, _ := cutNumber(text)
	for unit := time.Second; unit > 0; unit /= 1000 {
		if unix1990*uint64(time.Second/unit) <= whole && whole <= uint64(math.MaxInt64/unit) {
			return parseUnix(text, unit)
		}
	}
	if firstSerial <= whole && whole <= lastSerial && text[0] != '0' {
		return time.Time{}, serialDate
	}
	return time.Time{}, notUnix
}

// parseUnix reads a decimal number of units, exactly.
func parseUnix(text []byte, unit time.Duration) (time.Time, *problem) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	whole, billionths, ok := cutNumber(digits)
	if !ok {
		return time.Time{}, notATime
	}
	if negative || whole > uint64(math.MaxInt64/unit) {
		return time.Time{}, outOfRange
	}
	return time.Unix(0, int64(whole)*int64(unit)).Add(time.Duration(billionths) * unit / time.Second), nil
}

func isNumber(text []byte) bool {
	_, _, ok := cutNumber(text)
	return ok
}

// cutNumber reads digits and an optional fraction. The whole part saturates.
func cutNumber(text []byte) (whole uint64, billionths int, ok bool) {
	i := 0
	for ; i < len(text) && isDigit(text[i]); i++ {
		if whole > math.MaxInt64/10 {
			whole = math.MaxUint64
		} else {
			whole = whole*10 + uint64(text[i]-'0')
		}
	}
	s := cursor{text[i:]}
	billionths = s.fraction()
	return whole, billionths, i > 0 && s.done()
}

// isCompactDate reports whether a number has the form YYYYMMDD or
// YYYYMMDDhhmmss. No Unix time from 1990 on does.
func isCompactDate(number []byte) bool {
	s := cursor{number}
	if n := s.digitsAhead(); n != 8 && n != 14 {
		return false
	}
	year := s.take(4)
	return firstYear <= year && year <= lastYear
}
