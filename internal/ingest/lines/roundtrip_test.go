package lines

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"flag"
	"io"
	"math"
	"os"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/tidemark-log/tidemark/client"
)

func TestMain(m *testing.M) {
	// The command line, which is parsed later, can still choose another seed.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var (
	anyTime = rapid.Map(rapid.Int64Range(0, math.MaxInt64), func(n int64) time.Time { return time.Unix(0, n).UTC() })
	anyZone = rapid.Custom(func(t *rapid.T) *time.Location {
		zone, err := ParseZone(rapid.SampledFrom([]string{"", "America/St_Johns", "Africa/Monrovia", "Pacific/Apia", "-03:30"}).Draw(t, "tz"))
		if err != nil {
			t.Fatal(err)
		}
		return zone
	})
	anyText  = rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("a\",;\\ =\r\n\x1b\u009b"))))
	anyEvent = rapid.Custom(func(t *rapid.T) client.Event {
		data := rapid.OneOf(rapid.SliceOf(rapid.Byte()), rapid.Map(anyText, func(s string) []byte { return []byte(s) }))
		return client.Event{Story: anyText.Draw(t, "story"), Time: anyTime.Draw(t, "time"),
			Client: rapid.Uint64().Draw(t, "client"), Index: rapid.Uint32().Draw(t, "index"), Data: data.Draw(t, "data")}
	})
)

func TestJSONReadsBack(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		want := rapid.SliceOf(anyEvent).Draw(rt, "events")
		text := printed(rt, Output{Format: "json", Zone: anyZone.Draw(rt, "zone")}, want...)
		r, standard := newReader(t, events, strings.NewReader(text)), json.NewDecoder(strings.NewReader(text))
		for _, e := range want {
			if rec, err := r.Next(); err != nil || !rec.Time.Equal(e.Time) || !bytes.Equal(rec.Data, e.Data) {
				rt.Fatalf("got %+v, %v, want %+v", rec, err, e)
			}
			var got struct {
				Story, Data string
				Binary      []byte `json:"data_base64"`
				Client      uint64 `json:",string"`
			}
			if err := standard.Decode(&got); err != nil || got.Story != e.Story || got.Client != e.Client ||
				got.Data+string(got.Binary) != string(e.Data) {
				rt.Fatalf("encoding/json got %+v, %v, want %+v", got, err, e)
			}
		}
		if _, err := r.Next(); err != io.EOF {
			rt.Fatalf("at the end: %v", err)
		}
	})
}

func TestLargestEventReadsBack(t *testing.T) {
	want := append(bytes.Repeat([]byte("x"), client.MaxEventBytes-1), 0)
	text := printed(t, Output{Format: "json"}, client.Event{Time: testNow, Data: want})
	if rec, err := newReader(t, events, strings.NewReader(text)).Next(); err != nil || !bytes.Equal(rec.Data, want) {
		t.Errorf("got %d bytes, %v", len(rec.Data), err)
	}
}

func TestCSVReadsBack(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		e := anyEvent.Draw(rt, "event")
		text := printed(rt, Output{Format: "csv", Exact: true}, e)
		_, row, _ := strings.Cut(text, "\n")
		if rec, err := newReader(t, byName, strings.NewReader(text)).Next(); err != nil || !rec.Time.Equal(e.Time) || string(rec.Data)+"\n" != row {
			rt.Fatalf("got %+v, %v from %q", rec, err, text)
		}
		// encoding/csv drops the CR of a CRLF even inside quotes.
		fields, err := csv.NewReader(strings.NewReader(row)).Read()
		if err != nil || fields[4] != strings.ReplaceAll(string(e.Data), "\r\n", "\n") {
			rt.Fatalf("encoding/csv got %q, %v from %q", fields, err, row)
		}
	})
}

func TestEscapedTextIsOneHarmlessLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := printed(t, Output{Stories: true, Escape: true}, anyEvent.Draw(t, "event"))
		if !utf8.ValidString(text) || strings.ContainsFunc(text[:len(text)-1], func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
			t.Fatalf("got %q", text)
		}
	})
}

func TestPrintedTimesAreValidInput(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := anyTime.Draw(t, "time")
		text := FormatTime(want, anyZone.Draw(t, "printed in"))
		if got, err := ParseTime(text, testNow, anyZone.Draw(t, "read in")); err != nil || !got.Equal(want) {
			t.Fatalf("%s: got %v, %v, want %v", text, got, err, want)
		}
	})
}

func TestAutoAgreesWithTheStandardLayouts(t *testing.T) {
	layouts := []string{time.RFC3339, time.RFC1123Z, time.RubyDate, "02/Jan/2006:15:04:05 -0700", "January 2, 2006 3:04:05 PM -07:00"}
	rapid.Check(t, func(t *rapid.T) {
		want := anyTime.Draw(t, "time").Truncate(time.Second)
		zone := time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "quarter hours"))
		text := want.In(zone).Format(rapid.SampledFrom(layouts).Draw(t, "layout"))
		if got, err := ParseTime(text, testNow, nil); err != nil || !got.Equal(want) {
			t.Fatalf("%s: got %v, %v, want %v", text, got, err, want)
		}
	})
}
