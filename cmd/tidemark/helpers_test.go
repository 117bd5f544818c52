package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

// TestMain puts this program on PATH as tidemark, so that tests run real
// processes which share their race detector and coverage.
func TestMain(m *testing.M) {
	// These tests mostly wait for timers and for other processes, so one test for each core
	// would leave a small machine idle. The flag -parallel still overrides this default.
	const leastAtOnce = 6
	if err := flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), leastAtOnce))); err != nil {
		panic(err)
	}
	testscript.Main(m, map[string]func(){"tidemark": main})
}

// hangLimit is how long anything may take before it counts as hung.
const hangLimit = 3 * time.Minute

// noServer is where clients go until a test has started a server. Nothing can
// listen on port 0, so a developer's own server is never reached.
const noServer = "127.0.0.1:0"

const anyPort = "127.0.0.1:0"

// sandbox is a user with an empty home directory, in which commands run.
type sandbox struct {
	t       *testing.T
	dir     string
	program string
	server  string
}

func newSandbox(t *testing.T) *sandbox {
	return &sandbox{t: t, dir: t.TempDir(), program: "tidemark", server: noServer}
}

func (s *sandbox) path(name string) string { return filepath.Join(s.dir, name) }

func (s *sandbox) write(name, content string) {
	s.t.Helper()
	check(s.t, os.WriteFile(s.path(name), []byte(content), 0o600))
}

// userVariables are those that tie a command to a user and a server.
func userVariables(home, server string) []string {
	return []string{
		"HOME=" + home, "XDG_CONFIG_HOME=" + filepath.Join(home, ".config"), "TIDEMARK_SERVER=" + server,
		"GORACE=atexit_sleep_ms=0",
	}
}

func (s *sandbox) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	s.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, s.program, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "TIDEMARK_") })
	cmd.Dir, cmd.Env = s.dir, append(inherited, userVariables(s.dir, s.server)...)
	return cmd
}

// tool is command for another program.
func (s *sandbox) tool(program string, args ...string) *exec.Cmd {
	s.t.Helper()
	other := *s
	other.program = program
	if !filepath.IsAbs(program) {
		other.program = testtools.Program(s.t, program)
	}
	return other.command(args...)
}

// transcript is output that may be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// child is a command that has been started.
type child struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr transcript
	ended          chan struct{}
}

// launch records those of the command's outputs that lead nowhere yet.
func launch(t testing.TB, cmd *exec.Cmd) *child {
	t.Helper()
	c := &child{t: t, cmd: cmd, ended: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &c.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &c.stderr
	}
	check(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // exits has the status
		close(c.ended)
	}()
	t.Cleanup(c.kill)
	return c
}

func (s *sandbox) start(args ...string) *child { return launch(s.t, s.command(args...)) }

// startPiped also returns the command's standard input.
func (s *sandbox) startPiped(args ...string) (*child, io.WriteCloser) {
	cmd := s.command(args...)
	stdin, err := cmd.StdinPipe()
	check(s.t, err)
	return launch(s.t, cmd), stdin
}

// run returns the output of a command that must succeed.
func (s *sandbox) run(args ...string) string {
	s.t.Helper()
	return s.start(args...).exits(exitDone).stdout.String()
}

func (c *child) kill() {
	_ = c.cmd.Process.Kill() // it may have ended
	<-c.ended
}

func (c *child) signal(sig syscall.Signal) *child {
	c.t.Helper()
	check(c.t, c.cmd.Process.Signal(sig))
	return c
}

// exits waits for the status, and for messages that have each of the phrases.
func (c *child) exits(status int, phrases ...string) *child {
	c.t.Helper()
	<-c.ended
	if got := c.cmd.ProcessState; got.ExitCode() != status {
		c.t.Fatalf("%q: %v, want exit status %d\n%s", c.cmd.Args, got, status, &c.stderr)
	}
	for _, phrase := range phrases {
		if !strings.Contains(c.stderr.String(), phrase) {
			c.t.Fatalf("%q does not say %q:\n%s", c.cmd.Args, phrase, &c.stderr)
		}
	}
	return c
}

