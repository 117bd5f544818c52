package main

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// rotationModes has, by the name of a directory, how logrotate treats the log in it.
var rotationModes = map[string]string{
	"create":       "create",
	"nocreate":     "nocreate",
	"compress":     "create\ncompress",
	"delayed":      "create\ncompress\ndelaycompress",
	"copytruncate": "copytruncate",
	"copypacked":   "copytruncate\ncompress",
	"renamecopy":   "renamecopy",
	"dateext":      "create\ncompress\ndateext\ndateformat -%Y%m%d-%s",
	"olddir":       "create\nolddir old\ncreateolddir",
}

// rotatedLog is a program's log. Like a daemon, the program stays with its file until it is told to open the path again.
type rotatedLog struct {
	path   string
	file   *os.File
	number int
	// rest is the second half of a line that is half written.
	rest string
}

func (l *rotatedLog) write(t *testing.T) {
	if _, err := os.Stat(l.path + ".reopen"); l.rest == "" && (err == nil || l.file == nil) {
		l.file.Close()
		if l.file, err = os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
			t.Error(err)
		}
		_ = os.Remove(l.path + ".reopen") // It is absent at the start.
	}
	text := l.rest
	if l.rest = ""; text == "" {
		l.number++
		text = strings.Repeat("the same again\n", rand.IntN(3)) + fmt.Sprintf("line %d", l.number)
		l.rest = fmt.Sprintf(" ends as %d\n", l.number)
	}
	if _, err := l.file.WriteString(text); err != nil {
		t.Error(err)
	}
}

// left returns the lines that are in a log's files, oldest first.
func (l *rotatedLog) left(t *testing.T) (text string) {
	paths, _ := filepath.Glob(l.path + "?*")
	moved, _ := filepath.Glob(filepath.Join(filepath.Dir(l.path), "old", "*"))
	paths = append(paths, moved...)
	age := func(path string) int {
		n, _ := strconv.Atoi(strings.TrimPrefix(strings.TrimSuffix(filepath.Base(path), ".gz"), "app.log."))
		return n
	}
	slices.SortStableFunc(paths, func(a, b string) int { return age(b) - age(a) })
	for _, path := range append(paths, l.path) {
		f, err := os.Open(path)
		check(t, err)
		r, err := lines.Decompress(f)
		check(t, err)
		content, err := io.ReadAll(r)
		check(t, cmp.Or(err, f.Close()))
		// A truncation may come in the middle of a line.
		if part := strings.TrimSuffix(string(content), "\n"); part != "" {
			text += part + "\n"
		}
	}
	return text
}

// configureRotation writes logrotate.conf, and begins a log for each mode.
func (s *sandbox) configureRotation() map[string]*rotatedLog {
	logs, config := map[string]*rotatedLog{}, ""
	for mode, directives := range rotationModes {
		check(s.t, os.MkdirAll(s.path("logs/"+mode), 0o700))
		l := &rotatedLog{path: s.path("logs/" + mode + "/app.log")}
		l.write(s.t)
		logs[mode] = l
		if !strings.Contains(directives, "copytruncate") {
			directives += fmt.Sprintf("\npostrotate\n: >%s.reopen; while [ -e %[1]s.reopen ]; do sleep 0.01; done\nendscript", l.path)
		}
		config += fmt.Sprintf("%s {\nrotate 1000\n%s\n}\n", l.path, directives)
	}
	s.write("logrotate.conf", config)
	return logs
}

