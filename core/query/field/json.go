package field

import (
	"bytes"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// maxDepth bounds the objects that Members goes into. A deeper one is a value, as an array is.
const maxDepth = 8

// ceeMark is what rsyslog puts before JSON.
const ceeMark = "@cee:"

// IsObject reports whether a text begins as a JSON object does.
func IsObject(text []byte) bool { return asObject(text) != nil }

// asObject returns a message from its opening brace on, or nil if it does not begin as a JSON object does.
func asObject(message []byte) []byte {
	object := skipSpace(bytes.TrimPrefix(message, []byte(ceeMark)))
	if len(object) == 0 || object[0] != '{' || !bytes.HasPrefix(skipSpace(object[1:]), []byte(`"`)) {
		return nil
	}
	return object
}

// members goes through an object without checking it, so one that was cut short still gives the members that are whole.
type members struct {
	rest       []byte // It begins with the brace or the comma before the next member.
	key, value []byte // Both are as written, with any quotes.
}

func (m *members) next() bool {
	if len(m.rest) == 0 || m.rest[0] != '{' && m.rest[0] != ',' {
		return false
	}
	text := skipSpace(m.rest[1:])
	if len(text) == 0 || text[0] != '"' {
		return false
	}
	m.key = text[:stringLength(text)]
	text = skipSpace(text[len(m.key):])
	if len(text) == 0 || text[0] != ':' {
		return false
	}
	text = skipSpace(text[1:])
	m.value = text[:valueLength(text)]
	m.rest = skipSpace(text[len(m.value):])
	return len(m.value) > 0
}

// stringLength measures a text up to the quote that closes its first byte. It is 0 if none does.
func stringLength(text []byte) int {
	for at := 1; ; at++ {
		n := bytes.IndexByte(text[at:], text[0])
		if n < 0 {
			return 0
		}
		at += n
		escaped := false
		for i := at - 1; text[i] == '\\'; i-- {
			escaped = !escaped
		}
		if !escaped {
			return at + 1
		}
	}
}

// valueLength measures the JSON value with which a text begins. It is 0 if that has no end.
func valueLength(text []byte) int {
	depth := 0
	for at := 0; at < len(text); at++ {
		switch b := text[at]; {
		case b == '"':
			n := stringLength(text[at:])
			if n == 0 || depth == 0 {
				return n
			}
			at += n - 1
		case b == '{' || b == '[':
			depth++
		case depth == 0 && (b == ',' || b == '}' || b == ']' || isSpace(b)):
			return at
		case b == '}' || b == ']':
			depth--
			if depth == 0 {
				return at + 1
			}
		}
	}
	return 0
}

// member returns the value at a path such as a.b, where a key may have dots of its own.
func (r *Reader) member(object []byte, path string) []byte {
	for m := (members{rest: object}); m.next(); {
		var value []byte
		switch key := unquote(m.key, &r.key); {
		case len(key) > len(path) || string(key) != path[:len(key)]:
		case len(key) == len(path):
			value = r.text(m.value)
		case path[len(key)] == '.':
			value = r.member(m.value, path[len(key)+1:])
		}
		if len(value) > 0 {
			return value
		}
	}
	return nil
}

// object returns a member that is an object itself, or nil.
func (r *Reader) object(outer []byte, name string) []byte {
	for m := (members{rest: outer}); m.next(); {
		if m.value[0] == '{' && string(unquote(m.key, &r.key)) == name {
			return m.value
		}
	}
	return nil
}

// Members passes each member of a JSON object to yield. In place of an inner object come its members, with the keys joined by a separator.
func (r *Reader) Members(object []byte, separator byte, yield func(path, value []byte, isArray bool)) {
	var inside [maxDepth]struct {
		members
		pathBytes int
	}
	inside[0].rest = skipSpace(object)
	for depth := 0; depth >= 0; {
		m := &inside[depth]
		if !m.next() {
			depth--
			continue
		}
		r.path = append(r.path[:m.pathBytes], unquote(m.key, &r.key)...)
		if m.value[0] != '{' || depth+1 == maxDepth || len(r.path) > MaxNameBytes {
			yield(r.path, r.text(m.value), m.value[0] == '[')
			continue
		}
		r.path, depth = append(r.path, separator), depth+1
		inside[depth].rest, inside[depth].pathBytes = m.value, len(r.path)
	}
}

func (r *Reader) text(value []byte) []byte {
	switch {
	case value[0] == '"':
		return unquote(value, &r.value)
	case string(value) == "null":
		return nil
	default:
		return value
	}
}

// unquote returns what is between a text's quotes, in *buf if it has escapes.
func unquote(quoted []byte, buf *[]byte) []byte { return unescape(quoted[1:len(quoted)-1], buf) }

// Unescape returns the text of a JSON string, which must be whole but for its quotes. Half of a surrogate pair becomes U+FFFD.
func Unescape(text []byte) []byte { return unescape(text, new([]byte)) }

// unescape leaves an escape that JSON does not know as it is.
func unescape(text []byte, buf *[]byte) []byte {
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	b := (*buf)[:0]
	for {
		before, after, escapes := bytes.Cut(text, []byte(`\`))
		b = append(b, before...)
		if !escapes {
			*buf = b
			return b
		}
		b, text = appendEscape(b, after)
	}
}

// appendEscape appends what follows a backslash, which cannot be the last byte of a string.
func appendEscape(b, text []byte) (_, rest []byte) {
	const escapes, meanings = `"'\/bfnrt`, "\"'\\/\b\f\n\r\t"
	if i := bytes.IndexByte([]byte(escapes), text[0]); i >= 0 {
		return append(b, meanings[i]), text[1:]
	}
	first, rest := cutCode(text)
	if first < 0 {
		return append(b, '\\', text[0]), text[1:]
	}
	if after, more := bytes.CutPrefix(rest, []byte(`\`)); more && utf16.IsSurrogate(first) {
		second, after := cutCode(after)
		if whole := utf16.DecodeRune(first, second); whole != utf8.RuneError {
			first, rest = whole, after
		}
	}
	return utf8.AppendRune(b, first), rest
}

// cutCode reads u and four hex digits, or returns -1.
func cutCode(text []byte) (code rune, rest []byte) {
	const length = len("u0041")
	if len(text) < length || text[0] != 'u' {
		return -1, text
	}
	n, err := strconv.ParseUint(string(text[1:length]), 16, 16)
	if err != nil {
		return -1, text
	}
	return rune(n), text[length:]
}
