package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

// runTimes returns those of a backup's runs, the oldest first.
func (s *sandbox) runTimes(dir string) []string {
	return regexp.MustCompile(`(?m)^\S+Z`).FindAllString(s.run("restore", dir, "--list"), -1)
}

func (s *sandbox) copyDir(from, to string) {
	s.t.Helper()
	check(s.t, os.CopyFS(s.path(to), os.DirFS(s.path(from))))
}

// spoil flips a bit among the events of an archive file, or in the first checksum of a file of records.
func (s *sandbox) spoil(path string) {
	s.t.Helper()
	content, err := os.ReadFile(path)
	check(s.t, err)
	at := bytes.Index(content, []byte("crc"))
	if strings.HasSuffix(path, ".h5") {
		at = bytes.Index(content, []byte("FAHD")) - 1 // The chunks end there.
	}
	content[at] ^= 1
	check(s.t, os.WriteFile(path, content, 0o600))
}

func TestADestroyIsUndoneBesideWhatWasWrittenSince(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	s.run("create", "c", "--retain", "100y")
	s.run("create", "c", "empty", "--retain", "10GiB")
	s.appendLines("s", "before\n")
	s.appendLines("other", "other before\n")
	retentions := s.run("retain", "c")
	s.run("backup", "backup")
	beforeMistake := time.Now().Format(time.RFC3339Nano)
	s.run("destroy", "c", "--yes")
	s.start("backup", "backup").exits(exitDone, `story "s" of chronicle "c" has been destroyed`, "removed 0 files", "stays for 30d")
	s.run("archive", "verify", "backup")
	times := s.runTimes("backup")

	s.start("restore", "backup", "c").exits(exitFailed, `has no chronicle "c"`, "--as-of "+times[0])
	s.start("restore", "backup", "typo", "--as-of", times[0]).exits(exitFailed, "check the name")
	s.start("restore", "backup", "c", "--as-of", "2020-01-01").exits(exitFailed, append(times, "no run that had ended by 2020-01-01")...)
	s.start("restore", "backup", "--as-of", times[0]).exits(exitUsage, "'tidemark restore backup CHRONICLE [STORY]'")
	s.run("restore", "backup", "c", "empty", "--as-of", times[0])
	sameLines(t, "the stories", s.run("ls", "c"), "empty\n")

	s.appendLines("s", "since\n")
	s.run("backup", "backup")
	s.start("restore", "backup", "c", "s").exits(exitDone, "restored 0 events", "--as-of")
	s.start("restore", "backup", "c", "--as-of", beforeMistake).exits(exitDone, "restored 2 events into 3 stories")
	s.start("restore", "backup", "c", "--as-of", beforeMistake).exits(exitDone, "restored 0 events")
	s.wantLines("s", "before\nsince\n")
	s.wantLines("other", "other before\n")
	sameLines(t, "the retentions", s.run("retain", "c"), retentions)

	s.start("restore", "backup", "--as-of", beforeMistake, "--data", "then").exits(exitDone, "as of "+times[0])
	s.wantLines("s", "before\n", "--data", "then")
}

func TestALongerKeepIsRememberedAndAShorterOneIsNot(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	s.fillFiles(2, 1)
	s.start("backup", "backup", "--keep", "soon").exits(exitUsage, "90d")
	s.run("backup", "backup", "--keep", "90d")
	s.run("archive", "compact")
	s.start("backup", "backup").exits(exitDone, "keeps 2 runs", "stays for 90d", "removed 0 files")
	s.start("backup", "backup", "--keep", "0").exits(exitDone, "keeps 1 run", "removed 2 files")
	s.start("backup", "backup").exits(exitDone, "keeps 2 runs", "stays for 30d")
}

