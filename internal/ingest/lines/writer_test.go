package lines

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
)

type failer interface{ Fatal(...any) }

func printed(t failer, out Output, events ...client.Event) string {
	var b bytes.Buffer
	w, err := NewWriter(&b, out)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range events {
		err = errors.Join(err, w.Write(e))
	}
	if err := errors.Join(err, w.Flush()); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestWriter(t *testing.T) {
	const when, header = "2005-06-03T22:42:50.000000001Z", "time,story,client,index,data\n"
	for _, c := range []struct {
		out               Output
		story, data, want string
	}{
		{Output{}, "s", "a\x1b\n\xff", when + " a\x1b\n\xff"},
		{Output{Zone: time.FixedZone("", -3600)}, "s", "a", "2005-06-03T21:42:50.000000001-01:00 a"},
		{Output{Stories: true, Escape: true}, "s\x1b", "é\t\\\r\n\x7f\x9b\u009b\u202e\ufffd",
			when + ` s\x1b é` + "\t" + `\\r\n\x7f\x9b\u009b\u202e` + "\ufffd"},
		{Output{Format: "raw", Escape: true}, "s", "\x1b", "\x1b"},
		{Output{Format: "json"}, "bgl", "text", `{"time":"` + when + `","story":"bgl","client":"12","index":1,"data":"text"}`},
		{Output{Format: "json"}, "\u009b", "\xff", `{"time":"` + when + `","story":"\u009b","client":"12","index":1,"data_base64":"/w=="}`},
		{Output{Format: "csv"}, "s", "", header + when + ",s,12,1,"},
		{Output{Format: "csv"}, "@s", ` =A1&"x"`, header + when + `,'@s,12,1,"' =A1&""x"""`},
		{Output{Format: "csv", Escape: true}, "s", "a;\x1b", header + when + `,s,12,1,"a;\x1b"`},
		{Output{Format: "csv", Exact: true}, "@s", "-1\r\n", header + when + ",@s,12,1,\"-1\r\n\""},
	} {
		e := client.Event{Story: c.story, Time: time.Unix(1117838570, 1), Client: 12, Index: 1, Data: []byte(c.data)}
		if got := printed(t, c.out, e); got != c.want+"\n" {
			t.Errorf("%+v:\ngot  %q\nwant %q", c.out, got, c.want+"\n")
		}
	}
	if got := printed(t, Output{Format: "csv"}); got != header {
		t.Errorf("no events: got %q", got)
	}
	if _, err := NewWriter(io.Discard, Output{Format: "xml"}); err == nil || !strings.Contains(err.Error(), "text, raw, csv, json") {
		t.Errorf("an unknown format: got %v", err)
	}
}

func TestWriterKeepsItsError(t *testing.T) {
	r, pipe := io.Pipe()
	_ = r.Close()
	w, _ := NewWriter(pipe, Output{})
	for _, err := range []error{w.Write(client.Event{Data: make([]byte, bufferBytes)}), w.Write(client.Event{}), w.Flush()} {
		if !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("got %v", err)
		}
	}
}

func BenchmarkWriter(b *testing.B) {
	for _, format := range []string{"raw", "text", "csv", "json"} {
		b.Run(format, func(b *testing.B) {
			w, _ := NewWriter(io.Discard, Output{Format: format, Stories: true})
			e := client.Event{Story: "bgl", Time: testNow, Client: 12, Data: []byte(at + " " + message)}
			for b.Loop() {
				e.Time = e.Time.Add(time.Millisecond)
				if err := w.Write(e); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
