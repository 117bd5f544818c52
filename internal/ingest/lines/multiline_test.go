package lines

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tidemark-log/tidemark/client"
)

func TestMultiline(t *testing.T) {
	timed := Flags{Multiline: `^\d{4}-`, TimeField: "1"}
	checkCases(t, []readerCase{
		{"a trace", timed, "@ failed\r\nTraceback:\r\n\r\n  at b\r\n \r\n\r\n@ c\n@ d\n  e", []string{
			"1 03-15T10:20 @ failed\nTraceback:\n\n  at b\n ", "7 03-15T10:20 @ c", "8 03-15T10:20 @ d\n  e"}},
		{"without times", Flags{Multiline: `^\S`}, "\n  a\n  b\nc\n d\n", []string{"2 -   a\n  b", "4 - c\n d"}},
		{"colours", timed, "@ a\n\x1b[31m@\x1b[0m b\n", []string{"1 03-15T10:20 @ a", "2 03-15T10:20 \x1b[31m@\x1b[0m b"}},
		{"only the first line has the time", Flags{Multiline: "^a", TimeField: "2"}, "a\n@\na @\n", []string{
			`in:1: the line "a" has no field 2…`, "3 03-15T10:20 a @"}},
		{"the end of an earlier event", lenient(timed), "  at a\n  at b\n@ c\n d\n", []string{
			"1 03-15T10:20   at a\n  at b", "3 03-15T10:20 @ c\n d", "in: lines before the first readable time took that time: 1"}},
		{"no match", Flags{Multiline: "^x"}, "a\nb\n", []string{"1 - a\nb", "in:1: no line matches --multiline…"}},
	})
}

func TestAnEventThatMayLackItsEndIsLeftOut(t *testing.T) {
	in := io.MultiReader(strings.NewReader("a\n b\nc\n"), iotest.ErrReader(io.ErrClosedPipe))
	got := transcript(newReader(t, Flags{Multiline: `^\S`}, in))
	if len(got) != 2 || got[0] != "1 - a\n b" || !strings.HasPrefix(got[1], "fatal in:4: cannot read") {
		t.Errorf("got %q", got)
	}
}

func TestAnOverlongEventGoesOnInAnother(t *testing.T) {
	half := strings.Repeat("x", client.MaxEventBytes/2)
	r := newReader(t, Flags{Multiline: "^2", TimeField: "1"}, strings.NewReader(at+"\n"+half+"\n"+half+"\nend\n"))
	for i, want := range []string{at + "\n" + half, half + "\nend"} {
		if rec, err := r.Next(); err != nil || string(rec.Data) != want || rec.Time.Day() != 15 {
			t.Fatalf("event %d has %d bytes and the time %v, %v", i, len(rec.Data), rec.Time, err)
		}
	}
	if got := transcript(r); !slices.Equal(got, []string{"in:3: the event of line 1 would be over 16 MiB, so a new one begins here"}) {
		t.Errorf("got %q", got)
	}
}
