package syslog

import (
	"bytes"
	"strings"
	"time"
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

	hasPriority, hasStamp, hasTag bool
}

// headerText is a header's fields as the sender wrote them.
type headerText struct {
	stamp, host, app []byte
	hasTag           bool // Something marks where the header ends, such as the colon after a program's name.
}

// parseHeader reads RFC 5424, RFC 3164 with its usual variants, and the headers of common network devices.
func parseHeader(message []byte, arrival time.Time, zone *time.Location) (h header) {
	var rest []byte
	h.priority, rest = cutPriority(message)
	text, ok := read5424(rest)
	if !ok {
		text, ok = read3164(rest, arrival)
	}
	if !ok {
		text, ok = readCisco(rest)
	}
	if !ok {
		text = readFortinet(rest)
	}
	h.time = parseStamp(text.stamp, arrival, zone)
	h.host, h.app = plainName(text.host, ".-_:"), plainName(text.app, ".-_/()@+")
	h.hasPriority, h.hasStamp, h.hasTag = len(rest) < len(message), len(text.stamp) > 0, text.hasTag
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

func read5424(text []byte) (h headerText, ok bool) {
	text, ok = bytes.CutPrefix(text, []byte("1 "))
	if ok {
		h.stamp, text = cutWord(text)
		h.host, text = cutWord(text)
		h.app, _ = cutWord(text)
	}
	return h, ok
}

// read3164 reads "time host tag[pid]:", of which a local sender leaves out the host.
func read3164(text []byte, arrival time.Time) (h headerText, ok bool) {
	stamp, text, usual := cutStamp(text, arrival)
	if stamp == nil {
		return h, false
	}
	tag, text := cutWord(text)
	next, _ := cutWord(text)
	switch {
	case bytes.HasSuffix(tag, []byte(":")) && mnemonic.Match(next): // Dell's switches and Cisco's firewalls put a colon after the host.
		h.host, tag = bytes.TrimSuffix(tag, []byte(":")), next
	case !isTag(tag):
		h.host, tag = tag, next
	}
	if isLevel(h.host) {
		h.host = nil
	}
	h.stamp, h.app, h.hasTag = stamp, programOf(tag), isTag(tag)
	return h, usual || h.hasTag // A program's own log may begin with an unusual time too, and has no host after it.
}

func isTag(word []byte) bool {
	return bytes.HasSuffix(word, []byte(":")) || bytes.HasPrefix(word, []byte("%")) || bytes.Contains(word, []byte("["))
}

func programOf(tag []byte) []byte {
	if end := bytes.IndexAny(tag, "[:"); end >= 0 {
		return tag[:end]
	}
	return tag
}

// isLevel reports whether a word is what a logging library puts after the time.
func isLevel(word []byte) bool {
	switch string(word) {
	case "TRACE", "DEBUG", "INFO", "NOTICE", "WARN", "WARNING", "ERROR", "CRITICAL", "FATAL":
		return true
	}
	return false
}

// plainName returns name if it is ASCII letters, digits and the given marks, and
// begins with no mark. So it is no path, option or markup, nor the overflow story.
func plainName(name []byte, marks string) []byte {
	for i, b := range name {
		alphanumeric := isDigit(b) || isLetter(b)
		if !alphanumeric && (i == 0 || strings.IndexByte(marks, b) < 0) {
			return nil
		}
	}
	if len(name) == 0 || len(name) > maxNameBytes {
		return nil
	}
	return name
}
