package lines

import (
	"regexp"
	"slices"
	"strings"
)

// abbreviations has the commonest meaning of each abbreviation of a zone, in seconds east of UTC. Many
// have other meanings too, so this never places a time. It tells a zone from a word, and confirms a --tz.
var abbreviations = func() map[string]int {
	offsets := map[string]int{}
	for hours, names := range map[float64]string{
		-11: "SST", -10: "HST", -9: "AKST HDT", -8: "PST AKDT", -7: "MST PDT", -6: "CST MDT", -5: "EST CDT COT PET",
		-4: "AST EDT CLT VET", -3.5: "NST", -3: "ADT ART BRT CLST", -2.5: "NDT", -2: "BRST",
		0: "UTC GMT Z WET", 1: "CET MET MEZ BST WAT WEST", 2: "CEST MEST MESZ EET CAT SAST", 3: "EEST EAT IDT MSK TRT", 3.5: "IRST",
		4: "GST MSD", 5: "PKT", 5.5: "IST", 5.75: "NPT", 7: "ICT WIB", 8: "AWST HKT MYT PHT SGT WITA", 9: "JST KST WIT", 9.5: "ACST",
		10: "AEST ChST", 10.5: "ACDT", 11: "AEDT", 12: "NZST", 13: "NZDT",
	} {
		for name := range strings.FieldsSeq(names) {
			offsets[name] = int(hours * secondsPerHour)
		}
	}
	return offsets
}()

// A bare count of hours needs its leading zero, or any small number with a sign would be an offset.
var offsetAhead = regexp.MustCompile(`^(?:(?:UTC|GMT)[+-]\d\d?(?::?\d\d)?|[+-](?:(?:0\d|1[0-4]):?(?:00|30|45)|0\d))`)

var regionAhead = regexp.MustCompile(`^(?:Africa|America|Antarctica|Asia|Atlantic|Australia|Europe|Indian|Pacific|US)(?:/[A-Z][A-Za-z_-]+)+`)

// alsoWords are the abbreviations that a message may well begin with, unless they are in capitals.
var alsoWords = strings.Fields("Z ART AST CAT COT EAT EST IST MET PET VET WAT WEST WET WIT")

// abbreviated returns the commonest offset of an abbreviation.
func abbreviated(word []byte) (seconds int, known bool) {
	const longest = 4
	if seconds, known = abbreviations[string(word)]; known || len(word) > longest {
		return seconds, known
	}
	capitals := strings.ToUpper(string(word))
	seconds, known = abbreviations[capitals]
	return seconds, known && !slices.Contains(alsoWords, capitals)
}

// zoneAhead returns the abbreviation, name or offset with which text begins, after any punctuation, or else nil.
func zoneAhead(text []byte) []byte {
	s := cursor{text}
	for s.accept(" \t[]()|;,\"") != 0 {
	}
	zone := s.wordAhead()
	if rest := s.rest[len(zone):]; len(rest) > 1 && (rest[0] == '+' || rest[0] == '-') && isDigit(rest[1]) {
		zone = offsetAhead.Find(s.rest)
	} else if len(rest) > 0 && rest[0] == '/' {
		zone = regionAhead.Find(s.rest)
	} else if _, known := abbreviated(zone); !known {
		return nil
	}
	// A name such as EST-01 or a number such as -05.2 only begins like a zone.
	if rest := s.rest[len(zone):]; len(rest) > 0 && !isSpace(rest[0]) && strings.IndexByte("[])|;,:\">", rest[0]) < 0 {
		return nil
	}
	return zone
}

// exactOffset reads a zone that has only one meaning, such as UTC or +01:00.
func exactOffset(zone []byte) (seconds int, ok bool) {
	var c civil
	s := cursor{zone}
	ok = s.zone(&c) && s.done() && c.hasOffset
	return c.offset, ok
}

// namesZone reports whether text stands for a zone that has the name and the offset.
func namesZone(text []byte, name string, offset int) bool {
	meant, known := abbreviated(text)
	if !known {
		meant, known = exactOffset(text)
	}
	return known && meant == offset || strings.EqualFold(name, string(text))
}