// TestShipThroughLogrotateAndKills kills shipper and server TIDEMARK_SHIP_KILLS times each, or twice.
func TestShipThroughLogrotateAndKills(t *testing.T) {
	t.Parallel()
	kills, _ := strconv.Atoi(os.Getenv("TIDEMARK_SHIP_KILLS"))
	s := newSandbox(t)
	logs := s.configureRotation()
	rotate := func() *child {
		return launch(t, s.tool("logrotate", "--force", "--state", "logrotate.state", "logrotate.conf"))
	}
	s.tool("logrotate") // The test is skipped here, before anything has started.

	stop, writer := make(chan struct{}), sync.WaitGroup{}
	stopWriter := sync.OnceFunc(func() { close(stop); writer.Wait() })
	defer stopWriter()
	writer.Go(func() {
		for tick := time.Tick(4 * time.Millisecond); ; {
			select {
			case <-stop:
				return
			case <-tick:
			}
			for _, l := range logs {
				l.write(t)
			}
		}
	})

	args := []string{"ship", "site", "--state", "state", "--file", "logs/*/app.log", "--olddir", "old", "--story", "{dir}"}
	server, shipper, said := s.serve(), s.start(args...), ""
	pause := func() { time.Sleep(time.Duration(rand.IntN(400)) * time.Millisecond) }
	for range cmp.Or(kills, 2) {
		next := time.Now().Add(1100 * time.Millisecond) // The names of dated rotations have whole seconds.
		rotation := rotate()
		pause()
		shipper.kill()
		said += shipper.stderr.String()
		shipper = s.start(args...)
		pause()
		server.kill()
		server = s.serve()
		rotation.exits(0)
		time.Sleep(time.Until(next))
	}
	stopWriter()
	for _, l := range logs {
		for l.write(t); l.rest != ""; {
			l.write(t)
		}
		check(t, l.file.Close())
	}
	shipper.kill()
	last := s.start(append(args, "--once")...)
	<-last.ended
	said += shipper.stderr.String() + last.stderr.String()
	t.Logf("the last run says: %s", &last.stderr)
	for mode, l := range logs {
		stored, left := s.run("replay", "site", mode, "-o", "raw"), l.left(t)
		t.Logf("%s: %d lines are left, and %d stored", mode, strings.Count(left, "\n"), strings.Count(stored, "\n"))
		reported := strings.Contains(said, `lost" log=`+l.path)
		// If logrotate stalls for seconds between its copy and its truncation, the shipper also sends lines that are then dropped.
		if strings.Contains(rotationModes[mode], "copytruncate") && reported {
			t.Logf("%s: only the numbered lines that are left are compared, since the shipper said:\n%s", mode, said)
			stored, left = numberedAmong(stored, left), numberedAmong(left, left)
		} else if reported {
			t.Errorf("%s: the shipper said:\n%s", mode, said)
		}
		sameLines(t, mode, stored, left)
	}
}

// numberedAmong returns the whole numbered lines of a text that another text has too.
func numberedAmong(text, other string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		return !strings.HasPrefix(line, "line") || !strings.Contains(line, "ends") || !strings.Contains(other, line+"\n")
	}), "\n")
}

func (s *sandbox) grow(name, text string) {
	s.t.Helper()
	f, err := os.OpenFile(s.path(name), os.O_WRONLY|os.O_APPEND, 0)
	check(s.t, err)
	feed(s.t, f, text)
	check(s.t, f.Close())
}

func TestShipFollowsAndReports(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.server = s.lastingAddr()
	check(t, os.Mkdir(s.path("logs"), 0o700))
	s.write("logs/a.log", "one\ntw")
	monitor, args := s.lastingAddr(), []string{"ship", "site", "--state", "state", "--file", "logs/*.log", "--host", "n1"}
	s.serve().kill() // It has made the token.
	shipper := s.start(append(args, "--http", monitor, "--retry-for", "0")...)
	s.serve()
	s.awaitEvent("site", "n1/a.log", "one")
	s.grow("logs/a.log", "o\n")
	s.write("logs/b.log", "new\n")
	s.awaitEvent("site", "n1/a.log", "two")
	s.awaitEvent("site", "n1/b.log", "new")
	s.start(args...).exits(exitFailed, "state is in use")

	eventually(t, "the metrics", func() bool {
		answer, err := http.Get("http://" + monitor + "/metrics")
		check(t, err)
		defer answer.Body.Close()
		text, err := io.ReadAll(answer.Body)
		check(t, err)
		return strings.Contains(string(text), "\ntidemark_ship_events_total 3\n") && strings.Contains(string(text), "\ntidemark_ship_logs 2\n")
	})
	shipper.signal(syscall.SIGTERM).exits(exitDone)

	s.write("logs/a.log", "after a truncation without a copy\n")
	s.start(append(args, "--once")...).exits(exitPartial, "rotation has outrun the shipper")
	sameLines(t, "the story", s.run("replay", "site", "n1/a.log", "-o", "raw"), "one\ntwo\nafter a truncation without a copy\n")
}

func TestShipRefusesWrongUsage(t *testing.T) {
	t.Parallel()
	for args, phrase := range map[string]string{
		"--file a":                           "give --state",
		"--state s":                          "give --file or --journal",
		"--state s --file .":                 "is a directory",
		"--state s --file a[":                "is malformed",
		"--state s --file **/a":              "only one level",
		"--state s --file a --story {app}":   `"{app}" is no field`,
		"--state s --file a --format csv":    "cannot be followed",
		"--state s --file a --journal-dir j": "need --journal",
	} {
		cmd := newShipCommand()
		cmd.SilenceUsage, cmd.SilenceErrors = true, true
		cmd.SetArgs(append(strings.Fields(args), "site", "--once", "--server", noServer, "--retry-for", "0"))
		if err := cmd.Execute(); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%s: %v, want %q", args, err, phrase)
		}
	}
}
