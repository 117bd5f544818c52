package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/tidemark-log/tidemark/internal/local"
)

func TestCountDrawsBarsOnATerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	s.appendLines("s", "user=a\nuser=a\nuser=\"\\u001b[2J\"\n")
	if screen := s.onTerminal(nil, "count", "c", "--by", "user").shows(exitDone); !strings.Contains(screen, "2  ██████████\r\n\\x1b[2J      1  █████\r\n") {
		t.Errorf("the screen has %q", screen)
	}
}

func TestQueryFollowsEveryChronicle(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	s.appendLines("s", "n=1\nn=2\nn=3\n")
	follower := s.start("query", `{} | logfmt | n > 1 | line_format "{{.chronicle}}{{.n}}"`, "-f", "-n", "1", "-o", "raw")
	follower.awaits(&follower.stdout, "c3\n")
	s.write("more", "n=0\nn=4\n")
	s.run("append", "d", "s", "more")
	follower.awaits(&follower.stdout, "d4\n")
	sameLines(t, "the output", follower.signal(syscall.SIGINT).exits(exitDone).stdout.String(), "c3\nd4\n")
}

func TestLabelsOutlastABackupARestoreAndALostCatalog(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := s.serve("--data", "old")
	s.appendLines("s", "one\n")
	check(t, s.connect().SetLabels(t.Context(), "c", "s", map[string]string{"rack": "r7"}))
	s.run("backup", "backup")
	server.signal(syscall.SIGTERM).exits(exitDone)
	s.run("restore", "backup", "--data", "new")
	s.run("create", "other", "--data", "merged")
	s.run("restore", "backup", "c", "--data", "merged")
	check(t, os.CopyFS(s.path("rebuilt/archive"), os.DirFS(s.path("new/archive"))))
	s.run("archive", "rebuild", "--data", "rebuilt")
	for _, place := range []string{"--archive=backup", "--data=new", "--data=merged", "--data=rebuilt"} {
		sameLines(t, place, s.run("count", "c", "--by", "rack", "-o", "csv", place), "rack,count\nr7,1\n")
	}
}

func TestPageFollowsAndCountsWithAKeeperDown(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.startCluster(s.lastingPorts(5), "--visors=1", "--keepers=2", "--graphers=1", "--players=1", "--set=player.keeper_timeout_secs=1")
	s.appendLines("s", "job=1\njob=1\njob=2\n")
	tab := s.browse(s.daemon("gateway", "--join", s.server), "chronicle=c&by=job&follow=1")
	tab.Sees("#position", "live", "3 events")
	s.killCluster(func(d local.Daemon) bool { return d.Name() == "keeper-2" })
	tab.Await("the header to stop saying Healthy", func() bool { return tab.Texts("#health")[0] != "Healthy" })
	tab.Sees("#position", "live", "3 events")
	tab.Click("#follow", "Stop")
	tab.Sees("#groups", "degraded")
	tab.Sees("#groups tbody tr", "1", "2")
	tab.Sees("#notices", "Degraded result")
}

func TestCountKeepsToTheDaysOfAZoneWhenItsClocksChange(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	s.appendLines("s", "2024-03-30T23:30:00+01:00 a\n2024-03-31T23:30:00+02:00 b\n2024-04-01T00:30:00+02:00 c\n", "--time-field", "1")
	s.run("backup", "backup")
	const days = "time,count\n2024-03-30T00:00:00+01:00,1\n2024-03-31T00:00:00+01:00,1\n2024-04-01T00:00:00+02:00,1\n"
	for _, way := range []string{"--since=2024-03-01", "--until=2024-07-01", "--cursor-file=cursor", "--archive=backup"} {
		sameLines(t, way, s.run("count", "c", "--every", "1d", "--tz", "Europe/Paris", "-o", "csv", way), days)
	}
}

func TestCountFollows(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	s.appendLines("s", "job=1\njob=1\njob=2\n")
	byJob, all := s.start("count", "c", "--by", "job", "-f", "-o", "csv"), s.start("count", "c", "-f")
	byJob.awaits(&byJob.stdout, "2,1\n")
	all.awaits(&all.stdout, "3\n")
	s.appendLines("t", "job=2\n")
	byJob.awaits(&byJob.stdout, "2,2\n")
	all.awaits(&all.stdout, "4\n")
	sameLines(t, "by job", byJob.signal(syscall.SIGINT).exits(exitDone).stdout.String(), "job,count\n1,2\n2,1\n2,2\n")
	sameLines(t, "all", all.signal(syscall.SIGINT).exits(exitDone).stdout.String(), "3\n4\n")

	s.start("count", "c", "-f", "--archive", ".").exits(exitUsage, "as watch does")
	s.start("count", "c", "-f", "--cursor-file", "cursor").exits(exitUsage, "leave out -f")
	s.start("query", "rate({}[1m])", "-f").exits(exitUsage, "tidemark count -f")
	s.start("query", "rate({}[1m])", "--cursor-file", "cursor").exits(exitUsage, "tidemark count --cursor-file")
}

func TestQueryFollowsAnArchive(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.writeFlat("s", "", rowAt(31, "n=2"), rowAt(33, "n=3"), rowAt(34, "n=0"))
	follower := s.start("query", `{story="s"} | logfmt | n > 1`, "--archive", "flat", "-f", "-n", "1", "-o", "raw", "--set", "player.archive_scan_interval_secs=0.02", "--set", "player.archive_window_secs=0")
	follower.awaits(&follower.stdout, "n=3\n")
	s.writeFlat("s", ".1", rowAt(31, "n=2"), rowAt(32, "n=1"), rowAt(32, "n=4"))
	follower.awaits(&follower.stdout, "n=4\n")
	sameLines(t, "followed", follower.signal(syscall.SIGINT).exits(exitDone).stdout.String(), "n=3\nn=4\n")
	s.start("query", `{story="t"}`, "--archive", "flat", "-f").exits(exitFailed, "no story")
}

func TestQueryFollowsOnPastALoss(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	s.appendLines("s", "first\n")
	s.run("query", "{}", "--cursor-file", "cursor")
	s.appendLines("s", "missed\n")
	s.run("destroy", "c", "s", "--yes")
	follower := s.start("query", "{}", "--cursor-file", "cursor", "-f", "-o", "raw")
	follower.awaits(&follower.stderr, "has been destroyed")
	s.appendLines("t", "later\n")
	follower.awaits(&follower.stdout, "later\n")
	follower.signal(syscall.SIGINT).exits(exitPartial)
}
