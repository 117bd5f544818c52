package lines

import "bytes"

const secondsPerMinute, secondsPerHour = 60, 3600

var (
	monthNames = []string{"january", "february", "march", "april", "may", "june", "july",
		"august", "september", "october", "november", "december"}
	dayNames = []string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
)

// scanCivil reads the usual spellings of a date with an optional clock and
// zone. It is one pass, where trying layouts in turn would allocate an error
// for each miss.
func scanCivil(text []byte, c *civil) *problem {
	s := &cursor{text}
	if n := s.digitsAhead(); 0 < n && n <= 2 && n < len(text) && text[n] == ':' { // 15:04:05 MST Mon Jan 2 2006
		if !s.clock(c) {
			return notATime
		}
		if zone := zoneAhead(s.rest); zone != nil && bytes.HasPrefix(s.rest, zone) {
			(&cursor{zone}).zone(c)
			s.rest = s.rest[len(zone):]
		}
		s.gap()
	}
	s.weekday()
	if p := s.date(c); p != nil {
		return p
	}
	if !s.done() && !c.hasClock && !s.clock(c) {
		return notATime
	}
	s.trailingYear(c) // Mon Jan 2 15:04:05 2006 -0700
	if !s.zone(c) {
		return notATime
	}
	s.trailingYear(c) // Mon Jan 2 15:04:05 MST 2006
	if !s.done() || c.yearless && !c.hasClock {
		return notATime
	}
	return nil
}

func (s *cursor) weekday() {
	if s.name(dayNames) != 0 {
		s.accept(",.")
		s.spaces()
	}
}

// gap passes over what stands between a date and a clock that are set off from each other.
func (s *cursor) gap() {
	for !s.done() && !isDigit(s.rest[0]) && (s.accept(" \t[]()|;,\"") != 0 || s.literal("- ")) {
	}
	s.spaces()
}

func (s *cursor) date(c *civil) *problem {
	ok := false
	switch s.digitsAhead() {
	case 0:
		ok = s.monthFirst(c)
	case 1, 2:
		return s.yearLast(c)
	case 4:
		ok = s.yearFirst(c)
	case 8, 14:
		c.year, c.month, c.day, ok = s.take(4), s.take(2), s.take(2), true
	}
	if !ok {
		return notATime
	}
	return nil
}

// yearFirst reads 2006-01-02, 2006/1/2 and 2006-Jan-02.
func (s *cursor) yearFirst(c *civil) bool {
	c.year = s.take(4)
	separator := s.accept("-/. ")
	c.month = s.name(monthNames)
	if c.month == 0 && (separator == ' ' || !s.number(&c.month, 1, 2)) {
		return false
	}
	return separator != 0 && s.accept("-/. ") == separator && s.number(&c.day, 1, 2)
}

// yearLast reads 2 Jan 2006, 02/Jan/2006, and 02/01/2006 in either order.
func (s *cursor) yearLast(c *civil) *problem {
	s.number(&c.day, 1, 2)
	s.ordinal()
	separator := s.accept("-/. ")
	s.spaces()
	c.month = s.name(monthNames)
	c.unordered = c.month == 0
	if !c.unordered {
		s.accept("-/.,")
		s.spaces()
	} else if separator == ' ' || !s.number(&c.month, 1, 2) || s.accept("-/.") != separator {
		return notATime
	}
	switch {
	case s.number(&c.year, 4, 4):
		return nil
	case s.digitsAhead() == 2:
		return shortYear
	}
	return notATime
}

// monthFirst reads Jan 2, 2006 and Jan 2.
func (s *cursor) monthFirst(c *civil) bool {
	c.month = s.name(monthNames)
	s.accept("-/.")
	s.spaces()
	if c.month == 0 || !s.number(&c.day, 1, 2) {
		return false
	}
	s.ordinal()
	s.accept("-/,")
	s.spaces()
	c.yearless = !s.number(&c.year, 4, 4)
	return true
}

func (s *cursor) ordinal() {
	_ = s.literal("st") || s.literal("nd") || s.literal("rd") || s.literal("th")
}

func (s *cursor) trailingYear(c *civil) {
	if c.yearless {
		s.spaces()
		c.yearless = !s.number(&c.year, 4, 4)
	}
}

// clock reads 15:04, 15:04:05.999, 15.04.05 and 150405, with what joins them to
// the date and any AM or PM.
func (s *cursor) clock(c *civil) bool {
	joint := s.accept("Tt:_-,")
	s.gap()
	if s.digitsAhead() == 0 {
		s.weekday()
		s.gap()
	}
	if s.literal("at") {
		s.spaces()
	}
	c.hasClock = true
	if s.digitsAhead() == 6 {
		c.hour, c.minute, c.second = s.take(2), s.take(2), s.take(2)
		c.nanos = s.fraction()
		return true
	}
	if !s.number(&c.hour, 1, 2) {
		return false
	}
	separator := s.accept(":.-")
	if separator == 0 || !s.number(&c.minute, 2, 2) {
		return false
	}
	if !s.done() && s.rest[0] == separator {
		s.rest = s.rest[1:]
		if !s.number(&c.second, 2, 2) {
			return false
		}
		c.nanos = s.fraction()
	} else if separator != ':' || joint == '-' {
		return false // 2006-01-02-07:00 may be a date and an offset.
	}
	return s.meridiem(c)
}

func (s *cursor) meridiem(c *civil) bool {
	s.spaces()
	if s.done() || s.rest[0]|lowerCaseBit != 'a' && s.rest[0]|lowerCaseBit != 'p' {
		return true
	}
	switch {
	case s.literal("am") || s.literal("a.m."):
		if c.hour > 12 {
			return false
		}
		c.hour %= 12
	case s.literal("pm") || s.literal("p.m."):
		if c.hour == 0 {
			return false
		}
		if c.hour < 12 {
			c.hour += 12
		}
	}
	return true
}

// zone reads Z, UTC, +01:00, GMT+1 or an abbreviation, if the time has a zone.
func (s *cursor) zone(c *civil) bool {
	s.spaces()
	if s.done() {
		return true
	}
	c.hasOffset = s.literal("z") || s.literal("utc") || s.literal("gmt") || s.literal("ut")
	s.spaces()
	if s.done() {
		return true
	}
	if sign := s.accept("+-"); sign != 0 {
		c.hasOffset = true
		return s.offset(c, sign)
	}
	if word := s.wordAhead(); !c.hasOffset && len(word) > 0 {
		c.zoneName, s.rest = word, s.rest[len(word):]
	}
	s.zoneComment(c)
	return true
}

func (s *cursor) offset(c *civil, sign byte) bool {
	var hours, minutes int
	if s.digitsAhead() == 4 {
		hours, minutes = s.take(2), s.take(2)
	} else if !s.number(&hours, 1, 2) || s.accept(":") != 0 && !s.number(&minutes, 2, 2) {
		return false
	}
	c.offset = hours*secondsPerHour + minutes*secondsPerMinute
	if sign == '-' {
		c.offset = -c.offset
	}
	s.zoneComment(c)
	return hours < 24 && minutes < 60
}

// zoneComment passes over a name that only repeats the offset, as in Go's
// +0100 CET, JavaScript's (Central European Time) and Java's [Europe/Paris].
func (s *cursor) zoneComment(c *civil) {
	s.spaces()
	if !c.hasOffset {
		return
	}
	word := s.wordAhead()
	switch {
	case s.accept("([") != 0:
		s.rest = nil
	case len(word) > 2 && !bytes.ContainsFunc(word, func(r rune) bool { return r >= 'a' }):
		s.rest = s.rest[len(word):]
	}
}
