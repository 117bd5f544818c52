package lines

import (
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/buger/jsonparser"

	"github.com/tidemark-log/tidemark/client"
)

// maxEventLineBytes admits the largest payload with every byte spelt \u00XX.
const maxEventLineBytes = 6*client.MaxEventBytes + bufferBytes

// nextEvent reads the events format.
func (r *Reader) nextEvent() (Record, error) {
	rec, err := r.nonBlankLine()
	if err != nil {
		return rec, err
	}
	object, valid := asObject(rec.Data)
	if !valid {
		return rec, notAnObject(rec)
	}
	rec.Open, rec.Unended = false, false // The object is whole.
	var e eventMembers
	err = jsonparser.ObjectEach(object, e.set)
	if err == nil {
		rec.Data, err = e.payload(&r.data, &r.binary)
	}
	switch {
	case err != nil:
		return rec, &Error{Line: rec.Line, Cause: err.Error(),
			Next: "--format events reads what -o json writes; use --format jsonl for other JSON"}
	case len(rec.Data) > client.MaxEventBytes:
		return rec, tooLong(rec.Line, "the data")
	case e.time.absent():
		return rec, nil
	}
	return r.stampWith(rec, e.time.decode(&r.text))
}

type eventMembers struct {
	time, data member
	base64     bool
}

func (e *eventMembers) set(name, text []byte, kind jsonparser.ValueType, _ int) error {
	switch string(name) {
	case "time":
		e.time = member{text, kind}
	case "data", "data_base64":
		if kind != jsonparser.String || !e.data.absent() {
			return fmt.Errorf("%s must be a string, and the event's only data", quote(name))
		}
		e.data, e.base64 = member{text, kind}, string(name) == "data_base64"
	case "story", "client", "index": // The append supplies its own values for these.
	default:
		return fmt.Errorf("an event has no member %s", quote(name))
	}
	return nil
}

// payload decodes the data, using the two buffers as it needs them.
func (e *eventMembers) payload(unescaped, decoded *[]byte) (_ []byte, err error) {
	if e.data.absent() {
		return nil, errors.New(`the event has neither "data" nor "data_base64"`)
	}
	text := e.data.decode(unescaped)
	if !e.base64 {
		return text, nil
	}
	*decoded, err = base64.StdEncoding.AppendDecode((*decoded)[:0], text)
	if err != nil {
		return nil, fmt.Errorf("data_base64 has %w", err)
	}
	return *decoded, nil
}
