package main

import (
	"io"
	"strings"
	"testing"
)

// overfill appends more than there is room for, makes room, and appends again.
func overfill(s *sandbox, takeRoom func() (giveBack func()), cause string) {
	const count = 200_000
	t, all := s.t, numberedLines(0, count)
	load, stdin := s.startPiped("append", "c", "s", "--id", "big", "--retry-for", "2s")
	feed(t, stdin, numberedLines(0, 10))
	s.awaitEvent("c", "s", strings.TrimSpace(numberedLines(9, 10)))
	giveBack := takeRoom()
	go func() { _, _ = io.WriteString(stdin, numberedLines(10, count)) }() // until the load ends
	durable := durableLines(load.exits(exitFailed, cause, "same --id"))
	t.Logf("the load says:\n%s", &load.stderr)
	s.start("status", "--check").exits(exitFailed, "data is at risk")
	if got := s.run("replay", "c", "-o", "raw"); !strings.HasPrefix(got, numberedLines(0, durable)) {
		t.Errorf("%d lines are said to be durable, and %d replay", durable, strings.Count(got, "\n"))
	}

	giveBack()
	s.write("input", all)
	s.run("append", "c", "s", "input", "--id", "big")
	sameLines(t, "the story", s.run("replay", "c", "-o", "raw"), all)
}

func TestFullWAL(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.serve(append([]string{"--set", "keeper.wal_cap_mb=8"}, noVisibilityDelay...)...)
	overfill(s, func() func() { return blockArchive(s) }, "wal_cap_mb")
}
