package lines

import (
	"math"
	"regexp"
	"strings"
	"time"
)

const (
	yearLength = 365 * day
	// monthLength is a twelfth of the calendar's average year, as in systemd.
	monthLength = 2629800 * time.Second
)

// ageUnits has Go's names and systemd's. It lacks M for a month, which is too easily taken for a minute.
var ageUnits = func() map[string]time.Duration {
	units := map[string]time.Duration{}
	for unit, names := range map[time.Duration]string{
		time.Nanosecond: "ns nsec", time.Microsecond: "us µs μs usec", time.Millisecond: "ms msec",
		time.Second: "s sec secs second seconds", time.Minute: "m min mins minute minutes", time.Hour: "h hr hrs hour hours",
		day: "d day days", 7 * day: "w week weeks", monthLength: "month months", yearLength: "y year years",
	} {
		for name := range strings.FieldsSeq(names) {
			units[name] = unit
		}
	}
	return units
}()

var agePart = regexp.MustCompile(`^\s*([\d.]+)\s*(\pL+)`)

// ParseAge reads a sum of numbers with units, such as 1h30m or "2 days", which may have - before it or "ago" after it.
func ParseAge(text string) (age time.Duration, ok bool) {
	return parseSpan(cutWord(strings.TrimPrefix(strings.TrimSpace(text), "-"), "ago"))
}

// parseWait reads a time ahead, which has + before it or "left" after it.
func parseWait(text string) (wait time.Duration, ok bool) {
	span := cutWord(strings.TrimPrefix(text, "+"), "left")
	wait, ok = parseSpan(span)
	return wait, ok && span != text
}

// cutWord removes a word, in any letter case, from the end of text.
func cutWord(text, word string) string {
	if n := len(text) - len(word); n >= 0 && strings.EqualFold(text[n:], word) {
		return strings.TrimSpace(text[:n])
	}
	return text
}

func parseSpan(text string) (span time.Duration, ok bool) {
	for before := time.Duration(0); text != ""; ok = true {
		m := agePart.FindStringSubmatch(text)
		if m == nil {
			return 0, false
		}
		number, name := m[1], m[2]
		if len(name) > 1 {
			name = strings.ToLower(name)
		}
		unit := ageUnits[name]
		whole, billionths, isNumber := cutNumber([]byte("0" + number))
		if unit == 0 || !isNumber || before == yearLength && name == "m" { // Whoever writes 1y6m means months.
			return 0, false
		}
		fraction := time.Duration(billionths)*(unit/time.Second) + time.Duration(billionths)*(unit%time.Second)/time.Second
		// An age too great for a Duration reaches back past 1970 all the same.
		if room := math.MaxInt64 - span; whole < uint64(room/unit) {
			span += time.Duration(whole)*unit + fraction
		} else {
			span = math.MaxInt64
		}
		text, before = text[len(m[0]):], unit
	}
	return span, ok
}
