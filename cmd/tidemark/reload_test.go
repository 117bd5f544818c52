package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// reload gives a server a new c.yaml, and waits for what it says of it.
func (s *sandbox) reload(server *child, file, phrase string) {
	s.t.Helper()
	s.write("c.yaml", file)
	server.signal(syscall.SIGHUP).awaits(&server.stderr, phrase)
}

func TestHangupReloadsKeepersOrKeepsEverything(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("c.yaml", "")
	s.write("input", time.Now().Add(time.Hour).UTC().Format(time.RFC3339)+" early\n")
	server := s.serve("--config", "c.yaml", "--set", "keeper.tail_capacity=9")
	appendEarly := func() *child { return s.start("append", "c", "s", "input", "--time-field", "1") }
	s.reload(server, "keeper.tail_capacity: 5", "SIGHUP: no setting has changed") // as --set still wins

	const roomy = "keeper.max_future_secs: 7200\n"
	s.reload(server, roomy+"keeper.wal_cap_mb: lots", `every setting keeps its value: c.yaml:2: keeper.wal_cap_mb is "lots"`)
	appendEarly().exits(exitFailed, "max_future_secs")

	s.reload(server, roomy+"keeper.wal_cap_mb: 64", "restart to change keeper.wal_cap_mb from 0 to 64\n")
	appendEarly().exits(exitDone)

	check(t, os.Remove(s.path("c.yaml")))
	server.signal(syscall.SIGHUP).awaits(&server.stderr, "keeps its value: cannot read the configuration")
	appendEarly().exits(exitDone)
	server.signal(syscall.SIGTERM).exits(exitDone, "SIGHUP: changed keeper.max_future_secs from 600 to 7200\n")
}

// The first values outlast the test, so it passes only if the second take effect.
func TestHangupReloadsGrapherAndPlayer(t *testing.T) {
	t.Parallel()
	const keeper = "keeper: {story_chunk_duration_secs: 0.01, acceptance_window_secs: 0, archive_visibility_delay_secs: 0}\n"
	s := newSandbox(t)
	s.write("c.yaml", keeper+"grapher.acceptance_window_secs: 3600\nplayer.keeper_timeout_secs: 3600")
	server := s.serve("--config", "c.yaml", "--set", "grapher.story_chunk_duration_secs=0.01")
	s.reload(server, keeper+"grapher.acceptance_window_secs: 0\nplayer.keeper_timeout_secs: 1",
		"changed grapher.acceptance_window_secs from 3600 to 0, player.keeper_timeout_secs from 3600 to 1\n")

	s.write("input", "one\n")
	s.run("append", "c", "s", "input")
	var file string
	eventually(t, "a file in the archive", func() bool {
		file = strings.TrimSpace(s.run("archive", "ls", "-o", "paths"))
		return file != ""
	})

	check(t, os.Remove(file))
	eventually(t, "the player to give up on the file", func() bool {
		replay := s.start("replay", "c") // which succeeds while the keeper has the event
		<-replay.ended
		return replay.cmd.ProcessState.ExitCode() == exitPartial && strings.Contains(replay.stderr.String(), filepath.Base(file))
	})
}

func TestHangupDuringStartWaitsItsTurn(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	// The server cannot get past its settings until the pipe is closed.
	check(t, syscall.Mkfifo(s.path("c.yaml"), 0o600))
	server := s.start("serve", "--data", "data", "--listen", anyPort, "--http", anyPort, "--config", "c.yaml")
	var pipe *os.File
	eventually(t, "the server to open its settings", func() bool {
		pipe, _ = os.OpenFile(s.path("c.yaml"), os.O_WRONLY|syscall.O_NONBLOCK, 0) // fails until then
		return pipe != nil
	})
	server.signal(syscall.SIGHUP)
	check(t, pipe.Close())
	s.server = server.address()
	server.awaits(&server.stderr, "c.yaml is not a regular file")
	s.run("create", "c")
}
