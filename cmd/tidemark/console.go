package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/tidemark-log/tidemark/internal/ingest/lines"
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

// jsonLog takes all that goes to standard error, once a daemon has asked for that.
var jsonLog atomic.Pointer[slog.Logger]

func setLogFormat(format string) error {
	switch format {
	case "json":
		jsonLog.Store(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	case "text":
	default:
		return usagef("--log-format is %q, and must be text or json", format)
	}
	return nil
}

func newLog(level slog.Level) *slog.Logger {
	return cmp.Or(jsonLog.Load(), slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
}

// say prints a message on standard error.
func say(format string, args ...any)  { tell(slog.LevelInfo, fmt.Sprintf(format, args...)) }
func warn(format string, args ...any) { tell(slog.LevelWarn, fmt.Sprintf(format, args...)) }

func warnEach(warnings []string) {
	for _, warning := range warnings {
		warn("%s", warning)
	}
}

func tell(level slog.Level, message string) {
	if log := jsonLog.Load(); log != nil {
		log.Log(context.Background(), level, message)
		return
	}
	if level == slog.LevelWarn {
		message = "warning: " + message
	}
	for line := range strings.Lines(message) {
		line = strings.TrimSuffix(line, "\n")
		if line != "" {
			fmt.Fprintln(os.Stderr, "tidemark:", lines.Escape(line))
		}
	}
}

// printJSON prints each value on a line of its own.
func printJSON[T any](values ...T) error {
	for _, value := range values {
		if err := json.NewEncoder(stdout).Encode(value); err != nil {
			return err
		}
	}
	return nil
}

// writeTable lines up rows whose cells are separated by tabs.
func writeTable(w io.Writer, rows []string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, err := fmt.Fprintln(table, strings.Join(rows, "\n"))
	return cmp.Or(err, table.Flush())
}

// counted returns "1 event" or "2,000 events".
func counted(n uint64, noun string) string {
	if stem, ok := strings.CutSuffix(noun, "ry"); n != 1 && ok {
		noun = stem + "ries"
	} else if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}
