package syslog

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/tidemark-log/tidemark/core/name"
)

// fragmentsOf marks with … where a message goes on, and with ✂ where it was cut.
func fragmentsOf(t *testing.T, r io.Reader) (all []string) {
	t.Helper()
	mark := map[bool]string{true: "…"}
	err := readFragments(r, func(p fragment) bool {
		all = append(all, mark[!p.first]+string(p.data)+mark[!p.last]+map[bool]string{true: "✂"}[p.cut])
		return true
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func counted(message string) string { return fmt.Sprintf("%d %s", len(message), message) }

var streams = []struct {
	name, stream string
	want         []string
}{
	{"lines", "<1>a\n<2>b\r\n\n<3>c", []string{"<1>a", "<2>b", "", "<3>c"}},
	{"NUL trailers", "<1>a\x00<2>b\x00", []string{"<1>a", "<2>b"}},
	{"counts", "7 <1>a\n\x00b4 <2>c", []string{"<1>a\n\x00b", "<2>c"}},
	{"a trailer within the count", "5 <1>a\n6 <2>b\n\n", []string{"<1>a", "<2>b\n"}},
	{"both in turn", "4 <1>a<2>b\n4 <3>c", []string{"<1>a", "<2>b", "<3>c"}},
	{"lines that begin with numbers", "081109 203615 a\n7\n0 <1>\n1234567890 <1>\n", []string{"081109 203615 a", "7", "0 <1>", "1234567890 <1>"}},
	{"a count that is not met", "999999999 <1>a", []string{"<1>a✂"}},
}

func TestFraming(t *testing.T) {
	for _, c := range streams {
		if got := fragmentsOf(t, strings.NewReader(c.stream)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestALongMessageComesInFragments(t *testing.T) {
	full := "<1>" + strings.Repeat("x", maxFragmentBytes-3)
	for stream, want := range map[string][]string{
		counted(full) + "<2>b":               {full, "<2>b"},
		counted(full+full+"4 <y") + "<2>b":   {full + "…", "…" + full + "…", "…4 <y", "<2>b"},
		full + "4 <yyy\n<2>b":                {full + "…", "…4 <yyy", "<2>b"},
		counted(full + "y")[:6+len(full)]:    {full + "…", "…✂"},
		full[:len(full)-1] + "\n" + "4 <2>b": {full[:len(full)-1], "<2>b"},
	} {
		if got := fragmentsOf(t, strings.NewReader(stream)); !slices.Equal(got, want) {
			t.Errorf("%.12q…%q: got %.12q, want %.12q", stream, stream[len(stream)-12:], got, want)
		}
	}
}

func FuzzStream(f *testing.F) {
	for _, c := range streams {
		f.Add([]byte(c.stream))
	}
	for _, c := range headers {
		f.Add([]byte(c.message + "\n" + counted(c.message)))
	}
	template, err := ParseTemplate("{host} {app} {facility} {severity}")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		whole, dripped := fragmentsOf(t, bytes.NewReader(stream)), fragmentsOf(t, iotest.OneByteReader(bytes.NewReader(stream)))
		if !slices.Equal(whole, dripped) {
			t.Fatalf("at once it is %q, and byte by byte %q", whole, dripped)
		}
		var kept []byte
		_ = readFragments(bytes.NewReader(stream), func(p fragment) bool {
			kept = append(kept, p.data...)
			h := parseHeader(p.data, arrival, paris)
			story := template.expand(h, "peer")
			if len(strings.Fields(story)) != 4 || strings.ContainsAny(story, "<>\"'\x1b") || name.Check(string(h.host)) != nil {
				t.Fatalf("%q goes to the story %q", p.data, story)
			}
			if !h.time.IsZero() && (h.time.Before(time.Unix(0, 0)) || h.time.Year() > 2262) {
				t.Fatalf("%q has the time %v", p.data, h.time)
			}
			return true
		})
		if got, want := withoutFraming(kept), withoutFraming(stream); !bytes.Equal(got, want) {
			t.Fatalf("of %q, %q is left", want, got)
		}
	})
}

// withoutFraming removes every byte that can be part of a count or a trailer.
func withoutFraming(text []byte) []byte {
	return slices.DeleteFunc(slices.Clone(text), func(b byte) bool { return strings.IndexByte("0123456789 \r\n\x00", b) >= 0 })
}
