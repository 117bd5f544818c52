package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/tidemark-log/tidemark/gateway/lines"
)

// errClosedPipe means that the reader of our results has had enough. It is apart
// from EPIPE, which a lost connection wraps too.
var errClosedPipe = errors.New("standard output is closed")

// stdout takes results.
var stdout io.Writer = results{}

type results struct{}

func (results) Write(p []byte) (int, error) {
	n, err := os.Stdout.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		err = errClosedPipe
	}
	return n, err
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

var stdoutIsTerminal = sync.OnceValue(func() bool { return isTerminal(os.Stdout) })

// shown returns a name or path for standard output. Others choose names, so
// these must not reach a terminal as commands.
func shown(text string) string {
	if stdoutIsTerminal() {
		return lines.Escape(text)
	}
	return text
}

// say prints a message on standard error.
func say(format string, args ...any) {
	for line := range strings.Lines(fmt.Sprintf(format, args...)) {
		if line = strings.TrimSuffix(line, "\n"); line != "" {
			fmt.Fprintln(os.Stderr, "tidemark:", lines.Escape(line))
		}
	}
}

func warn(format string, args ...any) { say("warning: "+format, args...) }

func newLog(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

// printJSON prints a value on one line.
func printJSON(value any) error { return json.NewEncoder(stdout).Encode(value) }

// counted returns "1 event" or "2,000 events".
func counted(n uint64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}