func TestARunMendsWhateverTheBackupHasLost(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	want := s.fillFiles(1, 10)
	s.run("backup", "good")
	var files []string
	check(t, fs.WalkDir(os.DirFS(s.path("good")), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != "lock" {
			files = append(files, name)
		}
		return err
	}))
	for i, file := range files {
		dir := fmt.Sprint("copy", i)
		s.copyDir("good", dir)
		path := s.path(dir + "/" + file)
		for _, harm := range []func(){
			func() { s.spoil(path) },
			func() { check(t, os.Truncate(path, 20)) },
			func() { check(t, os.Remove(path)) },
		} {
			// Each run has a view of its own.
			if views, _ := filepath.Glob(filepath.Dir(path) + "/*"); len(views) == 1 {
				path = views[0]
			}
			harm()
			s.start("backup", dir).exits(exitDone, "written again")
			if said := s.start("backup", dir).exits(exitDone).stderr.String(); strings.Contains(said, "warning") {
				t.Errorf("%s is not mended:\n%s", file, said)
			}
		}
		s.run("restore", dir, "web", "--as-of", s.runTimes(dir)[0], "--data", "restored")
	}
	sameLines(t, "what was restored", s.run("replay", "web", "-o", "raw", "--data", "restored"), want)
}

func TestWhatOnlyAnEarlierRunHadFailsTheBackupUntilItIsGivenUp(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	s.fillFiles(2, 10)
	s.run("backup", "backup")
	s.run("destroy", "web", "--yes")
	s.run("backup", "backup")
	first, files := s.runTimes("backup")[0], s.filesIn("backup")

	s.copyDir("backup", "recordless")
	s.remove("recordless/%backup/runs/1.a.jsonl", "recordless/%backup/runs/1.b.jsonl")
	s.start("backup", "recordless").exits(exitFailed, "1.a.jsonl is missing", "--accept-loss")
	s.start("restore", "recordless", "--as-of", first, "--data", "new").exits(exitFailed, "cannot be read")
	if left := s.filesIn("recordless"); len(left) != len(files) {
		t.Errorf("of the files that the lost record named, there are %q", left)
	}
	s.run("backup", "recordless", "--accept-loss")
	s.run("backup", "recordless")

	s.spoil(files[0])
	s.start("backup", "backup").exits(exitFailed, "the new run is whole", filepath.Base(files[0]), "--accept-loss")
	s.start("backup", "backup", "--accept-loss").exits(exitDone, "given up", filepath.Base(files[0]))
	s.run("backup", "backup")
	s.start("restore", "backup", "web", "--as-of", first).exits(exitFailed, filepath.Base(files[0]), "--skip-damaged")
	s.start("restore", "backup", "web", "--as-of", first, "--skip-damaged").exits(exitPartial, filepath.Base(files[0]))
	sameLines(t, "what is left", s.run("replay", "web", "-o", "raw"), numberedLines(10, 20))
}

func TestAClusterThatHasGoneBackIsNotBackedUpUntilItHasItsEventsAgain(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.appendLines("s", "first\n", "--data", "data")
	s.copyDir("data", "snapshot")
	s.appendLines("s", "second\n", "--data", "data")
	s.appendLines("later", "later\n", "--data", "data")
	s.run("backup", "backup", "--data", "data")

	server := s.serve("--data", "snapshot")
	// The counters may leap past the forgotten story, and the merged file spans the forgotten event.
	s.appendLines("usurper", "x\n")
	s.appendLines("s", "third\n")
	s.run("archive", "compact")
	s.start("backup", "backup", "--keep", "0").exits(exitFailed,
		`lacks 1 of the events that the backup has of story "s"`, `story "later"`, "'tidemark archive import backup'")
	s.copyDir("backup", "accepted")
	s.start("backup", "accepted", "--accept-loss").exits(exitDone, "lacks 1", "--as-of")

	s.run("archive", "import", "backup")
	s.run("backup", "backup")
	s.wantLines("s", "first\nsecond\nthird\n")
	s.wantLines("later", "later\n")
	server.signal(syscall.SIGTERM).exits(exitDone)
}

