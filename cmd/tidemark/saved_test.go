package main

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/client"
)

func gzipped(t *testing.T, text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	feed(t, w, text)
	check(t, w.Close())
	return b.String()
}

// savedFile is input as people save it, with events at firstTime and secondTime.
type savedFile struct {
	name, content, flags string
	one, two             string // the payloads
	says                 string
}

const (
	firstTime  = "2024-03-15T14:20:30.000000000Z"
	secondTime = "2024-03-16T09:00:00.000000000Z"
	lineA      = "2024-03-15 14:20:30 a"
	lineB      = "2024-03-16 09:00:00 b"
	asLog      = "--time-field 1-2"
	asCSV      = "--format csv --time-key when"
)

func acceptedFiles(t *testing.T) []savedFile {
	plain, long := lineA+"\n"+lineB+"\n", lineA+strings.Repeat("x", 10<<20)
	spelt := func(name, flags, one, two string) savedFile {
		return savedFile{name, one + "\n" + two + "\n", flags, one, two, ""}
	}
	return []savedFile{
		{"bom", "\xef\xbb\xbf" + plain, asLog, lineA, lineB, ""},
		{"crlf", lineA + "\r\n" + lineB + "\r\n", asLog, lineA, lineB, ""},
		{"no-last-newline", lineA + "\n" + lineB, asLog, lineA, lineB, ""},
		{"blank-lines", "\n\r\n" + lineA + "\n\n\n" + lineB + "\n\n", asLog, lineA, lineB, ""},
		{"log.gz", gzipped(t, plain), asLog, lineA, lineB, ""},
		{"title-row", "Lab runs\n\nwhen,what\n2024-03-15 14:20:30,a\n2024-03-16 09:00,b\n", asCSV,
			"2024-03-15 14:20:30,a", "2024-03-16 09:00,b", "warning: title-row:"},
		{"semicolons", "\xef\xbb\xbfWhat;When\r\n1,5;15.03.2024 14:20:30\r\n\"b;\nc\";16.03.2024 09:00\r\n;\r\n", asCSV,
			"1,5;15.03.2024 14:20:30", "\"b;\nc\";16.03.2024 09:00", ""},
		{"truncated", strings.Repeat("\x00", 4096) + plain, asLog, lineA, lineB, "dropped: 4096"},
		{"banner", "Server log\n" + plain, asLog + " --on-bad-time skip", lineA, lineB, "skipped"},
		{"trace", lineA + "\n  at a\n" + lineB, `--time-regex ^(\S+\s\S+) --multiline ^\d`, lineA + "\n  at a", lineB, ""},
		spelt("invalid-utf8", asLog, lineA+"\xff\xfe\x00", lineB+"\xe9 "),
		spelt("long-line", asLog, long, lineB),
		spelt("american", "--time-field 1-3", "3/15/2024 2:20:30 PM a", "3/16/2024 9:00:00 AM b"),
		spelt("apache", asLog, "[15/Mar/2024:07:20:30 -0700] a", "[16/Mar/2024:10:00:00 +0100] b"),
		spelt("jsonl", "--format jsonl --time-key ts", `{"ts":1710512430000}`, `{"ts":"Sat, 16 Mar 2024 09:00:00 GMT"}`),
	}
}

func TestSavedFilesLoad(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	for _, f := range acceptedFiles(t) {
		s.write(f.name, f.content)
		load := s.start(append([]string{"append", "c", f.name, f.name}, strings.Fields(f.flags)...)...).exits(exitDone, f.says)
		if said := load.stderr.String(); f.says == "" && said != "" {
			t.Errorf("%s: %s", f.name, said)
		}
		want := firstTime + " " + f.one + "\n" + secondTime + " " + f.two + "\n"
		sameLines(t, f.name, s.run("replay", "c", f.name), want)
		s.run("flush", "c", f.name)
		files := strings.Fields(s.run("archive", "ls", "c", f.name, "-o", "paths"))
		sameLines(t, f.name+" in the archive", s.run(append([]string{"archive", "cat"}, files...)...), want)
	}
}

func TestSavedFilesAreRefusedByLine(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	compressed := gzipped(t, lineA+"\n")
	for _, f := range []struct{ name, content, flags, line, cause, stored string }{
		{"title", "Server log\n" + lineA + "\n", asLog, "1", "not a time", ""},
		{"ambiguous", "01/02/2024 10:00 a\n", asLog, "1", "--time-format", ""},
		{"no-such-day", lineA + "\n2024-02-30 10:00:00 b\n", asLog, "2", "calendar", lineA + "\n"},
		{"no-column", "date,what\n2024-03-15,a\n", asCSV, "1", "when", ""},
		{"workbook", "PK\x03\x04", "", "1", "zip", ""},
		{"cut.gz", compressed[:len(compressed)-4], "", "2", "gzip", lineA + "\n"},
		{"too-long", "a\n" + strings.Repeat("x", client.MaxEventBytes+1) + "\nb\n", "", "2", "16 MiB", "a\n"},
	} {
		s.write(f.name, f.content)
		s.start(append([]string{"append", "c", f.name, f.name}, strings.Fields(f.flags)...)...).exits(exitFailed, f.name+":"+f.line+": ", f.cause)
		sameLines(t, f.name, s.run("replay", "c", f.name, "-o", "raw"), f.stored)
	}
}
