package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

// filesIn returns the files of events in an archive or a backup.
func (s *sandbox) filesIn(dir string) []string {
	files, err := filepath.Glob(s.path(dir + "/*/*/*.h5"))
	check(s.t, err)
	return files
}

// fillFiles gives the story web/app a file for each of so many lots of lines, and returns the lines.
func (s *sandbox) fillFiles(files, linesEach int) string {
	c, ctx := s.connect(), s.t.Context()
	story, err := c.Acquire(ctx, "web", "app")
	check(s.t, err)
	at := time.Now().Add(-time.Hour).Truncate(time.Minute) // no lot then straddles two windows
	for i := range files {
		for line := range strings.Lines(numberedLines(i*linesEach, (i+1)*linesEach)) {
			at = at.Add(time.Microsecond)
			_, err := story.AppendAtAsync(ctx, at, []byte(strings.TrimSuffix(line, "\n")))
			check(s.t, err)
		}
		check(s.t, story.Sync(ctx))
		check(s.t, c.Flush(ctx))
	}
	check(s.t, story.Release(ctx))
	return numberedLines(0, files*linesEach)
}

// appendUntil keeps appending numbered lines, and returns the story for its progress.
func appendUntil(ctx context.Context, t *testing.T, c *client.Client, name string) *client.Story {
	story, err := c.Acquire(ctx, "web", name)
	check(t, err)
	go func() {
		for i := 0; story.Append(ctx, []byte(strings.TrimSuffix(numberedLines(i, i+1), "\n"))) == nil; {
			i++
		}
	}()
	return story
}

func TestABackupUnderLoadRestoresOnAnEmptyMachine(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := s.serve("--set", "grapher.compaction_interval_secs=0.05", "--set", "grapher.removal_grace_secs=0",
		"--set", "grapher.story_chunk_duration_secs=0.02", "--set", "grapher.acceptance_window_secs=0",
		"--set", "keeper.story_chunk_duration_secs=0.02", "--set", "keeper.acceptance_window_secs=0")
	loading, stop := context.WithCancel(t.Context())
	defer stop()
	c := s.connect()
	stories := map[string]*client.Story{"app": appendUntil(loading, t, c, "app"), "a/b": appendUntil(loading, t, c, "a/b")}
	acknowledged := map[string]uint64{}
	for range 2 {
		for name, story := range stories {
			before := acknowledged[name]
			eventually(t, "more appends", func() bool {
				acknowledged[name], _ = story.Progress()
				return acknowledged[name] > before+100
			})
		}
		s.run("backup", "backup")
	}
	stop()
	check(t, c.Close())
	server.kill()

	fresh := newSandbox(t)
	fresh.start("restore", s.path("backup"), "--data", "data").exits(exitDone, "restored 2 stories", "token create")
	fresh.serve()
	fresh.write("new.log", "after the restore\n")
	for name, count := range acknowledged {
		restored := fresh.run("replay", "web", name, "-o", "raw")
		sameLines(t, name, restored, numberedLines(0, max(int(count), strings.Count(restored, "\n"))))
		fresh.run("append", "web", name, "new.log")
		fresh.run("flush")
		sameLines(t, name, fresh.run("replay", "web", name, "-o", "raw"), restored+"after the restore\n")
	}
}

func TestBackupAndRestoreAreFinishedAfterASignal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	s.run("backup", "backup")
	want := s.fillFiles(12, 2000)

	// A run waits for a file that is hidden, as NFS may hide one, once it has the others.
	files := s.filesIn("data/archive")
	check(t, os.Rename(files[0], s.path("hidden")))
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		for _, file := range s.filesIn("backup") {
			check(t, os.Remove(file))
		}
		run := s.start("backup", "backup")
		eventually(t, "the other files", func() bool { return len(s.filesIn("backup")) == len(files)-1 })
		s.start("backup", "backup").exits(exitFailed, "another backup or restore is using it")
		s.start("restore", "backup", "--data", "early").exits(exitFailed, "another backup or restore is using it")
		<-run.signal(signal).ended
		if signal == syscall.SIGINT {
			run.exits(exitFailed, "interrupted", "are as they were")
		}
	}
	s.start("backup", "backup", "--retry-for", "0").exits(exitFailed, filepath.Base(files[0])+" is missing")
	s.start("restore", "backup", "--data", "early").exits(exitDone, "restored 0 stories")
	check(t, os.Rename(s.path("hidden"), files[0]))
	s.start("backup", "backup").exits(exitDone, "copied 1 file ")

	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		eventually(t, "a restore that is stopped half way", func() bool {
			check(t, os.RemoveAll(s.path("new")))
			run := s.start("restore", "backup", "--data", "new")
			for ended := false; !ended && len(s.filesIn("new/archive")) == 0; {
				select {
				case <-run.ended:
					run.exits(exitDone)
					ended = true
				default:
				}
			}
			_ = run.cmd.Process.Signal(signal) // it may have ended
			<-run.ended
			return len(s.filesIn("new/archive")) < len(files)
		})
		s.start("replay", "web", "--data", "new").exits(exitFailed, "unfinished")
		s.run("restore", "backup", "--data", "new")
		sameLines(t, signal.String(), s.run("replay", "web", "-o", "raw", "--data", "new"), want)
	}
}

