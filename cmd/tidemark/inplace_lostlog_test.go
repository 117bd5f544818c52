package main

import (
	"os"
	"strings"
	"testing"
)

func TestNoReaderTakesAnArchiveForCompleteThatHasLostALog(t *testing.T) {
	t.Parallel()
	const log = "archive/%manifest/1-1.log"
	s := newSandbox(t)
	server := s.serve()
	s.appendLines("s", "first\n")
	s.run("flush")
	server.kill() // so that the next grapher begins another log
	s.write("more", "second\n")
	s.run("append", "c", "s", "more", "--data", "data")
	s.run("flush", "--data", "data")

	for name, harm := range map[string]func(data string){
		"removed": func(data string) { s.remove(data + "/" + log) },
		"shortened": func(data string) {
			text := strings.TrimSuffix(s.read(data+"/"+log), "\n")
			s.write(data+"/"+log, text[:strings.LastIndex(text, "\n")+1])
		},
		"without-manifest": func(data string) { s.remove(data + "/archive/%manifest") },
	} {
		check(t, os.CopyFS(s.path(name), os.DirFS(s.path("data"))))
		harm(name)
		archive := name + "/archive"
		s.start("replay", "c", "s", "--archive", archive).exits(exitPartial, "1-1.log", "'tidemark archive rebuild'")
		s.start("archive", "import", archive, "--data", name+"-import").exits(exitPartial, "1-1.log")
		if found := s.start("archive", "verify", archive).exits(exitFailed, "'tidemark archive rebuild'").stdout.String(); !strings.Contains(found, "1-1.log") {
			t.Errorf("%s: verify does not name the log:\n%s", name, found)
		}
		s.run("archive", "rebuild", "--data", name)
		s.wantOutput("ok: ", "archive", "verify", archive)
		sameLines(t, name, s.run("replay", "c", "s", "-o", "raw", "--archive", archive), "first\nsecond\n")
	}
}
