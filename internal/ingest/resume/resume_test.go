package resume_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/internal/ingest/lines"
	"github.com/tidemark-log/tidemark/internal/ingest/resume"
)

func mustLoad(t *testing.T, s *story, texts ...string) {
	t.Helper()
	if err := s.load(texts...); err != nil {
		t.Fatal(err)
	}
}

// want takes the payloads with bars between them.
func want(t *testing.T, s *story, payloads string) {
	t.Helper()
	if got := strings.Join(s.payloads(), "|"); got != payloads {
		t.Errorf("the story has %.300q, want %.300q", got, payloads)
	}
}

func TestWhichFileIsContinued(t *testing.T) {
	t.Parallel()
	type runs = [][]string
	for name, c := range map[string]struct {
		flags lines.Flags
		runs  runs
		want  string
	}{
		"a rotated file that begins as the first run found the old": {runs: runs{{"s\n"}, {"s\na\n"}, {"s\nb\n"}}, want: "s|a|s|b"},
		"a file that has shrunk":                                    {runs: runs{{"s\na\n"}, {"s\n"}, {"s\na\nb\n"}}, want: "s|a|s|a|b"},
		"an older file again":                                       {runs: runs{{"s\na\n"}, {"s\n"}, {"s\na\n"}, {"s\n"}}, want: "s|a|s"},
		"a last line that is longer":                                {runs: runs{{"s\nday 1\n"}, {"s\nday 10\n"}}, want: "s|day 1|s|day 10"},
		"last lines without an end":                                 {runs: runs{{"s\nday 1"}, {"s\nday 2"}}, want: "s|day 1|s|day 2"},
		"a line that was half written":                              {runs: runs{{"s\nda"}, {"s\nday\nz"}, {"s\nday\nz\n"}}, want: "s|da|day|z"},
		"equal files in one run":                                    {runs: runs{{"s\n", "s\n"}, {"s\n", "s\n"}}, want: "s|s"},
		"a file that begins with the whole of another":              {runs: runs{{"s\na\n", "s\n"}, {"s\na\nb\n", "s\n"}}, want: "s|a|s|b"},
		"an event that gains lines": {
			lines.Flags{Multiline: "^E:"}, runs{{"E:a\nE:b\n"}, {"E:a\nE:b\n x"}, {"E:a\nE:b\n x\nE:c\n"}}, "E:a|E:b|E:b\n x|E:c",
		},
		"a half-written line that begins an event": {
			lines.Flags{Multiline: "^E:"}, runs{{"E:a\nE:b\nE"}, {"E:a\nE:b\nE:c\n"}}, "E:a|E:b\nE|E:b|E:c",
		},
		"a row that was half written": {lines.Flags{Format: "csv"}, runs{{"x,y\n1,2\n3,4"}, {"x,y\n1,2\n3,45\n"}}, "1,2|3,4|3,45"},
		"events with and without times": {
			lines.Flags{Format: "events"},
			runs{{`{"time":"2020-01-01T00:00:00Z","data":"t"}` + "\n" + `{"data":"a"}`}, {`{"time":"2020-01-01T00:00:00Z","data":"t"}` + "\n" + `{"data":"a"}` + "\n" + `{"time":"2021-01-01T00:00:00Z","data":"u"}`}},
			"t|u|a",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory()
			s.flags = c.flags
			for _, texts := range c.runs {
				mustLoad(t, s, texts...)
			}
			want(t, s, c.want)
		})
	}
}

func TestLinesWithTimesTakeNoRoomInTheCatalog(t *testing.T) {
	t.Parallel()
	s := newStory()
	s.flags.TimeField = "1"
	mustLoad(t, s, "1709287200 a\n")
	mustLoad(t, s, "1709287200 a\n1709287200 a\n")
	want(t, s, "1709287200 a|1709287200 a")
	if len(s.values) > 0 {
		t.Errorf("the catalog has %d names", len(s.values))
	}
}