func TestBackupAndRetentionTakeTheAdminRight(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	s.fillFiles(1, 1)
	for _, args := range [][]string{{"backup", "backup"}, {"retain", "web", "1d"}, {"create", "other", "--retain", "1d"}, {"archive", "compact"}} {
		for rights, status := range map[client.Rights]int{client.Read | client.Write: exitFailed, client.Admin: exitDone} {
			token, _, err := s.connect().CreateToken(t.Context(), client.Grant{Rights: rights})
			check(t, err)
			cmd := s.command(args...)
			cmd.Env = append(cmd.Env, "TIDEMARK_TOKEN="+token)
			if run := launch(t, cmd).exits(status); status == exitFailed {
				run.exits(status, "this takes admin")
			}
		}
	}
}

func TestAnInterruptedBackupIsMendedByTheNextAndNeverRebuilt(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	s.fillFiles(2, 10)
	s.run("backup", "backup")
	check(t, os.CopyFS(s.path("interrupted"), os.DirFS(s.path("backup"))))
	s.run("archive", "compact")
	s.run("backup", "backup")
	// The second run has copied its file and written its record and inventory, and not yet its log.
	s.remove("interrupted/web")
	s.copyDir("backup/web", "interrupted/web")
	s.copyDir("backup/%catalog", "interrupted/%catalog")
	s.write("interrupted/%backup/runs/2.a.jsonl", s.read("backup/%backup/runs/2.a.jsonl"))

	s.wantOutput("ok: 2 sound files", "archive", "verify", "interrupted")
	s.start("archive", "rebuild", "interrupted", "--data", "new").exits(exitFailed, "is a backup")
	s.start("backup", "interrupted").exits(exitDone, "copied 0 files", "keeps 3 runs")
	s.wantOutput("ok: 1 sound file", "archive", "verify", "interrupted")
}

func TestRestoreNamesWhatTheBackupHasLost(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	s.fillFiles(3, 10)
	s.run("backup", "backup")
	files := s.filesIn("backup")
	s.spoil(files[0])
	check(t, os.Remove(files[1]))
	lost := []string{filepath.Base(files[0]) + ": ", filepath.Base(files[1]) + " is missing"}

	s.start("restore", "backup", "--data", "new").exits(exitFailed, append(lost, "--skip-damaged")...)
	s.start("restore", "backup", "--data", "new", "--skip-damaged").exits(exitPartial, lost...)
	sameLines(t, "what is left", s.run("replay", "web", "-o", "raw", "--data", "new"), numberedLines(20, 30))
}

func TestAdoptedFilesAreStillSparedAfterARestore(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	testtools.Run(t, testtools.Python(t), "testdata/chronolog_archive.py", s.path("theirs"))
	s.run("archive", "adopt", "theirs", "--data", "old")
	s.run("backup", "backup", "--data", "old")
	s.run("restore", "backup", "--data", "new")
	files := s.filesIn("new/archive")
	s.run("archive", "compact", "--data", "new")
	if after := s.filesIn("new/archive"); len(files) == 0 || !slices.Equal(after, files) {
		t.Errorf("%q have become %q", files, after)
	}
	chronicle, _, _ := strings.Cut(s.run("ls", "--data", "old"), "\n")
	want := s.run("replay", chronicle, "-o", "json", "--data", "old")
	sameLines(t, chronicle, s.run("replay", chronicle, "-o", "json", "--data", "new"), want)
	if want == "" {
		t.Errorf("chronicle %q is empty", chronicle)
	}
}

