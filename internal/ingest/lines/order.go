package lines

import (
	"fmt"
	"regexp"
	"strings"
)

// A dateOrder says how to read a date such as 02/01/2006.
type dateOrder uint8

const (
	orderUnknown dateOrder = iota
	dayFirst
	monthFirst
)

// resolveOrder puts c's day and month in the order known from earlier dates, or
// else in the only possible order.
func (c *civil) resolveOrder(order dateOrder, text []byte) (dateOrder, *problem) {
	shown := orderUnknown
	switch {
	case c.day > 12 && c.month > 12:
		return order, noSuchDate
	case c.day > 12:
		shown = dayFirst
	case c.month > 12:
		shown = monthFirst
	}
	switch {
	case order == orderUnknown && shown == orderUnknown:
		return order, ambiguousOrder(text)
	case order == orderUnknown:
		order = shown
	case shown != orderUnknown && shown != order:
		return order, mixedOrder
	}
	if order == monthFirst {
		c.day, c.month = c.month, c.day
	}
	return order, nil
}

var mixedOrder = &problem{cause: "has day and month in the other order than the dates before it",
	next: "correct it, or load the two kinds apart", curable: true}

var unorderedParts = regexp.MustCompile(
	`^(\D*)\d+(.)\d+.\d{4}(?:(\D+)\d+(.)\d\d(.\d\d)?([.,]\d+)?(\s*(?i:[ap]m))?(\s*(?:Z|[+-][\d:]+))?(\s*[A-Z]+)?)?(.*)$`)

// ambiguousOrder spells out the two patterns that would read text.
func ambiguousOrder(text []byte) *problem {
	prefix, separator, rest := "", "/", " %H:%M:%S"
	if m := unorderedParts.FindStringSubmatch(string(text)); m != nil {
		prefix, separator, rest = m[1], m[2], clockPattern(m[3:10])+m[10]
	}
	spell := func(a, b string) string {
		return fmt.Sprintf("%q", prefix+a+separator+b+separator+"%Y"+rest)
	}
	return &problem{cause: "is ambiguous: the day or the month may come first", curable: true,
		next: fmt.Sprintf("use --time-format %s for day first, or %s for month first", spell("%d", "%m"), spell("%m", "%d"))}
}

// clockPattern takes the groups of unorderedParts from the joint to the zone.
func clockPattern(m []string) string {
	joint, separator, second, fraction, meridiem, offset, name := m[0], m[1], m[2], m[3], m[4], m[5], m[6]
	if joint == "" {
		return ""
	}
	pattern := joint + "%H" + separator + "%M"
	if meridiem != "" {
		pattern = joint + "%I" + separator + "%M"
	}
	if second != "" {
		pattern += separator + "%S"
	}
	if fraction != "" {
		pattern += fraction[:1] + "%f"
	}
	for _, part := range [][2]string{{meridiem, "%p"}, {offset, "%z"}, {name, "%Z"}} {
		if text, directive := part[0], part[1]; text != "" {
			pattern += strings.TrimSuffix(text, strings.TrimSpace(text)) + directive
		}
	}
	return pattern
}
