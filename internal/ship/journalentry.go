package ship

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/ship"
)

// A journalEntry is an entry as an event.
type journalEntry struct {
	ship.Event
	cursor string
}

// journalFields is an entry as journalctl prints it in JSON.
type journalFields map[string]json.RawMessage

// parseEntry makes an event that follows from the entry alone, so that sending it again stores nothing twice.
func parseEntry(line []byte, host string, allFields bool) (e journalEntry, _ error) {
	var fields journalFields
	if err := json.Unmarshal(line, &fields); err != nil {
		return e, fmt.Errorf("journalctl printed %.60q: %w", line, err)
	}
	e.cursor = fields.text("__CURSOR")
	// The cursor has the id of a sequence of entries, and the entry's number in it.
	sequence, rest, _ := strings.Cut(e.cursor, ";i=")
	digits, _, _ := strings.Cut(rest, ";")
	number, errNumber := strconv.ParseInt(digits, 16, 64)
	micros, errTime := strconv.ParseInt(fields.text("__REALTIME_TIMESTAMP"), 10, 64)
	if err := cmp.Or(errNumber, errTime); err != nil {
		return e, fmt.Errorf("journalctl printed an entry without a time or a known kind of cursor, %q: %w", e.cursor, err)
	}
	e.Key = ship.Key(micros*1000, ship.SourceID(host, sequence), ship.Spot{Offset: number})
	if allFields {
		e.Data = fields.object()
	} else {
		e.Data = fields.line()
	}
	e.Data = e.Data[:min(len(e.Data), event.MaxPayloadBytes)]
	return e, nil
}

// text returns a field. One that is not text comes as an array of bytes, and one with several values as an array of those.
func (f journalFields) text(name string) string { return fieldText(f[name]) }

func fieldText(value json.RawMessage) string {
	var text string
	var binary []byte
	var several []json.RawMessage
	switch {
	case json.Unmarshal(value, &text) == nil:
		return text
	case json.Unmarshal(value, &binary) == nil:
		return string(binary)
	case json.Unmarshal(value, &several) != nil:
		return ""
	}
	texts := make([]string, len(several))
	for i, one := range several {
		texts[i] = fieldText(one)
	}
	return strings.Join(texts, "\n")
}

// line returns the entry as syslog would have it after the time and the host.
func (f journalFields) line() []byte {
	program := cmp.Or(f.text("SYSLOG_IDENTIFIER"), f.text("_COMM"), "unknown")
	if pid := cmp.Or(f.text("_PID"), f.text("SYSLOG_PID")); pid != "" {
		program += "[" + pid + "]"
	}
	return []byte(program + ": " + f.text("MESSAGE"))
}

// object returns the fields in the order of their names. It leaves out those that journalctl adds, which vary with its release.
func (f journalFields) object() []byte {
	maps.DeleteFunc(f, func(name string, _ json.RawMessage) bool { return strings.HasPrefix(name, "__") })
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(f) // The values have just been parsed.
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}
