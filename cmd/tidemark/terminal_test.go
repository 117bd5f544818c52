package main

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// terminalRun is a command whose outputs are a terminal.
type terminalRun struct {
	*child
	keyboard *os.File
	screen   transcript
	closed   chan struct{}
}

// onTerminal starts a command. Its input is the terminal too if stdin is nil.
func (s *sandbox) onTerminal(stdin *os.File, args ...string) *terminalRun {
	master, tty, err := pty.Open()
	if err != nil {
		s.t.Skipf("this system has no terminal to spare: %v", err)
	}
	defer tty.Close()
	s.t.Cleanup(func() { _ = master.Close() })
	cmd := s.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, tty, tty
	if stdin == nil {
		cmd.Stdin = tty
	}
	r := &terminalRun{child: launch(s.t, cmd), keyboard: master, closed: make(chan struct{})}
	go func() {
		_, _ = io.Copy(&r.screen, master) // it ends in an error when the command does
		close(r.closed)
	}()
	return r
}

func (r *terminalRun) shows(status int) string {
	r.t.Helper()
	r.exits(status)
	<-r.closed
	return r.screen.String()
}

func TestDestroyAsksOnATerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	s.run("create", "c", "s")
	for _, c := range []struct {
		answer, left string
		status       int
	}{{"\n", "s\n", exitFailed}, {"no\n", "s\n", exitFailed}, {"\x04", "s\n", exitFailed}, {"Y\n", "", exitDone}} {
		destroy := s.onTerminal(nil, "destroy", "c", "s")
		destroy.awaits(&destroy.screen, `Destroy story "s" of chronicle "c"`)
		feed(t, destroy.keyboard, c.answer)
		destroy.exits(c.status)
		sameLines(t, "after "+c.answer, s.run("ls", "c"), c.left)
	}
}

func TestControlBytesDoNotReachATerminal(t *testing.T) {
	t.Parallel()
	const title = "\x1b]0;title\a"
	s := newSandbox(t)
	s.serve("--set", "keeper.archive_visibility_delay_secs=600") // status names only the stories that the keeper holds
	s.write("input", title+"\n")
	s.run("append", "c", title, "input")
	s.run("append", "c", "plain", "input")
	s.run("flush", "c", title)
	for _, args := range [][]string{{"ls", "c"}, {"replay", "c"}, {"replay", "c", "-o", "csv"}, {"archive", "ls"}, {"status"}} {
		if screen := s.onTerminal(nil, args...).shows(exitDone); strings.ContainsAny(screen, "\x1b\a") || !strings.Contains(screen, `\x1b]0;title`) {
			t.Errorf("%q shows %q", args, screen)
		}
	}
	sameLines(t, "names in a pipe", s.run("ls", "c"), title+"\nplain\n")
}

func TestProgressOnATerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve()
	r, w, err := os.Pipe()
	check(t, err)
	defer r.Close()
	load := s.onTerminal(r, "append", "c", "s")
	feed(t, w, numberedLines(0, 1500))
	load.awaits(&load.screen, "1,500 events")
	check(t, w.Close())
	if screen := load.shows(exitDone); !strings.HasSuffix(screen, "\rtidemark: stored 1,500 events\r\n") {
		t.Errorf("the screen has %q", screen)
	}
}
