package lines

import (
	"encoding/base64"
	"io"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/tidemark-log/tidemark/client"
)

// Output says how to print events. The zero value is text in UTC.
type Output struct {
	Format  string         // text, raw, csv or json
	Zone    *time.Location // nil is UTC
	Stories bool           // text names each event's story
	Escape  bool           // text and csv show control bytes as escapes, for a terminal
	Exact   bool           // csv has every byte as it is, though a spreadsheet may run it
}

// Writer prints events through a buffer. After an error from the underlying
// writer, every call returns that error.
type Writer struct {
	w      io.Writer
	out    Output
	encode func(*Writer, []byte, client.Event) []byte
	times  timePrinter
	buf    []byte
	story  []byte // scratch
	cell   []byte // scratch
	err    error
}

var encoders = map[string]func(*Writer, []byte, client.Event) []byte{
	"text": (*Writer).appendText,
	"raw":  (*Writer).appendRaw,
	"csv":  (*Writer).appendCSV,
	"json": (*Writer).appendJSON,
}

// NewWriter returns a Writer to w, or an error fit for a usage message. It
// writes nothing yet.
func NewWriter(w io.Writer, out Output) (*Writer, error) {
	format, err := choose("the output format", out.Format, "text", "raw", "csv", "json")
	if err != nil {
		return nil, err
	}
	writer := &Writer{w: w, out: out, encode: encoders[format], times: timePrinter{zone: out.Zone}}
	if format == "csv" {
		writer.buf = []byte("time,story,client,index,data\n")
	}
	return writer, nil
}

// Write prints an event, and keeps no reference to it.
func (w *Writer) Write(e client.Event) error {
	if w.err != nil {
		return w.err
	}
	if w.buf = append(w.encode(w, w.buf, e), '\n'); len(w.buf) >= bufferBytes {
		return w.Flush()
	}
	return nil
}

// Flush writes what is buffered. Call it at the end, and before waiting for
// more events.
func (w *Writer) Flush() error {
	if w.err == nil && len(w.buf) > 0 {
		_, w.err = w.w.Write(w.buf)
		w.buf = w.buf[:0]
	}
	return w.err
}

func (w *Writer) storyOf(e client.Event) []byte {
	w.story = append(w.story[:0], e.Story...)
	return w.story
}

func (w *Writer) appendRaw(b []byte, e client.Event) []byte { return append(b, e.Data...) }

func (w *Writer) appendText(b []byte, e client.Event) []byte {
	b = append(w.times.append(b, e.Time), ' ')
	if w.out.Stories {
		b = append(w.appendShown(b, w.storyOf(e)), ' ')
	}
	return w.appendShown(b, e.Data)
}

func (w *Writer) appendShown(b, text []byte) []byte {
	if w.out.Escape {
		return appendEscaped(b, text)
	}
	return append(b, text...)
}

func (w *Writer) appendCSV(b []byte, e client.Event) []byte {
	b = append(w.times.append(b, e.Time), ',')
	b = append(w.appendCell(b, w.storyOf(e)), ',')
	b = append(strconv.AppendUint(b, e.Client, 10), ',')
	b = append(strconv.AppendUint(b, uint64(e.Index), 10), ',')
	return w.appendCell(b, e.Data)
}

func (w *Writer) appendCell(b, text []byte) []byte {
	if !w.out.Exact {
		if w.cell = w.cell[:0]; isFormula(text) {
			w.cell = append(w.cell, '\'')
		}
		w.cell = w.appendShown(w.cell, text)
		text = w.cell
	}
	return appendCSVField(b, text)
}

func (w *Writer) appendJSON(b []byte, e client.Event) []byte {
	b = w.times.append(append(b, `{"time":"`...), e.Time)
	b = appendJSONText(append(b, `","story":"`...), w.storyOf(e))
	// The client is a string, as many readers of JSON keep only 53 bits of a number.
	b = strconv.AppendUint(append(b, `","client":"`...), e.Client, 10)
	b = strconv.AppendUint(append(b, `","index":`...), uint64(e.Index), 10)
	if utf8.Valid(e.Data) {
		b = appendJSONText(append(b, `,"data":"`...), e.Data)
	} else {
		b = base64.StdEncoding.AppendEncode(append(b, `,"data_base64":"`...), e.Data)
	}
	return append(b, `"}`...)
}
