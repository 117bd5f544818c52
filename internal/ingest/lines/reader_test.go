package lines

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	_ "time/tzdata" // so that the tests do not depend on the machine's zones

	"github.com/tidemark-log/tidemark/client"
)

var testNow = time.Date(2026, time.March, 10, 12, 0, 0, 0, time.UTC)

func testClock() time.Time { return testNow }

func newReader(t testing.TB, f Flags, in io.Reader) *Reader {
	t.Helper()
	opts, err := f.Options(testClock)
	if err != nil {
		t.Fatal(err)
	}
	return NewReader(in, "in", opts)
}

// transcript reads to the end or a fatal error, and gives a line for each
// record, error and note.
func transcript(r *Reader) (out []string) {
	for {
		rec, err := r.Next()
		e, _ := errors.AsType[*Error](err)
		switch {
		case err == io.EOF:
			return append(out, r.Notes()...)
		case err != nil && e.Fatal:
			return append(out, "fatal "+e.Error())
		case err != nil:
			out = append(out, e.Error())
		case rec.Time.IsZero():
			out = append(out, fmt.Sprintf("%d - %s", rec.Line, rec.Data))
		default:
			out = append(out, fmt.Sprintf("%d %s %s", rec.Line, rec.Time.Format("01-02T15:04"), rec.Data))
		}
	}
}

