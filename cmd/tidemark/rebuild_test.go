package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func (s *sandbox) remove(names ...string) {
	s.t.Helper()
	for _, name := range names {
		check(s.t, os.RemoveAll(s.path(name)))
	}
}

func (s *sandbox) wantOutput(phrase string, args ...string) {
	s.t.Helper()
	if got := s.run(args...); !strings.Contains(got, phrase) {
		s.t.Fatalf("%q printed %q, want %q", args, got, phrase)
	}
}

func TestRebuildBringsBackWhatAKilledServerHadAcknowledged(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := s.serve("--set", "serve.keepers=2")
	s.fillFiles(4, 50)
	s.run("archive", "compact")
	s.run("create", "web", "empty", "--retain", "30d")
	s.appendLines("gone", "dead\n")
	s.run("flush")
	s.run("destroy", "c", "gone", "--yes")
	eventually(t, "the inventory", func() bool {
		text, _ := os.ReadFile(s.path("data/archive/%catalog/0.json")) // it may not be there yet
		return strings.Contains(string(text), `"empty"`) && strings.Contains(string(text), `"incarnations":3`) && !strings.Contains(string(text), `"gone"`)
	})
	s.write("more", numberedLines(200, 210))
	s.run("append", "web", "app", "more")
	s.run("append", "web", "unflushed", "more")
	want := s.run("replay", "web", "-o", "json")
	s.start("archive", "rebuild", "data/archive").exits(exitFailed, "stop every grapher")
	s.start("archive", "rebuild", "--data", "data").exits(exitFailed, "in use", "stop that first")
	server.kill()

	s.remove("data/catalog", "data/archive/%manifest")
	s.start("serve", "--data", "data", "--listen", anyPort, "--http", anyPort).exits(exitFailed, "'tidemark archive rebuild --data data'")
	rebuilt := s.start("archive", "rebuild", "--data", "data/").exits(exitDone, "keeper-0.old", "keeper-1.old", "tokens")
	if got := rebuilt.stdout.String(); !strings.Contains(got, "rebuilt 3 stories") {
		t.Errorf("it printed %q", got)
	}
	s.serve()
	sameLines(t, "the replay", s.run("replay", "web", "-o", "json"), want)
	sameLines(t, "the destroyed story", s.run("ls", "c"), "")
	s.wantOutput("30d", "retain", "web", "empty")
	s.run("append", "web", "unflushed", "more")
	s.run("flush")
	sameLines(t, "both appends", s.run("replay", "web", "unflushed", "-o", "raw"), strings.Repeat(numberedLines(200, 210), 2))
	s.wantOutput("ok: ", "archive", "verify", "data")
}

func TestRebuildAsksForTheMountBeforeItGivesAnythingUp(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.appendLines("s", "first\n", "--data", "data")
	check(t, os.CopyFS(s.path("older"), os.DirFS(s.path("data/archive"))))
	s.appendLines("t", "second\n", "--data", "data")
	check(t, os.Rename(s.path("data/archive"), s.path("real")))
	check(t, os.Rename(s.path("older"), s.path("data/archive")))
	s.start("archive", "rebuild", "--data", "data").exits(exitFailed, "1.log: missing", "c/t: missing", "mounted", "--accept-loss")

	s.remove("data/catalog", "data/archive")
	check(t, os.Mkdir(s.path("data/archive"), 0o700))
	s.start("archive", "rebuild", "--data", "data").exits(exitFailed, "c/s: missing", "c/t: missing", "mounted")
	s.remove("data/archive")
	check(t, os.Rename(s.path("real"), s.path("data/archive")))
	s.run("archive", "rebuild", "--data", "data")
	sameLines(t, "the replay", s.run("replay", "c", "-o", "raw", "--data", "data"), "first\nsecond\n")
}

func TestVerifyNamesEachFileThatHasSuffered(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := s.serve()
	s.fillFiles(5, 10)
	server.signal(syscall.SIGTERM).exits(exitDone)
	s.wantOutput("ok: 5 sound files with 50 events", "archive", "verify", "data/archive/")
	s.start("archive", "verify", ".config").exits(exitFailed, "name an archive's root")
	s.start("archive", "verify").exits(exitUsage, "--data DIR")

	files := s.filesIn("data/archive")
	s.spoil(files[0])
	check(t, os.Truncate(files[1], 1000))
	check(t, os.Remove(files[2]))
	var kept []string
	for line := range strings.Lines(s.read("data/archive/%manifest/1.log")) {
		if !strings.Contains(line, filepath.Base(files[4])) {
			kept = append(kept, line)
		}
	}
	s.write("data/archive/%manifest/1.log", strings.Join(kept, ""))
	before := fingerprints(t, s.path("data/archive"))
	found := s.start("archive", "verify", "--data", "data").exits(exitFailed, "5 findings", "archive rebuild").stdout.String()
	for i, fault := range map[int]string{0: "damaged", 1: "damaged", 2: "missing", 4: "unrecorded"} {
		if !strings.Contains(found, filepath.Base(files[i])+": "+fault) {
			t.Errorf("file %d is %s:\n%s", i, fault, found)
		}
	}
	s.start("archive", "rebuild", "--data", "data").exits(exitFailed, filepath.Base(files[2]), "--accept-loss")
	if !maps.Equal(fingerprints(t, s.path("data/archive")), before) {
		t.Error("the archive has changed")
	}
	s.start("archive", "rebuild", "--data", "data", "--accept-loss").exits(exitDone, "given up")
	if got := s.run("replay", "web", "-o", "raw", "--data", "data"); !strings.HasSuffix(got, numberedLines(30, 50)) {
		t.Errorf("the sound files replay as\n%s", got)
	}
}

