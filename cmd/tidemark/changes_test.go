package main

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/tidemark-log/tidemark/internal/local"
)

func (s *sandbox) changes(args ...string) *child {
	return s.start(append([]string{"replay", "c", "--cursor-file", "cursor", "-o", "raw"}, args...)...)
}

func (s *sandbox) wantChanges(want string, status int, phrases ...string) {
	s.t.Helper()
	sameLines(s.t, "the changes", s.changes().exits(status, phrases...).stdout.String(), want)
}

func TestACursorFileGivesEachEventOnce(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := s.serve()
	s.wantChanges("", exitDone)
	const early, late = "2024-03-01T10:00:05Z early\n", "2024-03-01T10:00:01Z late\n"
	s.appendLines("a", early, "--time-field", "1", "--id", "first")
	s.wantChanges(early, exitDone)
	s.wantChanges("", exitDone)
	s.appendLines("a", late, "--time-field", "1")
	s.appendLines("b", "of a new story\n")
	for _, layout := range []string{"chronolog", "columns-zstd"} {
		s.run("archive", "layout", layout)
		s.appendLines("a", early, "--time-field", "1", "--id", "first")
		s.run("flush")
		s.run("archive", "compact")
	}
	server.signal(syscall.SIGTERM).exits(exitDone)
	s.serve()
	s.wantChanges(late+"of a new story\n", exitDone)

	s.appendLines("b", "one\ntwo\nthree\n")
	saved := s.read("cursor")
	s.write("cursor", "\ufeff"+strings.TrimSpace(saved)+"\r\n")
	sameLines(t, "a search", s.changes("--grep", "^t", "-n", "1", "--since", "now").exits(exitDone).stdout.String(), "two\nthree\n")
	s.write("cursor", "")
	s.wantChanges("", exitFailed, "cursor is empty")
	check(t, os.Remove(s.path("cursor")))
	sameLines(t, "the newest", s.changes("-n", "1").exits(exitDone).stdout.String(), "three\n")
	s.wantChanges("", exitDone)

	s.start("replay", "other", "--cursor-file", "cursor").exits(exitFailed, "another chronicle")
	s.start("replay", "c", "--cursor-file", "absent/cursor").exits(exitFailed, "cannot keep a cursor in absent/cursor")
	s.changes("--archive", "data/archive").exits(exitUsage, "--cursor-file needs")
	s.write("cursor", saved[:len(saved)-4])
	s.wantChanges("", exitFailed, "cursor: the cursor is damaged")
	other := newSandbox(t)
	other.write("cursor", saved)
	other.serve()
	other.wantChanges("", exitFailed, "of another cluster")
}

func TestACursorIsToldOnceOfEventsThatAreGone(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := s.serve()
	for _, archived := range []bool{false, true} {
		s.appendLines("seen", "seen\n")
		s.wantChanges("seen\n", exitDone)
		s.run("destroy", "c", "seen", "--yes")
		s.wantChanges("", exitDone)
		s.appendLines("missed", "missed\n")
		s.appendLines("kept", "kept\n")
		if archived {
			s.run("flush")
		}
		s.run("destroy", "c", "missed", "--yes")
		s.wantChanges("kept\n", exitPartial, "has been destroyed")
		s.wantChanges("", exitDone)
	}

	s.appendLines("old", linesAt(time.Now().Add(-48*time.Hour), 3), "--time-field", "1")
	s.run("flush")
	s.run("retain", "c", "old", "1d", "--yes")
	s.run("archive", "compact")
	s.wantChanges("", exitPartial, `events of story "old" have expired`)
	s.wantChanges("", exitDone)

	s.appendLines("kept", "in the backup\n")
	s.run("backup", "backup")
	behind := s.read("cursor")
	server.signal(syscall.SIGTERM).exits(exitDone)
	check(t, os.CopyFS(s.path("snapshot"), os.DirFS(s.path("data"))))
	server = s.serve()
	s.appendLines("kept", "after the backup\n")
	s.wantChanges("in the backup\nafter the backup\n", exitDone)
	server.kill()

	check(t, os.RemoveAll(s.path("data")))
	check(t, os.Rename(s.path("snapshot"), s.path("data")))
	server = s.serve()
	s.appendLines("kept", "under the same seq\n")
	if got := s.changes("-o", "json").exits(exitPartial, "has been restored").stdout.String(); strings.Count(got, `"may_repeat":true`) != strings.Count(got, "\n")-1 ||
		!strings.Contains(got, "under the same seq") {
		t.Errorf("after a snapshot was put back, the cursor gives\n%s", got)
	}
	s.wantChanges("", exitDone)
	server.kill()

	check(t, os.RemoveAll(s.path("data")))
	s.run("restore", "backup", "--data", "data")
	s.serve()
	s.write("cursor", behind)
	s.wantChanges("in the backup\n", exitPartial, "restored or rebuilt")
	s.appendLines("kept", "afresh\n")
	s.wantChanges("afresh\n", exitDone)
}

