package field

import "bytes"

// header is a syslog header of RFC 5424 or RFC 3164, or what is left of one in a file or in the journal.
type header struct {
	found              bool
	facility, severity []byte
	host, app, pid     []byte
	data               []byte // The structured data of RFC 5424.
}

var facilities = bytes.Fields([]byte("kern user mail daemon auth syslog lpr news uucp cron authpriv ftp ntp audit alert clock " +
	"local0 local1 local2 local3 local4 local5 local6 local7"))

func (h *header) get(name string) []byte {
	switch name {
	case Host:
		return h.host
	case App:
		return h.app
	case PID:
		return h.pid
	case Facility:
		return h.facility
	case Severity:
		return h.severity
	default:
		return nil
	}
}

// read returns what follows the header.
func (h *header) read(payload []byte) []byte {
	text := h.readPriority(bytes.TrimPrefix(payload, []byte(byteOrderMark)))
	if rest, versioned := bytes.CutPrefix(text, []byte("1 ")); versioned && h.found {
		return h.read5424(rest)
	}
	rest, stamped := cutStamp(text)
	first, afterFirst := cutWord(rest)
	if h.readTag(first) {
		return afterFirst
	}
	if stamped && isHost(first) {
		if second, afterSecond := cutWord(afterFirst); h.readTag(second) {
			h.host = first
			return afterSecond
		}
		if h.found { // Without a priority it would be just a line that begins with its time.
			h.host = first
			return afterFirst
		}
	}
	return rest
}

func (h *header) readPriority(text []byte) []byte {
	if len(text) == 0 || text[0] != '<' {
		return text
	}
	end, priority := 1, 0
	for ; end < min(len(text), len("<191")) && isDigit(text[end]); end++ {
		priority = 10*priority + int(text[end]-'0')
	}
	facility, severity := priority/len(severities), priority%len(severities)
	if end == 1 || end == len(text) || text[end] != '>' || facility >= len(facilities) {
		return text
	}
	h.found, h.facility, h.severity = true, facilities[facility], severities[severity]
	return text[end+1:]
}

func (h *header) read5424(text []byte) []byte {
	var stamp, id []byte
	for _, part := range [...]*[]byte{&stamp, &h.host, &h.app, &h.pid, &id} {
		*part, text = cutWord(text)
		if string(*part) == "-" {
			*part = nil
		}
	}
	if word, rest := cutWord(text); string(word) == "-" {
		text = rest
	} else {
		h.data = text[:dataLength(text)]
		text = skipSpace(text[len(h.data):])
	}
	return bytes.TrimPrefix(text, []byte(byteOrderMark))
}

// dataLength measures the [id key="value"] with which a text begins.
func dataLength(text []byte) (length int) {
	for length < len(text) && text[length] == '[' {
		n := valueLength(text[length:])
		if n == 0 {
			break
		}
		length += n
	}
	return length
}

// cutStamp passes over a time such as "Mar  3 10:00:00", "2025-03-03T10:00:00Z" or "2025-03-03 10:00:00,123".
func cutStamp(text []byte) (rest []byte, found bool) {
	first, rest := cutWord(text)
	switch {
	case len(first) >= len("2025-03-03") && isDigit(first[0]) && first[4] == '-' && first[7] == '-':
		if len(first) > len("2025-03-03") {
			return rest, true
		}
	case len(first) == len("Mar") && isLetter(first[0]) && len(rest) > 0 && isDigit(rest[0]):
		_, rest = cutWord(rest)
		if year, after := cutWord(rest); len(year) == len("2025") && isDigit(year[0]) {
			rest = after
		}
	default:
		return text, false
	}
	if clock, after := cutWord(rest); len(clock) >= len("10:00:00") && clock[2] == ':' && clock[5] == ':' {
		return after, true
	}
	return text, false
}

func isHost(word []byte) bool {
	for i, b := range word {
		if !isLetter(b) && !isDigit(b) && (i == 0 || b != '.' && b != '-' && b != '_' && b != ':') {
			return false
		}
	}
	return len(word) > 0 && !isShouted(word)
}

// readTag reads "app:" or "app[pid]:".
func (h *header) readTag(word []byte) bool {
	word, isTag := bytes.CutSuffix(word, []byte(":"))
	if !isTag || string(word) == ceeMark[:len(ceeMark)-1] {
		return false
	}
	app, pid, _ := bytes.Cut(word, []byte("["))
	for _, b := range app {
		if !isKeyByte(b) && b != '(' && b != ')' && b != '+' && b != '%' {
			return false
		}
	}
	if len(app) == 0 || pid == nil && levelOf(app) >= 0 && !h.found {
		return false
	}
	h.found, h.app, h.pid = true, app, bytes.TrimSuffix(pid, []byte("]"))
	return true
}