func TestADailyRotationOutlastsTheCatalogsMemory(t *testing.T) {
	t.Parallel()
	s := newStory()
	var all []string
	for n := range 20 {
		text := fmt.Sprintf("s\nday %d\n", n)
		for range 4 {
			mustLoad(t, s, text)
			s.pass(6 * time.Hour)
		}
		all = append(all, fmt.Sprintf("s|day %d", n))
	}
	s.pass(5 * day)
	mustLoad(t, s, "s\nday 19\n")
	want(t, s, strings.Join(all, "|"))
}

func TestFilesAreKnownAfterTheCatalogIsLost(t *testing.T) {
	t.Parallel()
	s := newStory()
	mustLoad(t, s, "s\na\nhal")
	mustLoad(t, s, "s\na\nhalf\n")
	s.steps = 5
	if err := s.load("s\na\nhalf\nb\nc\nd\ne\n"); !errors.Is(err, errInterrupted) {
		t.Fatal(err)
	}
	s.steps = -1
	s.loseCatalog()
	mustLoad(t, s, "s\na\nhalf\nb\nc\nd\ne\nf\n")
	s.loseCatalog()
	mustLoad(t, s, "s\nday 1")
	s.loseCatalog()
	mustLoad(t, s, "s\nday 2")
	want(t, s, "s|a|hal|half|b|c|d|e|f|s|day 1|s|day 2")
}

func TestALoadThatWasKeyedByLineNumbersIsNotStoredTwice(t *testing.T) {
	t.Parallel()
	s := newStory()
	for part, data := range []string{"s", "t"} {
		if err := s.put(t.Context(), resume.Key{Load: "app", Part: part}, lines.Record{Line: 1, Data: []byte(data)}); err != nil {
			t.Fatal(err)
		}
	}
	mustLoad(t, s, "s\na\n", "t\n")
	want(t, s, "s|a|t")
	mustLoad(t, s, "t\nu\n", "s\nb\n", "s\na\n")
	want(t, s, "s|a|t|u|s|b")
}

func TestRunsAtTheSameTimeStoreEachLineOnce(t *testing.T) {
	t.Parallel()
	for other, wantErr := range map[string]error{"s\na\n": nil, "s\n": nil, "s\na\nb\n": resume.ErrChanged} {
		s := newStory()
		s.onAdd = func() { mustLoad(t, s, other) }
		if err := s.load("s\na\n"); !errors.Is(err, wantErr) {
			t.Errorf("beside %q: got %v, want %v", other, err, wantErr)
		}
		mustLoad(t, s, "s\na\nb\n")
		want(t, s, "s|a|b")
	}
}

func TestALongBeginningIsReadAgain(t *testing.T) {
	t.Parallel()
	const count = 1500 // With their length, that is more than is held in memory or sent at once.
	line := strings.Repeat("x", 6000)
	beginning := strings.Repeat(line+"\n", count)
	for _, pipes := range []bool{false, true} {
		s := newStory()
		s.pipes = pipes
		mustLoad(t, s, beginning+"a\n")
		mustLoad(t, s, beginning+"a\nb\n")
		mustLoad(t, s, beginning+"c\n")
		shared := slices.Repeat([]string{line}, count)
		if !slices.Equal(s.payloads(), slices.Concat(shared, []string{"a", "b"}, shared, []string{"c"})) {
			t.Errorf("pipes %v: the story has %d events, want %d", pipes, len(s.events), 2*count+3)
		}
	}
}

// A change to the names or the bits would have the next release store a week's loads again.
func TestTheFormatIsKept(t *testing.T) {
	t.Parallel()
	s := newStory()
	mustLoad(t, s, "s\na\nhal")
	var got []string
	for name, value := range s.values {
		got = append(got, fmt.Sprintf("%.8s=%x", name[1:], value))
	}
	slices.Sort(got)
	if got, want := strings.Join(got, " "), "2bd7f787=6a59079027 5ecd3c5c=17bcf4eda4900bc5 9eed56d3=17bcf4eda4a00376 d8f77c28=dc53ea6883"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