func gzipped(text string) string {
	var b bytes.Buffer
	w, _ := gzip.NewWriterLevel(&b, gzip.NoCompression)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

var (
	byField = Flags{TimeField: "1"}
	byKey   = Flags{Format: "jsonl", TimeKey: "time"}
	byName  = Flags{Format: "csv", TimeKey: "time"}
	events  = Flags{Format: "events"}
)

func lenient(f Flags) Flags {
	f.OnBadTime = "previous"
	return f
}

func skipping(f Flags) Flags {
	f.OnBadTime = "skip"
	return f
}

// In the cases, @ stands for a time, and … for the rest of a message.
const at = "2024-03-15T10:20:30Z"

type readerCase struct {
	name  string
	flags Flags
	in    string
	want  []string
}

var readerCases = []readerCase{
	{"empty", Flags{}, "", nil},
	{"only a BOM", byName, bom, nil},
	{"line ends", Flags{}, bom + "a\r\n\r\n\n b \n \nc\rd\r\r\nlast", []string{"1 - a", "4 -  b ", "5 -  ", "6 - c\rd\r", "7 - last"}},
	{"any bytes", Flags{}, "\xff\x00\n" + bom + "\n", []string{"1 - \xff\x00", "2 - " + bom}},
	{"CR alone", Flags{}, "a\r\rb\r", []string{"1 - a", "3 - b"}},
	{"CR alone with times", byField, "@ a\r@ b\r\n@ c\n@ d", []string{"1 03-15T10:20 @ a", "2 03-15T10:20 @ b", "3 03-15T10:20 @ c", "4 03-15T10:20 @ d"}},
	{"a progress bar", byField, "@ 1%\r2%\n", []string{"1 03-15T10:20 @ 1%\r2%"}},
	{"NULs", byField, "\x00\x00@ a\x00\n\x00@ b\n\x00\x00", []string{"1 03-15T10:20 @ a\x00", "2 03-15T10:20 @ b",
		"in: NULs before a line, as a truncation or a crash leaves them, were dropped: 5"}},
	{"workbook", byName, "PK\x03\x04", []string{"fatal in:1: the input is a zip file…"}},
	{"gzip members", Flags{}, gzipped(bom+"a\n") + gzipped("b"), []string{"1 - a", "2 - b"}},
	{"gzip cut short", Flags{}, gzipped("a\nbcdef\n")[:20], []string{"1 - a", "fatal in:2: the gzip data is cut short…"}},
	{"gzip header cut short", Flags{}, "\x1f\x8b", []string{"fatal in:1: the gzip data is cut short…"}},
	{"gzip damaged", Flags{}, strings.Replace(gzipped("abc"), "abc", "abd", 1), []string{"fatal in:1: the gzip data is damaged…"}},

	{"fields", Flags{TimeField: "2-3"}, " x\t2024-03-15   10:20:30 y\n", []string{"1 03-15T10:20  x\t2024-03-15   10:20:30 y"}},
	{"joined files", byField, "@\n" + bom + "@\n", []string{"1 03-15T10:20 @", "2 03-15T10:20 " + bom + "@"}},
	{"bad lines", byField, "@ a\n\tat b\n \n@ c\n", []string{"1 03-15T10:20 @ a",
		`in:2: "at" is not a time…`, "4 03-15T10:20 @ c"}},
	{"short line", Flags{TimeField: "2"}, "a\n", []string{`in:1: the line "a" has no field 2…`}},
	{"stack trace", lenient(byField), "title\n@ a\n\tat b\n \n", []string{
		"1 03-15T10:20 title", "2 03-15T10:20 @ a", "3 03-15T10:20 \tat b",
		"4 03-15T10:20  ", "in: lines before the first readable time took that time: 1",
		"in: lines without a readable time took that of the line before: 2"}},
	{"a header", lenient(Flags{TimeField: "1-2"}), "#Version: 1.0\n#Date: 2024-03-14 00:00:00\n#\n2024-03-15 10:20:30 a\n", []string{
		"1 03-15T10:20 #Version: 1.0", "2 03-15T10:20 #Date…", "3 03-15T10:20 #", "4 03-15T10:20 2024…", "in: lines before…"}},
	{"only a header", lenient(byField), "title\n", []string{`in:1: "title" is not a time in a known form, and no line near it…`}},
	{"a header before a doubtful time", lenient(byField), "title\n01/02/2024\n", []string{
		`in:1: the line waits for the time of line 2, where "01/02/2024" is ambiguous…`, `in:2: "01/02/2024" is ambiguous…`}},
	{"skip", skipping(byField), " \ntitle\n@ a\n\tat b\n01/02/2024\n", []string{"3 03-15T10:20 @ a", `in:5: "01/02/2024" is ambiguous…`,
		"in: lines without a readable time were skipped, from line 2 on: 2"}},
	{"skip in jsonl", skipping(byKey), "title\n{}\n" + `{"time":"@"}`, []string{`3 03-15T10:20 {"time":"@"}`, "in: lines without…"}},
	{"a banner in jsonl", lenient(byKey), "title\n" + `{"time":"@"}`, []string{"1 03-15T10:20 title", `2 03-15T10:20 {"time":"@"}`, "in: lines before…"}},
	{"skip in csv", skipping(byName), "time,n\ns,m\n@,1\n,1\n", []string{"3 03-15T10:20 @,1", "in: lines without…"}},
	{"a time is never replaced", lenient(byField), "@\n01/02/2024\n", []string{"1 03-15T10:20 @", `in:2: "01/02/2024" is ambiguous…`}},
	{"clock left out", byField, "2024-03-15 10:20:30 a\n", []string{
		`fatal in:1: the time "2024-03-15" leaves out the clock "10:20:30" beside it; use --time-field 1-2…`}},
	{"PM left out", Flags{TimeField: "1-2"}, "2024-03-15 1:20 PM a\n", []string{"fatal in:1: the time…"}},
	{"offset left out", byField, "[15/Mar/2024:10:20:30 -0700] a\n", []string{"fatal in:1: the time…"}},
	{"a number after a whole time", byField, "@ 10:20\n", []string{"1 03-15T10:20 @ 10:20"}},

	{"jsonl", byKey, `{"a":{"time":1},"time":"@"}` + "\n \n" + ` {" TIME":1710498030.5,"x":NaN}`, []string{
		`1 03-15T10:20 {"a":{"time":1},"time":"@"}`, `3 03-15T10:20  {" TIME":1710498030.5,"x":NaN}`}},
	{"jsonl exact key wins", byKey, `{"Time":1,"time":"2024\/03\/15"}`, []string{`1 03-15T00:00 {"Time":1,"time":"2024\/03\/15"}`}},
	{"jsonl path", Flags{Format: "jsonl", TimeKey: "a.t"}, `{"a":{"t":"@"}}` + "\n" + `{"a.t":"@"}`, []string{
		`1 03-15T10:20 {"a":{"t":"@"}}`, `2 03-15T10:20 {"a.t":"@"}`}},
	{"jsonl faults", byKey, `{"time":null}` + "\n" + `{"time":"@"` + "\n[{}]\n", []string{
		`in:1: "{\"time\":null}" has no value for "time"…`, `in:2: "{\"time\":\"@\"" is not a JSON object (unexpected end…`,
		`in:3: "[{}]" is not a JSON object…`}},
	{"jsonl without times", Flags{Format: "jsonl"}, "{}\nx\n", []string{"1 - {}", `in:2: "x" is not a JSON object…`}},

	{"events", events, `{"data":"a\n\ud83d\ude00` + "\xff" + `"}` + "\n" + `{"time":"@","data_base64":"\/w=="}` + "\n" + `{"data":""}`,
		[]string{"1 - a\n😀\xff", "2 03-15T10:20 \xff", "3 - "}},
	{"events faults", events, "{}\n" + `{"data":"","x":1}` + "\n" + `{"data":1}` + "\n" + `{"data_base64":"!"}`,
		[]string{"in:1: the event has neither…", `in:2: an event has no member "x"…`, `in:3: "data" must be a string…`,
			"in:4: data_base64 has illegal…"}},

	{"csv", byName, bom + "n, Time \r\n1,@\r\n\r\n,\r\n\"\", \r\n\"a,\"\"\r\n\r\nb\", \"@\"\r\n5\" disk,@", []string{
		"2 03-15T10:20 1,@", "6 03-15T10:20 \"a,\"\"\r\n\r\nb\", \"@\"", "9 03-15T10:20 5\" disk,@"}},
	{"csv semicolons", byName, "\"a, b, c\";time\n1,5;@\n", []string{"2 03-15T10:20 1,5;@"}},
	{"csv tabs", byName, "a\tb\ttime\n\t\t@\n", []string{"2 03-15T10:20 \t\t@"}},
	{"csv sep line", byName, "sep=~\na~time\n1~@\n", []string{"3 03-15T10:20 1~@"}},
	{"csv delimiter", Flags{Format: "csv", TimeKey: "time", Delimiter: " "}, "a time\n\"b c\" @\n", []string{`2 03-15T10:20 "b c" @`}},
	{"csv title", byName, "Report,\n\ntime,a\n@,1\ntime,a\n", []string{"4 03-15T10:20 @,1",
		`in:1: skipped "Report," above the header`, "in:5: skipped a repeat of the header"}},
	{"csv header on two lines", byName, "\"a\nb\";time\n1;@\n", []string{"3 03-15T10:20 1;@"}},
	{"csv without times", Flags{Format: "csv"}, "a;b\n1;\"2\n3\"\n;\n", []string{"2 - 1;\"2\n3\""}},
	{"csv title without times", Flags{Format: "csv"}, "Report\na;b\n", []string{`fatal in:1: "Report" has fewer columns than line 2…`}},
	{"csv no such column", byName, "Report\nwhen,a\n@,1\n", []string{`fatal in:2: no column is named "time" in the header "when,a"…`}},
	{"csv two such columns", byName, "time,time\n", []string{`fatal in:1: 2 columns are named "time"…`}},
	{"csv CR alone", byName, "time,a\r@,\"1\n2\r3\"\r@,4\r\n", []string{"2 03-15T10:20 @,\"1\n2\r3\"", "5 03-15T10:20 @,4"}},
	{"csv open quote", byName, "time,a\n@,\"1\n@,2\n", []string{"fatal in:2: a quoted field is never closed…"}},
	{"csv quote closed rows later", byName, "time,a\n@,\"1\n@,\"2\"\n", []string{"in:2: text follows the closing quote…"}},
	{"csv stray delimiters", byName, "time,a\n@,b, c\n2024-03-15 10:20:30,5,b\n,b\n", []string{
		"2 03-15T10:20 @,b, c", "in:3: the row has 3 fields and the header 2…", `in:4: the row ",b" has nothing in the column…`}},
}

func TestReader(t *testing.T) { checkCases(t, readerCases) }

func checkCases(t *testing.T, cases []readerCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { wantTranscript(t, c.flags, strings.ReplaceAll(c.in, "@", at), c.want) })
	}
}