func TestWhatARebuildHasGivenUpComesBackFromTheBackup(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.appendLines("s", "only copy\n", "--data", "origin")
	s.run("backup", "seed", "--data", "origin")
	s.run("restore", "seed", "--data", "data") // whose keeper has never had the event
	s.run("backup", "backup", "--data", "data")
	s.spoil(s.filesIn("data/archive")[0])
	s.start("backup", "backup", "--data", "data").exits(exitDone, "copied 0 files")
	s.remove("data/archive/c")
	s.run("archive", "rebuild", "--data", "data", "--accept-loss")
	last := s.runTimes("backup")[1]
	s.start("backup", "backup", "--data", "data").exits(exitDone, "lacks 1 of the events", "--as-of "+last)
	s.start("restore", "backup", "c", "--as-of", last, "--data", "data").exits(exitDone, "restored 1 event")
}

func TestAChangedPayloadIsNoticedInAFileWithoutChecksums(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	testtools.Run(t, testtools.Python(t), "testdata/chronolog_archive.py", s.path("theirs"))
	s.run("archive", "adopt", "theirs", "--data", "data")
	s.run("backup", "backup", "--data", "data")
	file := s.filesIn("backup")[0]
	payload, _, _ := strings.Cut(s.run("archive", "cat", file, "-o", "raw"), "\n")
	name := strings.TrimPrefix(file, s.dir)
	s.write(name, strings.Replace(s.read(name), payload, strings.Repeat("?", len(payload)), 1))
	s.run("archive", "verify", "backup") // which has only the file itself to go by
	s.start("restore", "backup", "--data", "new").exits(exitFailed, "has changed since")
	s.start("backup", "backup", "--data", "data").exits(exitDone, "written again", filepath.Base(file))
	s.run("restore", "backup", "--data", "new")
}

func TestTheRunOfAReleasedBackupStaysWhenItIsContinued(t *testing.T) {
	forEachRelease(t, func(t *testing.T, s *sandbox) {
		released, story := s.runTimes("backup")[0], sampleStories[1]
		s.serve()
		s.run("destroy", story.chronicle, story.name, "--yes")
		if said := s.start("backup", "backup").exits(exitDone, "keeps 2 runs").stderr.String(); strings.Contains(said, "warning") {
			t.Errorf("it says:\n%s", said)
		}
		s.run("restore", "backup", story.chronicle, story.name, "--as-of", released)
		s.wantSample(sampleStories)
	}, "data", "backup")
}

func TestAChronicleComesBackToStoresWithItsClass(t *testing.T) {
	forEachRelease(t, func(t *testing.T, s *sandbox) {
		s.startCluster()
		classes, events := s.run("class", "ls"), s.run("replay", "ops", "-o", "json")
		s.run("backup", "backup")
		s.run("destroy", "ops", "--yes", "--force")
		s.run("restore", "backup", "ops")
		sameLines(t, "the classes", s.run("class", "ls"), classes)
		sameLines(t, "the events", s.run("replay", "ops", "-o", "json"), events)
	}, "stores")
}

func TestALoadIsStillStoredOnceAfterARestore(t *testing.T) {
	t.Parallel()
	s, fresh := newSandbox(t), newSandbox(t)
	load := func(s *sandbox, lines int) string {
		s.write("app.log", numberedLines(0, lines))
		s.run("append", "web", "app", "app.log", "--id", "monday")
		return s.run("replay", "web", "app", "-o", "raw")
	}
	s.serve()
	load(s, 3)
	s.run("backup", "backup")

	fresh.run("restore", s.path("backup"), "--data", "data")
	fresh.serve()
	sameLines(t, "into a new cluster", load(fresh, 5), numberedLines(0, 5))

	s.run("destroy", "web", "app", "--yes")
	s.run("restore", "backup", "web", "app")
	sameLines(t, "into a running cluster", load(s, 5), numberedLines(0, 5))
}
