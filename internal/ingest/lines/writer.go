package lines

import (
	"bytes"
	"encoding/base64"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/query/field"
	"github.com/tidemark-log/tidemark/core/query/plan"
)

// Output says how to print events. The zero value is text in UTC.
type Output struct {
	Format  string         // text, raw, csv or json
	Zone    *time.Location // nil is UTC
	Stories bool           // text names each event's story
	Escape  bool           // text and csv show control bytes as escapes, for a terminal
	Exact   bool           // csv has every byte as it is, though a spreadsheet may run it
	// Fields, unless empty, are printed in place of the payload. StoryOf is then asked once for each story, unless the writer is given its labels.
	Fields    []string
	Chronicle string
	StoryOf   func(name string) (plan.Story, error)
}

// Writer prints events through a buffer. After an error from the underlying
// writer, every call returns that error.
type Writer struct {
	w      io.Writer
	out    Output
	encode func(*Writer, []byte, client.Event) []byte
	times  timePrinter
	buf    []byte                 // It is nil while nothing is buffered.
	lent   *[2 * bufferBytes]byte // It is the memory of buf, from buffers.
	story  []byte                 // It is reused from event to event.
	err    error

	fields  field.Reader
	known   map[string]plan.Story
	begun   bool
	members []byte // They are added to the next object of JSON.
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
	writer.out.Format = format
	if len(out.Fields) > 0 {
		writer.encode, writer.known = fieldEncoders[format], map[string]plan.Story{}
	}
	if format == "csv" {
		writer.buf = writer.heading()
	}
	return writer, nil
}

// stepBytes is how much of a payload is printed at a time, so that a buffer stays small however large the
// event. It is a multiple of 3, at which base64 needs no padding.
const stepBytes = 6 << 10

// buffers keeps thousands of followers that wait from keeping a buffer each.
var buffers = sync.Pool{New: func() any { return new([2 * bufferBytes]byte) }}

// Label gives the labels of the next event's story, for a reader that gets them with its events. The writer then keeps those of no other story.
func (w *Writer) Label(story string, labels map[string]string) {
	if w.known != nil {
		clear(w.known)
		w.known[story] = plan.NewStory(w.out.Chronicle, story, labels)
	}
}

// Write prints an event, and keeps no reference to it.
func (w *Writer) Write(e client.Event) error {
	if w.err != nil {
		return w.err
	}
	if w.lent == nil {
		w.lent = buffers.Get().(*[2 * bufferBytes]byte)
		w.buf = append(w.lent[:0], w.buf...)
	}
	if _, known := w.known[e.Story]; w.known != nil && !known {
		w.known[e.Story], w.err = w.out.StoryOf(e.Story)
	}
	if e.AfterGap && w.begun && w.out.Format == "text" {
		w.buf = append(w.buf, "--\n"...)
	}
	w.begun = true
	w.buf = w.spill(append(w.encode(w, w.buf, e), '\n'))
	return w.err
}

// Flush writes what is buffered. Call it at the end, and before waiting for
// more events.
func (w *Writer) Flush() error {
	w.send(w.buf)
	if w.lent != nil {
		buffers.Put(w.lent)
	}
	w.buf, w.lent = nil, nil
	return w.err
}

func (w *Writer) send(b []byte) {
	if w.err == nil && len(b) > 0 {
		_, w.err = w.w.Write(b)
	}
}

// spill writes a buffer that is full, and returns the buffer to go on with.
func (w *Writer) spill(b []byte) []byte {
	if len(b) < bufferBytes {
		return b
	}
	w.send(b)
	return b[:0]
}

// inSteps appends text through spell, which must treat each character by itself.
func (w *Writer) inSteps(b, text []byte, spell func(b, text []byte) []byte) []byte {
	for len(text) > stepBytes && w.err == nil {
		n := stepBytes
		for n < min(len(text), stepBytes+utf8.UTFMax-1) && !utf8.RuneStart(text[n]) {
			n++
		}
		b, text = w.spill(spell(b, text[:n])), text[n:]
	}
	if w.err != nil {
		return b
	}
	return spell(b, text)
}

func (w *Writer) storyOf(e client.Event) []byte {
	w.story = append(w.story[:0], e.Story...)
	return w.story
}

func appendPlain(b, text []byte) []byte { return append(b, text...) }

func (w *Writer) appendRaw(b []byte, e client.Event) []byte {
	return w.inSteps(b, e.Data, appendPlain)
}

func (w *Writer) appendText(b []byte, e client.Event) []byte {
	b = append(w.times.append(b, e.Time), ' ')
	if w.out.Stories {
		b = append(w.appendShown(b, w.storyOf(e)), ' ')
	}
	return w.appendShown(b, e.Data)
}

func (w *Writer) appendShown(b, text []byte) []byte {
	if w.out.Escape {
		return w.inSteps(b, text, appendEscaped)
	}
	return w.inSteps(b, text, appendPlain)
}

func (w *Writer) appendCSV(b []byte, e client.Event) []byte {
	b = append(w.times.append(b, e.Time), ',')
	b = append(w.appendCell(b, w.storyOf(e)), ',')
	b = append(strconv.AppendUint(b, e.Client, 10), ',')
	b = append(strconv.AppendUint(b, uint64(e.Index), 10), ',')
	return w.appendCell(b, e.Data)
}

func (w *Writer) appendCell(b, text []byte) []byte {
	spell, specials := appendPlain, csvSpecials
	if w.out.Escape && !w.out.Exact {
		spell, specials = appendEscaped, escapedCSVSpecials
	}
	quoted := specials.span(text) < len(text)
	if quoted {
		b = append(b, '"')
	}
	if !w.out.Exact && isFormula(text) {
		b = append(b, '\'')
	}
	if !quoted {
		return w.inSteps(b, text, spell)
	}
	for {
		before, after, hasQuote := bytes.Cut(text, []byte(`"`))
		b, text = append(w.spill(w.inSteps(b, before, spell)), '"'), after
		if !hasQuote {
			return b
		}
		b = append(b, '"')
	}
}

func (w *Writer) appendJSON(b []byte, e client.Event) []byte {
	b = w.times.append(append(b, `{"time":"`...), e.Time)
	b = appendJSONText(append(b, `","story":"`...), w.storyOf(e))
	// The client is a string, as many readers of JSON keep only 53 bits of a number.
	b = strconv.AppendUint(append(b, `","client":"`...), e.Client, 10)
	b = strconv.AppendUint(append(b, `","index":`...), uint64(e.Index), 10)
	b = w.appendMarks(b, e)
	if utf8.Valid(e.Data) {
		return append(w.inSteps(append(b, `,"data":"`...), e.Data, appendJSONText), `"}`...)
	}
	b = append(b, `,"data_base64":"`...)
	for step := range slices.Chunk(e.Data, stepBytes) {
		b = w.spill(base64.StdEncoding.AppendEncode(b, step))
	}
	return append(b, `"}`...)
}