func wantTranscript(t *testing.T, flags Flags, text string, want []string) {
	t.Helper()
	matches := func(got, want string) bool {
		prefix, open := strings.CutSuffix(strings.ReplaceAll(want, "@", at), "…")
		return got == prefix || open && strings.HasPrefix(got, prefix)
	}
	for _, in := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
		if got := transcript(newReader(t, flags, in)); !slices.EqualFunc(got, want, matches) {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestTheWaitForAFirstTimeIsBounded(t *testing.T) {
	for _, line := range []string{"a\n", strings.Repeat("a", 100<<10) + "\n"} {
		if _, err := newReader(t, lenient(byField), endless(line)).Next(); err == nil || !strings.HasPrefix(err.Error(), "in:1: ") {
			t.Errorf("got %v", err)
		}
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestReaderDoesNotWaitForTheNextLine(t *testing.T) {
	for in, flags := range map[string]Flags{
		"a\n": {}, "P\n": {}, "\x1f\n": {}, "\xef\n": {}, at + "\n": byField,
		"{}\n": {Format: "jsonl"}, "a\n\"1\n\"\n": {Format: "csv"}, "time\n" + at + "\n": byName,
	} {
		waits := readerFunc(func([]byte) (int, error) {
			t.Errorf("%q: read on after the record", in)
			return 0, io.EOF
		})
		if _, err := newReader(t, flags, io.MultiReader(strings.NewReader(in), waits)).Next(); err != nil {
			t.Errorf("%q: %v", in, err)
		}
	}
}

func TestReadErrorIsKeptAndItsPartLineIsNot(t *testing.T) {
	broken := errors.New("broken")
	r := newReader(t, Flags{}, io.MultiReader(strings.NewReader("P"), iotest.ErrReader(broken)))
	for range 2 {
		if rec, err := r.Next(); !errors.Is(err, broken) {
			t.Errorf("got %q, %v", rec.Data, err)
		}
	}
}

func TestLongLines(t *testing.T) {
	longest := strings.Repeat("x", client.MaxEventBytes)
	var parts []io.Reader
	for _, part := range []string{longest, "\r\n", longest, "x\n", longest, longest, "\nend"} {
		parts = append(parts, strings.NewReader(part))
	}
	r := newReader(t, Flags{}, io.MultiReader(parts...))
	if rec, err := r.Next(); err != nil || string(rec.Data) != longest {
		t.Fatalf("got %d bytes, %v", len(rec.Data), err)
	}
	const refusal = ": the line is over the limit of 16 MiB for an event; split it, or leave it out"
	if got := transcript(r); !slices.Equal(got, []string{"in:2" + refusal, "in:3" + refusal, "4 - end"}) {
		t.Errorf("got %.200q", got)
	}
}

// endless returns text over and over.
func endless(text string) io.Reader {
	block, offset := strings.Repeat(text, 1+bufferBytes/len(text)), 0
	return readerFunc(func(p []byte) (int, error) {
		n := copy(p, block[offset:])
		offset = (offset + n) % len(block)
		return n, nil
	})
}

func TestEndlessRecordsAreRefused(t *testing.T) {
	for _, r := range []*Reader{
		newReader(t, Flags{}, endless("x")),
		newReader(t, byName, io.MultiReader(strings.NewReader("time\n\""), endless("a line in a field\n"))),
	} {
		if _, err := r.Next(); err == nil || !strings.Contains(err.Error(), "over the limit") {
			t.Errorf("got %v", err)
		}
	}
}

const message = "R02-M1-N0 RAS KERNEL INFO instruction cache parity error corrected"

var steadyInputs = []struct {
	name         string
	flags        Flags
	header, line string
}{
	{"lines", Flags{}, "", at + " " + message},
	{"rfc3339", byField, "", at + " " + message},
	{"unix", byField, "", "1710498030.25 " + message},
	{"zone", Flags{TimeField: "1-2", TZ: "Europe/Paris"}, "", "2024-03-15 10:20:30,123 " + message},
	{"syslog", Flags{TimeField: "1-3", TimeFormat: "syslog"}, "", "Jun  4 15:16:01 " + message},
	{"pattern", Flags{TimeField: "1-2", TimeFormat: "%y%m%d %H%M%S"}, "", "081109 203615 " + message},
	{"previous", lenient(byField), at + "\n", message},
	{"skip", skipping(byField), "", message + "\n" + at},
	{"run-on", Flags{TimeField: "1-2"}, "", "2024-03-15 10:20:30.1234|INFO|" + message},
	{"csv", byName, "n,time,text\n", "1," + at + `,"` + message + `"`},
	{"jsonl", byKey, "", `{"n":1,"time":"` + at + `","text":"` + message + `"}`},
	{"events", events, "", `{"time":"` + at + `","story":"s","client":"1","index":1,"data":"\t` + message + `"}`},
}

func TestReaderDoesNotAllocate(t *testing.T) {
	for _, c := range steadyInputs {
		r := newReader(t, c.flags, io.MultiReader(strings.NewReader(c.header), endless(c.line+"\n")))
		// The average is rounded down, which forgives the first line's buffers.
		allocs := testing.AllocsPerRun(1000, func() {
			if _, err := r.Next(); err != nil {
				t.Fatal(err)
			}
		})
		if allocs > 0 {
			t.Errorf("%s: %v allocations a line", c.name, allocs)
		}
	}
}

func BenchmarkReader(b *testing.B) {
	for _, c := range steadyInputs {
		b.Run(c.name, func(b *testing.B) {
			r := newReader(b, c.flags, io.MultiReader(strings.NewReader(c.header), endless(c.line+"\n")))
			b.SetBytes(int64(len(c.line) + 1))
			for b.Loop() {
				if _, err := r.Next(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func isPlain(in string) bool {
	start := newPeeker(strings.NewReader(in), bufferBytes)
	return compressionOf(start) == nil && !start.startsWith("\xff\xfe") && !start.startsWith("\xfe\xff")
}

func FuzzReader(f *testing.F) {
	flags := []Flags{{TimeField: "1-5"}, {TimeField: "1-4", TimeFormat: "%b %d %T.%f %Z", TZ: "America/New_York"},
		{TimeRegex: `=(\S+)`}, {TimeField: "2", OnBadTime: "previous", Multiline: `^\S`}, {Format: "csv", TimeKey: "a,time"}}
	for _, c := range readerCases {
		f.Add(strings.ReplaceAll(c.in, "@", at), uint8(len(flags)))
		flags = append(flags, c.flags)
	}
	for _, c := range steadyInputs {
		f.Add(c.header+c.line, uint8(len(flags)))
		flags = append(flags, c.flags)
	}
	f.Add("Fri Mar 15 10:20:30 2024", uint8(0))
	f.Add("Nov 3 01:30:00.123456789 EST", uint8(1))
	f.Fuzz(func(t *testing.T, in string, choice uint8) {
		chosen := flags[int(choice)%len(flags)]
		verbatim := chosen.Format != "events" && chosen.Multiline == "" && !strings.Contains(in, "\x00") && isPlain(in)
		r := newReader(t, chosen, strings.NewReader(in))
		for last := int64(0); ; {
			rec, err := r.Next()
			if e, ok := errors.AsType[*Error](err); err == io.EOF || ok && e.Fatal {
				return
			} else if ok {
				rec = Record{Line: e.Line}
			} else if err != nil {
				t.Fatalf("an error of another type: %v", err)
			}
			inRange := rec.Time.IsZero() || !rec.Time.Before(minTime) && !rec.Time.After(maxTime)
			if rec.Line <= last || !inRange || verbatim && !strings.Contains(in, string(rec.Data)) {
				t.Fatalf("after line %d came %+v", last, rec)
			}
			last = rec.Line
		}
	})
}

func TestBadFlags(t *testing.T) {
	for flags, want := range map[Flags]string{
		{Format: "xml"}:                            "use one of lines, jsonl, csv, events",
		{TimeField: "0"}:                           "count from 1",
		{TimeField: "3-2"}:                         "count from 1",
		{TimeField: "1", Format: "csv"}:            "use --time-key",
		{TimeKey: "t"}:                             "needs --format",
		{TimeFormat: "unix"}:                       "needs --time-field",
		{TimeField: "1", TimeFormat: "yyyy-MM-dd"}: "strftime pattern",
		{TimeField: "1", TimeFormat: "%F %Q"}:      "cannot be used",
		{TimeField: "1", TimeFormat: "%T"}:         "does not give a date",
		{TimeField: "1", TimeFormat: "%Y-%M-%d"}:   "does not give a date",
		{TimeField: "1", TimeFormat: "%F %I:%M"}:   "add %p",
		{TimeField: "1", Year: "2005"}:             "--year needs",
		{TimeField: "1", Year: "05"}:               "four digits",
		{TZ: "Mars/Olympus"}:                       "not a known zone",
		{Delimiter: ";"}:                           "needs --format csv",
		{Format: "csv", Delimiter: `"`}:            "cannot separate",
		{TimeField: "1", OnBadTime: "drop"}:        "use one of stop, previous, skip",
		{OnBadTime: "skip"}:                        "needs --time-field",
		{TimeRegex: "("}:                           "--time-regex: error parsing",
		{TimeRegex: "ts=.*"}:                       "has no group",
		{TimeRegex: strings.Repeat("(a)", 33)}:     "over 32 groups",
		{TimeRegex: "(a)", TimeField: "1"}:         "give one",
		{TimeRegex: "(a)", Format: "csv"}:          "use --time-key",
		{Multiline: strings.Repeat(".{1000}", 9)}:  "large counts",
		{Multiline: "a", Format: "csv"}:            "is for --format lines",
	} {
		if _, err := flags.Options(testClock); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", flags, err, want)
		}
	}
}
