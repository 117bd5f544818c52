package lines

import "time"

// stampLead is how far ahead of its arrival a stamp without a year is put down
// to the sender's clock, and not to the year before.
const stampLead = 30 * day

// ParseStamp reads the time in a message that has just arrived, in any spelling
// that the syslog format knows. The arrival decides a missing year, and which
// pass of a repeated hour is meant.
func ParseStamp(text []byte, arrival time.Time, zone *time.Location) (_ time.Time, ok bool) {
	horizon := func() time.Time { return arrival.Add(stampLead) }
	parser := timeParser{timeOptions: timeOptions{layout: layout{syslog: true}, zone: zone, now: horizon}, last: arrival}
	t, p := parser.parse(text)
	return t, p == nil
}

// IsZoneName reports whether a word is a common abbreviation of a zone.
func IsZoneName(word []byte) bool {
	_, known := abbreviations[string(word)]
	return known
}
