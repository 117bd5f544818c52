package lines

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/buger/jsonparser"
)

// A member is a value in a JSON object. A string's text is still escaped.
type member struct {
	text []byte
	kind jsonparser.ValueType
}

func (m member) absent() bool { return m.kind == jsonparser.NotExist || m.kind == jsonparser.Null }

// decode returns the member's text, which is in *buf if it had escapes.
func (m member) decode(buf *[]byte) []byte {
	if m.kind != jsonparser.String || bytes.IndexByte(m.text, '\\') < 0 {
		return m.text
	}
	*buf = slices.Grow((*buf)[:0], len(m.text))
	text, _ := jsonparser.Unescape(m.text, *buf) // asObject has checked the escapes.
	return text
}

// nextObject reads the jsonl format.
func (r *Reader) nextObject() (Record, error) {
	rec, err := r.nonBlankLine()
	if err != nil {
		return rec, err
	}
	object, valid := asObject(rec.Data)
	if valid && r.opts.key != "" {
		if text, found := r.timeIn(object); found {
			return r.stampWith(rec, text)
		}
	}
	switch {
	case valid && r.opts.key == "":
		return rec, nil
	case r.opts.key == "":
		return rec, notAnObject(rec)
	case r.excused():
		return rec, errExcused
	case !valid:
		e := notAnObject(rec)
		return rec, r.untimed(rec, e.Cause, e.Next)
	}
	return rec, r.untimed(rec, fmt.Sprintf("%s has no value for %q", quote(rec.Data), r.opts.key), "check --time-key")
}

// timeIn returns the member that --time-key names, or else the members for each name in it.
func (r *Reader) timeIn(object []byte) (text []byte, found bool) {
	if whole := lookUp(object, r.opts.key); !whole.absent() {
		return whole.decode(&r.text), true
	}
	r.text = r.text[:0]
	for i, name := range r.opts.keyParts {
		part := lookUp(object, name)
		if part.absent() || len(part.text) == 0 {
			return nil, false
		}
		r.text = appendPart(r.text, i, part.decode(&r.plain))
	}
	return r.text, r.opts.keyParts != nil
}

// nonFinite is what Python writes for numbers that JSON does not have.
var nonFinite = regexp.MustCompile(`([:,\[]\s*)(NaN|-?Infinity)`)

// asObject returns line as valid JSON, to look into, if it is one object.
func asObject(line []byte) (object []byte, ok bool) {
	object = bytes.TrimSpace(bytes.TrimPrefix(line, []byte(bom)))
	if len(object) == 0 || object[0] != '{' {
		return nil, false
	}
	if json.Valid(object) {
		return object, true
	}
	object = nonFinite.ReplaceAll(object, []byte("${1}null"))
	return object, json.Valid(object)
}

func notAnObject(rec Record) *Error {
	e := &Error{Line: rec.Line, Cause: quote(rec.Data) + " is not a JSON object", Next: "put one whole object on each line"}
	switch text := bytes.TrimSpace(rec.Data); {
	case text[0] == '[':
		e.Next += "; jq -c '.[]' does that to an array"
	case len(text) == 1 && text[0] == '{':
		e.Next += "; jq -c . does that to indented JSON"
	case text[0] == '{':
		e.Cause += fmt.Sprintf(" (%v)", json.Unmarshal(text, new(json.RawMessage)))
	}
	return e
}

// lookUp finds key as it is, or else as a path such as event.created.
func lookUp(object []byte, key string) member {
	for {
		if m := find(object, key); m.kind != jsonparser.NotExist {
			return m
		}
		outer, inner, nested := strings.Cut(key, ".")
		if !nested {
			return member{}
		}
		m := find(object, outer)
		if m.kind != jsonparser.Object {
			return member{}
		}
		object, key = m.text, inner
	}
}

func find(object []byte, key string) (match member) {
	best := noMatch
	// The walk cannot fail, as the object is valid.
	_ = jsonparser.ObjectEach(object, func(name, text []byte, kind jsonparser.ValueType, _ int) error {
		if m := matchName(name, key); m > best {
			match, best = member{text, kind}, m
		}
		return nil
	})
	return match
}

// These say how well the name of a JSON member or CSV column matches the name asked for.
const (
	noMatch = iota
	looseMatch
	exactMatch
)

func matchName(name []byte, want string) int {
	switch {
	case string(name) == want:
		return exactMatch
	case bytes.EqualFold(bytes.TrimSpace(name), []byte(want)):
		return looseMatch
	}
	return noMatch
}