func TestChronoLogsArchiveIsAdopted(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	want := scriptRows(t, "chronolog_archive.py", s.path("theirs"))
	before := fingerprints(t, s.path("theirs"))
	s.start("archive", "verify", "theirs").exits(exitFailed, "1 finding", "leaves unrecorded files out")
	s.start("serve", "--data", "data", "--listen", anyPort, "--http", anyPort, "--set", "grapher.hdf5_archive_dir=theirs").exits(exitFailed, "archive adopt")
	s.start("archive", "adopt", "theirs/rack7", "--data", "data").exits(exitFailed, "name its root")
	if left := s.glob("data/catalog"); left != nil {
		t.Errorf("the refusals have left %q", left)
	}
	s.wantOutput("adopted 11 stories", "archive", "adopt", "theirs/", "--data", "data")
	s.wantOutput("adopted already", "archive", "adopt", "--archive", "theirs", "--data", "data")
	s.wantOutput("ok: ", "archive", "verify", "--data", "data")
	server := s.serve()
	replaysAsBefore := func() {
		t.Helper()
		if got := strings.Count(s.run("ls"), "\n"); got != len(want) {
			t.Errorf("there are %d chronicles, want %d", got, len(want))
		}
		for chronicle, rows := range want {
			sameRows(t, chronicle, s.replayedRows(chronicle), rows)
		}
	}
	replaysAsBefore()
	s.run("archive", "compact")
	after := fingerprints(t, s.path("theirs"))
	for path, print := range before {
		if after[path] != print {
			t.Errorf("%s has changed", path)
		}
	}

	server.kill()
	s.remove("data/catalog", "theirs/%manifest")
	s.run("archive", "rebuild", "--data", "data")
	s.serve()
	replaysAsBefore()
	s.write("more", "ours\n")
	s.run("append", "rack7", "again", "more")
	s.run("flush")
	s.wantOutput("second life 2\nours\n", "replay", "rack7", "again", "-o", "raw")
	s.run("destroy", "rack7", "again", "--yes")
	eventually(t, "the files to go", func() bool { return s.glob("theirs/rack7/again/*") == nil })
}

func TestALocalClusterAdoptsAnArchiveAndCleansOnlyItsOwn(t *testing.T) {
	t.Parallel()
	for _, manage := range []bool{false, true} {
		t.Run(fmt.Sprint("manage=", manage), func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			scriptRows(t, "chronolog_archive.py", s.path("theirs"))
			before := fingerprints(t, s.path("theirs"))
			s.startCluster("--without-graphers", "--visors=1", "--keepers=1", "--graphers=1", "--players=1", s.lastingPorts(4),
				"--set=visor.keeper_copies=1", "--set=grapher.hdf5_archive_dir=theirs")
			s.start("archive", "adopt", "--data", "tidemark-cluster").exits(exitUsage, "is a local cluster")
			s.start("archive", "adopt").exits(exitUsage, "--archive")
			s.start("archive", "adopt", "theirs", "--graphers-stopped", fmt.Sprint("--manage=", manage)).exits(exitDone, "start the graphers")
			s.startCluster()
			s.write("more", "ours\n")
			s.run("append", "rack7", "again", "more")
			s.wantOutput("second life 2\nours\n", "replay", "rack7", "again", "-o", "raw")
			s.run("cluster", "stop")
			s.run("cluster", "clean", "--yes")
			if manage {
				clear(before)
			}
			if after := fingerprints(t, s.path("theirs")); !maps.Equal(after, before) {
				t.Errorf("%d files are left, want %d", len(after), len(before))
			}
		})
	}
}

func TestRebuildAndVerifyAreFinishedAfterASignal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	oneWindow := linesAt(time.Date(2024, 3, 15, 12, 0, 0, 0, time.UTC), 20_000)
	s.appendLines("s", oneWindow, "--time-field", "1", "--data", "data")
	file := s.glob("data/archive/c/s/*.h5")[0]
	const copies = 150 // which keep a run busy
	for i := range copies {
		check(t, os.Link(file, filepath.Join(filepath.Dir(file), fmt.Sprintf("0.1.1.1.%d.vlen.h5", i))))
	}
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		eventually(t, "a run that is stopped half way", func() bool {
			s.remove("data/catalog")
			aside := len(s.glob("data/archive/%manifest/*.outdated"))
			run := s.start("archive", "rebuild", "--data", "data")
			eventually(t, "the epoch", func() bool { return len(s.glob("data/archive/%manifest/*.outdated")) > aside })
			_ = run.cmd.Process.Signal(signal) // it may have ended
			<-run.ended
			if signal == syscall.SIGTERM && !run.cmd.ProcessState.Success() {
				run.exits(exitFailed, "interrupted", "again")
			}
			return s.glob("data/archive/%manifest/*.log") == nil
		})
		s.start("replay", "c", "--data", "data").exits(exitFailed, "unfinished")
		s.wantOutput("151 files", "archive", "rebuild", "--data", "data")
	}

	// An unrecorded file keeps verify waiting while the data directory may be in use.
	check(t, os.Link(file, filepath.Join(filepath.Dir(file), "0.1.1.1.999.vlen.h5")))
	check(t, os.Symlink("data/archive", s.path("link")))
	eventually(t, "a verify that is interrupted", func() bool {
		run := s.start("archive", "verify", "link")
		time.Sleep(100 * time.Millisecond)
		_ = run.cmd.Process.Signal(syscall.SIGINT) // it may have ended
		<-run.ended
		return strings.Contains(run.stderr.String(), "interrupted")
	})
	s.start("archive", "verify", "data").exits(exitFailed, "1 finding, beside 151 sound files")
}
