package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A mishap is something that happens to stored state: it is lost, damaged or put back. A test of one
// reads what the operator would, takes the step that is named there, and must get a healthy cluster.

// plant is one member of each role, in one process or in four. Its archive is the directory "archive".
type plant struct {
	*sandbox
	daemons             []*running // in the order in which they start
	visor, keeper       *running
	visorDir, keeperDir string
}

var sharedArchive = []string{"--set", "grapher.hdf5_archive_dir=archive"}

// quickReplays soon give up waiting for what is missing.
var quickReplays = []string{"--set", "player.keeper_timeout_secs=1"}

// onEachPlant runs a test with serve, and with a daemon for each role.
func onEachPlant(t *testing.T, settings []string, test func(*plant)) {
	t.Parallel()
	for _, roles := range [][]string{{"serve"}, {"visor", "grapher", "player", "keeper"}} {
		t.Run(strings.Join(roles, "+"), func(t *testing.T) {
			t.Parallel()
			p := &plant{sandbox: newSandbox(t), visorDir: roles[0], keeperDir: roles[len(roles)-1]}
			p.mkdir("archive")
			args := slices.Concat(sharedArchive, noVisibilityDelay, settings, []string{"--set", "visor.keeper_copies=1"})
			p.visor = p.daemon(roles[0], args...)
			p.server, p.daemons = p.visor.addr, []*running{p.visor}
			for _, role := range roles[1:] {
				p.daemons = append(p.daemons, p.daemon(role, append(args, "--join", p.server)...))
			}
			p.keeper = p.daemons[len(roles)-1]
			test(p)
		})
	}
}

func (p *plant) isServe() bool { return len(p.daemons) == 1 }

func (p *plant) startAll() {
	p.t.Helper()
	for _, d := range p.daemons {
		p.restart(d)
	}
}

func (p *plant) stopAll() {
	p.t.Helper()
	for _, d := range slices.Backward(p.daemons) {
		d.stop()
	}
}

func (p *plant) killAll() {
	for _, d := range p.daemons {
		d.kill()
	}
}

func (d *running) stop() {
	d.t.Helper()
	d.signal(syscall.SIGTERM).exits(exitDone)
}

func (s *sandbox) mkdir(name string) {
	s.t.Helper()
	check(s.t, os.Mkdir(s.path(name), 0o700))
}

func (s *sandbox) move(from, to string) {
	s.t.Helper()
	check(s.t, os.Rename(s.path(from), s.path(to)))
}

// snapshot copies directories, and returns what puts them back.
func (s *sandbox) snapshot(dirs ...string) (putBack func()) {
	s.t.Helper()
	for _, dir := range dirs {
		s.copyDir(dir, "snapshot/"+dir)
	}
	return func() {
		s.t.Helper()
		for _, dir := range dirs {
			s.remove(dir)
			s.move("snapshot/"+dir, dir)
		}
	}
}

// awaitCheck repeats 'status --check' until its exit status and message are as wanted, and returns that message.
func (s *sandbox) awaitCheck(status int, phrases ...string) string {
	s.t.Helper()
	for deadline := time.Now().Add(hangLimit); ; time.Sleep(100 * time.Millisecond) {
		c := s.start("status", "--check")
		<-c.ended
		lacking := func(phrase string) bool { return !strings.Contains(c.stderr.String(), phrase) }
		if c.cmd.ProcessState.ExitCode() == status && !slices.ContainsFunc(phrases, lacking) || time.Now().After(deadline) {
			return c.exits(status, phrases...).stderr.String()
		}
	}
}

// runAdvice runs the command that a message quotes, and that begins with the words given.
func (s *sandbox) runAdvice(message, words string) *child {
	s.t.Helper()
	match := regexp.MustCompile(`'tidemark (` + words + `[^']*)'`).FindStringSubmatch(message)
	if match == nil {
		s.t.Fatalf("no 'tidemark %s' is advised in:\n%s", words, message)
	}
	return s.start(strings.Fields(match[1])...)
}

// wantHealthy makes sure that nothing is at risk, that a story is complete with just
// these lines, and that it takes one more into the archive.
func (s *sandbox) wantHealthy(story, want string) {
	s.t.Helper()
	s.awaitCheck(exitDone)
	s.appendLines(story, "afterwards\n")
	s.run("flush")
	s.wantComplete(story, want+"afterwards\n")
	s.run("status", "--check")
}

// wantComplete is wantLines for a replay that may not be degraded either.
func (s *sandbox) wantComplete(story, want string) {
	s.t.Helper()
	replay := s.start("replay", "c", story, "-o", "raw").exits(exitDone)
	sameLines(s.t, "the warnings", replay.stderr.String(), "")
	sameLines(s.t, "story "+story, replay.stdout.String(), want)
}