// awaits waits until one of the command's outputs has a phrase. It needs no
// deadline, since a command that hangs is killed.
func (c *child) awaits(output *transcript, phrase string) {
	c.t.Helper()
	for ended := false; !strings.Contains(output.String(), phrase); {
		if ended {
			text := output.String()
			c.t.Fatalf("%q ended (%v) without printing %q; its %d lines end in:\n%s\n%s",
				c.cmd.Args, c.cmd.ProcessState, phrase, strings.Count(text, "\n"), text[max(len(text)-500, 0):], &c.stderr)
		}
		select {
		case <-c.ended:
			ended = true
		case <-time.After(2 * time.Millisecond):
		}
	}
}

var readyLine = regexp.MustCompile(`ready on (\S+)`)

// address waits until a server is ready.
func (c *child) address() string {
	c.t.Helper()
	c.awaits(&c.stdout, "\n")
	match := readyLine.FindStringSubmatch(c.stdout.String())
	if match == nil {
		c.t.Fatalf("the server printed %q", &c.stdout)
	}
	return match[1]
}

func (s *sandbox) lastingAddr() string { return testtools.LastingAddr(s.t) }

// lastingPorts returns the flag for a local cluster of so many daemons that can be started again.
func (s *sandbox) lastingPorts(daemons int) string {
	return fmt.Sprint("--port=", testtools.LastingPorts(s.t, 10*daemons))
}

// serve starts a server on the directory "data", and after the first on the same port.
func (s *sandbox) serve(args ...string) *child {
	s.t.Helper()
	if s.server == noServer {
		s.server = s.lastingAddr()
	}
	server := s.start(append([]string{"serve", "--data", "data", "--listen", s.server, "--http", anyPort}, args...)...)
	s.server = server.address()
	return server
}

func (s *sandbox) connect() *client.Client {
	s.t.Helper()
	paths, err := filepath.Glob(s.path(".config/tidemark/token"))
	check(s.t, err)
	if len(paths) == 0 {
		paths = append(paths, s.path("Library/Application Support/tidemark/token"))
	}
	token, err := os.ReadFile(paths[0])
	check(s.t, err)
	c, err := client.Connect(s.t.Context(), client.Options{Servers: []string{s.server}, Token: strings.TrimSpace(string(token))})
	check(s.t, err)
	s.t.Cleanup(func() { _ = c.Close() })
	return c
}

// awaitEvent waits until a story's newest event is the one given.
func (s *sandbox) awaitEvent(chronicle, story, payload string) {
	s.t.Helper()
	eventually(s.t, "the event "+payload, func() bool {
		replay := s.start("replay", chronicle, story, "-n", "1", "-o", "raw")
		<-replay.ended
		return replay.stdout.String() == payload+"\n"
	})
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(hangLimit); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func feed(t *testing.T, w io.Writer, text string) {
	t.Helper()
	_, err := io.WriteString(w, text)
	check(t, err)
}

// numberedLines returns the lines from first up to but not including end.
func numberedLines(first, end int) string {
	var b strings.Builder
	for i := first; i < end; i++ {
		fmt.Fprintf(&b, "line %07d %s\n", i, strings.Repeat("x", 50))
	}
	return b.String()
}

// linesAt are numbered lines for --time-field 1. Having one time, they cannot straddle two windows.
func linesAt(at time.Time, count int) string {
	return strings.ReplaceAll(numberedLines(0, count), "line", at.Format(time.RFC3339Nano))
}

func sameLines(t *testing.T, what, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	g, w := append(strings.SplitAfter(got, "\n"), "(the end)"), append(strings.SplitAfter(want, "\n"), "(the end)")
	i := 0
	for g[i] == w[i] {
		i++
	}
	t.Fatalf("%s: got %d lines, want %d; line %d is %.200q, want %.200q", what, len(g)-2, len(w)-2, i+1, g[i], w[i])
}

func decodeLines[T any](t testing.TB, text string) (all []T) {
	t.Helper()
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		var value T
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return all
		}
		check(t, err)
		all = append(all, value)
	}
}
