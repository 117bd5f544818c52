package lines

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A byteSet marks the bytes that end a run of text that is copied as it is.
type byteSet [256]bool

func newByteSet(has func(b byte) bool) (set *byteSet) {
	set = new(byteSet)
	for b := range set {
		set[b] = has(byte(b))
	}
	return set
}

// span returns the length of the run at the start of text.
func (s *byteSet) span(text []byte) int {
	for i, b := range text {
		if s[b] {
			return i
		}
	}
	return len(text)
}

var (
	textSpecials = newByteSet(func(b byte) bool { return b < ' ' && b != '\t' || b > '~' })
	jsonSpecials = newByteSet(func(b byte) bool { return b < ' ' || b > '~' || b == '"' || b == '\\' })
	// Spreadsheets in many locales split at semicolons and tabs too.
	csvSpecials = newByteSet(func(b byte) bool { return strings.IndexByte(",\"\r\n;\t", b) >= 0 })
	// Line ends that are escaped need no quotes.
	escapedCSVSpecials = newByteSet(func(b byte) bool { return csvSpecials[b] && b != '\r' && b != '\n' })
)

// isControl reports whether r can move a terminal's cursor, start an escape
// sequence, or reorder the text around it.
func isControl(r rune) bool {
	return unicode.IsControl(r) || '\u2028' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069'
}

// Escape returns text as a Writer shows it on a terminal.
func Escape(text string) string { return string(appendEscaped(nil, []byte(text))) }

// appendEscaped appends text with controls and invalid bytes spelt out as in Go.
// Tabs and backslashes stay, for the sake of reading.
func appendEscaped(b, text []byte) []byte {
	for {
		n := textSpecials.span(text)
		b, text = append(b, text[:n]...), text[n:]
		if len(text) == 0 {
			return b
		}
		r, size := utf8.DecodeRune(text)
		switch {
		case r == '\n':
			b = append(b, `\n`...)
		case r == '\r':
			b = append(b, `\r`...)
		case size == 1:
			b = appendHex(append(b, `\x`...), rune(text[0]), 2)
		case isControl(r):
			b = appendHex(append(b, `\u`...), r, 4)
		default:
			b = append(b, text[:size]...)
		}
		text = text[size:]
	}
}

// AppendJSONString appends text as a JSON string.
func AppendJSONString(b []byte, text string) []byte {
	return append(appendJSONText(append(b, '"'), []byte(text)), '"')
}

// appendJSONText appends the inside of a JSON string. Unlike encoding/json it
// does not allocate, and escapes every control, so JSON is safe on a terminal.
func appendJSONText(b, text []byte) []byte {
	for {
		n := jsonSpecials.span(text)
		b, text = append(b, text[:n]...), text[n:]
		if len(text) == 0 {
			return b
		}
		r, size := utf8.DecodeRune(text)
		switch short := strings.IndexByte("\"\\\n\r\t", text[0]); {
		case short >= 0:
			b = append(b, '\\', `"\nrt`[short])
		case isControl(r):
			b = appendHex(append(b, `\u`...), r, 4)
		default:
			b = utf8.AppendRune(b, r)
		}
		text = text[size:]
	}
}

// MarshalJSON returns value as a line of JSON that is safe on a terminal.
func MarshalJSON(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	line := make([]byte, 0, len(text)+1)
	for _, r := range string(text) {
		if isControl(r) { // A control can only be inside a string.
			line = appendHex(append(line, `\u`...), r, 4)
		} else {
			line = utf8.AppendRune(line, r)
		}
	}
	return append(line, '\n'), err
}

func appendHex(b []byte, r rune, digits int) []byte {
	for shift := 4 * (digits - 1); shift >= 0; shift -= 4 {
		b = append(b, "0123456789abcdef"[r>>shift&0xf])
	}
	return b
}

// isFormula reports whether a spreadsheet might evaluate a cell.
func isFormula(text []byte) bool {
	if len(text) > 0 && (text[0] == '\t' || text[0] == '\r') {
		return true
	}
	first, _ := utf8.DecodeRune(bytes.TrimLeftFunc(text, func(r rune) bool { return r == 0 || unicode.IsSpace(r) }))
	return strings.ContainsRune("=+-@＝＋－＠", first)
}
