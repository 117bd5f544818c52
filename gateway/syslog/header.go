package syslog

import (
	"bytes"
	"regexp"
	"strings"
	"time"

	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

const (
	// defaultPriority, user.notice, is what RFC 3164 gives a message without a priority.
	defaultPriority = 13
	maxPriority     = 191
	// maxNameBytes bounds a host's name and a program's.
	maxNameBytes = 255
)

// A header is as much as could be read of the start of a message. Few senders
// keep to the RFCs, and no message is refused for that.
type header struct {
	priority  int
	time      time.Time // The time is zero if it is missing or unreadable.
	host, app []byte    // Each is nil if it is missing or not a plain name.
}

// parseHeader reads RFC 5424, and RFC 3164 with its usual variants: no priority,
// no host, or a time with a year, with a fraction or in RFC 3339.
func parseHeader(message []byte, arrival time.Time, zone *time.Location) (h header) {
	var rest, stamp, host, app []byte
	h.priority, rest = cutPriority(message)
	if fields, is5424 := bytes.CutPrefix(rest, []byte("1 ")); is5424 {
		stamp, fields = cutWord(fields)
		host, fields = cutWord(fields)
		app, _ = cutWord(fields)
	} else {
		stamp, rest = cutStamp(rest)
		if stamp != nil {
			host, app = hostAndTag(rest)
		}
	}
	h.time, _ = lines.ParseStamp(stamp, arrival, zone)
	h.host, h.app = plainName(host, ".-_:"), plainName(app, ".-_/()@+")
	return h
}

func cutPriority(message []byte) (priority int, rest []byte) {
	end := 1
	for end < min(len(message), len("<191")) && isDigit(message[end]) {
		end, priority = end+1, 10*priority+int(message[end]-'0')
	}
	if end == 1 || message[0] != '<' || !bytes.HasPrefix(message[end:], []byte(">")) || priority > maxPriority {
		return defaultPriority, message
	}
	return priority, message[end+1:]
}

func cutWord(text []byte) (word, rest []byte) {
	word, rest, _ = bytes.Cut(bytes.TrimLeft(text, " "), []byte(" "))
	return word, rest
}

// stampShape says where the time of RFC 3164 ends, whether or not the time is valid.
var stampShape = regexp.MustCompile(`^ ?(?:[A-Za-z]{3} +\d\d?(?: \d{4})? \d\d?:\d\d:\d\d|\d{4}-\d\d-\d\dT)[^ ]*`)

func cutStamp(text []byte) (stamp, rest []byte) {
	const longest = 48
	stamp = stampShape.Find(text[:min(len(text), longest)])
	return stamp, text[len(stamp):]
}

// hostAndTag reads "host tag[pid]:", of which a local sender leaves out the host.
func hostAndTag(text []byte) (host, tag []byte) {
	tag, text = cutWord(text)
	if !bytes.HasSuffix(tag, []byte(":")) && !bytes.Contains(tag, []byte("[")) {
		host = tag
		tag, _ = cutWord(text)
	}
	if end := bytes.IndexAny(tag, "[:"); end >= 0 {
		tag = tag[:end]
	}
	return host, tag
}

// plainName returns name if it is ASCII letters, digits and the given marks, and
// begins with no mark. So it is no path, option or markup, nor the overflow story.
func plainName(name []byte, marks string) []byte {
	for i, b := range name {
		alphanumeric := isDigit(b) || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
		if !alphanumeric && (i == 0 || strings.IndexByte(marks, b) < 0) {
			return nil
		}
	}
	if len(name) == 0 || len(name) > maxNameBytes {
		return nil
	}
	return name
}