func TestAFollowerBeginsOnNothingAndOutlastsAFailover(t *testing.T) {
	t.Parallel()
	const stories, rounds, part = 3, 30, 20
	s := newSandbox(t)
	s.startCluster("--port", "0", "--visors", "1", "--graphers", "1", "--players", "1")
	follower := s.changes("-f", "--since", "now")
	eventually(t, "the follower to begin", func() bool { return len(s.glob("cursor")) > 0 })
	s.appendLines("late", "2024-03-01T10:00:00Z late\n", "--time-field", "1")
	c := s.connect()
	var writers sync.WaitGroup
	want, halfway := []string{"2024-03-01T10:00:00Z late\n"}, make(chan bool, stories)
	for i := range stories {
		story, err := c.Acquire(t.Context(), "c", strconv.Itoa(i))
		check(t, err)
		for n := range rounds * part {
			want = append(want, fmt.Sprintln(i, n))
		}
		writers.Go(func() {
			for n := range rounds * part {
				if err := story.Append(t.Context(), fmt.Append(nil, i, n)); err != nil {
					t.Error(err)
				}
				if n == rounds*part/4 {
					halfway <- true
				}
			}
		})
	}
	<-halfway
	s.killCluster(func(d local.Daemon) bool { return d.Name() == "keeper-1" })
	writers.Wait()
	eventually(t, "the follower to catch up", func() bool { return strings.Count(follower.stdout.String(), "\n") >= len(want) })
	got := follower.signal(syscall.SIGINT).exits(exitDone).stdout.String()
	slices.Sort(want)
	sameLines(t, "the follower", strings.Join(slices.Sorted(strings.Lines(got)), ""), strings.Join(want, ""))
}

func TestARestoredStoryComesMarked(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	s.appendLines("s", "one\n")
	s.run("backup", "backup")
	s.wantChanges("one\n", exitDone)
	s.run("destroy", "c", "s", "--yes")
	s.wantChanges("", exitDone)
	s.run("restore", "backup", "c", "s")
	wantText(t, s.changes("-o", "json").exits(exitDone, "may have been printed before").stdout.String(), `"may_repeat":true,"data":"one"`)
}

// The follower must look up the labels of a story that it has not met.
func TestFollowersThatNeedLabelsOutlastTheirVisor(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.startCluster("--port", "0", "--visors", "1", "--keepers", "2", "--graphers", "1", "--players", "1")
	story, err := s.connect().Acquire(t.Context(), "c", "s")
	check(t, err)
	follower := s.changes("-f", "--where", "job=7", "--retry-for", "1s")
	query := s.start("query", `{story="s"}`, "-f", "--cursor-file", "bookmark", "--retry-for", "1s")
	s.appendLines("early", "line\n")
	tail := s.tail(s.daemon("gateway", "--join", s.server), "{}")
	tail("line")
	eventually(t, "the followers to begin", func() bool {
		return len(s.glob("cursor")) > 0 && len(s.glob("bookmark")) > 0 && strings.Contains(s.read("bookmark"), "tm1.")
	})
	time.Sleep(200 * time.Millisecond) // It then has turned to the keepers.
	s.killCluster(func(d local.Daemon) bool { return d.Name() == "visor-1" })
	check(t, story.Append(t.Context(), []byte("job=7")))
	follower.awaits(&follower.stderr, "cannot be read just now")
	query.awaits(&query.stderr, "cannot be read just now")
	s.startCluster()
	follower.awaits(&follower.stdout, "job=7\n")
	query.awaits(&query.stdout, "job=7\n")
	tail("job=7")
}

// tail opens Loki's tail, and returns a function that expects a line in its next message.
func (s *sandbox) tail(gateway *running, logql string) func(line string) {
	header := http.Header{"Authorization": {"Bearer " + s.tokenIn(".config/tidemark/token")}}
	conn, response, err := websocket.DefaultDialer.DialContext(s.t.Context(), "ws://"+gateway.http+"/loki/api/v1/tail?query="+url.QueryEscape(logql), header)
	check(s.t, err)
	check(s.t, response.Body.Close())
	s.t.Cleanup(func() { _ = conn.Close() })
	return func(line string) {
		s.t.Helper()
		check(s.t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
		if _, message, err := conn.ReadMessage(); !strings.Contains(string(message), line) {
			s.t.Fatalf("tail gives %q, %v", message, err)
		}
	}
}