func TestRestoreIntoACluster(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("app.log", numberedLines(0, 5))
	s.run("append", "web", "app", "app.log", "--data", "old")
	s.run("backup", "backup", "--data", "old")

	s.server = s.start("visor", "--listen", anyPort, "--peer-listen", anyPort, "--set", "visor.keeper_copies=1").address()
	s.start("restore", "backup", "--archive", "old/archive", "--graphers-stopped").exits(exitFailed, "the archive has other data")
	check(t, os.Mkdir(s.path("archive"), 0o700))
	s.run("restore", "backup", "--archive", "archive", "--graphers-stopped")
	for _, role := range []string{"keeper", "grapher", "player"} {
		s.start(role, "--join", s.server, "--listen", anyPort, "--set", "grapher.hdf5_archive_dir=archive").address()
	}
	s.run("append", "web", "app", "app.log")
	sameLines(t, "the story", s.run("replay", "web", "-o", "raw"), strings.Repeat(numberedLines(0, 5), 2))
}

func TestCompactLeavesOneFileThatLibhdf5Reads(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := s.serve()
	want := s.fillFiles(3, 10)
	s.write("more.log", numberedLines(30, 40))
	s.run("append", "web", "app", "more.log") // which is in no file yet
	want += numberedLines(30, 40)

	files := len(s.filesIn("data/archive")) + 1
	if report := s.run("archive", "compact", "web"); !strings.HasPrefix(report, fmt.Sprintf("merged %d files", files)) ||
		!strings.Contains(report, fmt.Sprintf("into 1; removed 0 files; %d more will go", files)) {
		t.Errorf("it says %q", report)
	}
	server.signal(syscall.SIGTERM).exits(exitDone)
	s.run("archive", "compact", "--data", "data", "--set", "grapher.removal_grace_secs=600")
	if left := s.filesIn("data/archive"); len(left) != files+1 {
		t.Errorf("within their grace, there are %q", left)
	}
	s.run("archive", "compact", "--data", "data")
	sameLines(t, "the story", s.run("replay", "web", "-o", "raw", "--data", "data"), want)
	merged := s.filesIn("data/archive")
	if len(merged) != 1 {
		t.Fatalf("there are %q", merged)
	}
	var got strings.Builder
	for _, row := range testtools.H5DumpRows(t, testtools.H5Dumps(t)[0], merged...)[0] {
		fmt.Fprintf(&got, "%s\n", row.Payload)
	}
	sameLines(t, "h5dump", got.String(), want)
}

func TestCompactIsFinishedAfterASignalAndNamesDamage(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := s.serve("--set", "grapher.removal_grace_secs=0")
	want := s.fillFiles(3, 10)
	files := s.filesIn("data/archive")

	// Without its directory for drafts, the grapher cannot finish the flush.
	drafts := s.path("data/archive/%tmp")
	check(t, os.Remove(drafts))
	s.write("data/archive/%tmp", "")
	s.write("more.log", numberedLines(30, 31))
	s.run("append", "web", "app", "more.log")
	run := s.start("archive", "compact")
	server.awaits(&server.stderr, "%tmp")
	run.signal(syscall.SIGINT).exits(exitFailed, "interrupted")
	check(t, os.Remove(drafts))

	check(t, os.Rename(files[0], s.path("hidden")))
	s.start("archive", "compact").exits(exitFailed, "cannot read", filepath.Base(files[0]))
	check(t, os.Rename(s.path("hidden"), files[0]))
	server.kill()
	s.run("archive", "compact", "--data", "data")
	if left := s.filesIn("data/archive"); len(left) != 1 {
		t.Errorf("there are %q", left)
	}
	sameLines(t, "the story", s.run("replay", "web", "-o", "raw", "--data", "data"), want+numberedLines(30, 31))
}

func TestRetentionBySizeKeepsTheNewest(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve("--set", "grapher.removal_grace_secs=0")
	s.fillFiles(6, 1000)
	before := s.filesIn("data/archive")
	info, err := os.Stat(before[0])
	check(t, err)
	s.run("retain", "web", fmt.Sprint(info.Size()*3/2, "B"), "--yes")
	eventually(t, "the old files to go unasked", func() bool { return len(s.filesIn("data/archive")) == 2 })
	if left := s.filesIn("data/archive"); !slices.Equal(left, before[4:]) {
		t.Errorf("of %q, there are %q", before, left)
	}
	sameLines(t, "the story", s.run("replay", "web", "-o", "raw"), numberedLines(4000, 6000))
}
