package resume_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// A log is one file from its creation to its rotation. All logs begin with some of the same lines,
// and repeat their lines. Only one line tells a log from the others, and it may come late.
type log struct {
	future string // It is all that the log will have.
	size   int    // So much has been written.
	marked int    // With so many bytes, it has its own line.
	// For each whole line, the start of the first run that had it, and of the first such run that succeeded.
	offered, stored []time.Time
}

func newLog(t *rapid.T, number int) *log {
	beginning := strings.Repeat("started.\n", rapid.IntRange(0, 3).Draw(t, "shared lines")) + fmt.Sprintf("log %d.\n", number)
	rest := rapid.SliceOfN(rapid.SampledFrom([]string{"started.\n", "ok.\n", "ok.\r\n", "\n", "\r\n"}), 0, 60).Draw(t, "lines")
	return &log{future: beginning + strings.Join(rest, ""), marked: len(beginning)}
}

func (l *log) text() string { return l.future[:l.size] }

// isWhole tells lines from the fragments that a run finds when a line is half written.
func isWhole(line string) bool { return strings.HasSuffix(line, ".") }

func (l *log) lines() []string {
	all := strings.FieldsFunc(l.text(), func(r rune) bool { return r == '\r' || r == '\n' })
	return slices.DeleteFunc(all, func(line string) bool { return !isWhole(line) })
}

func extend(times []time.Time, length int, t time.Time) []time.Time {
	return append(times, slices.Repeat([]time.Time{t}, length-len(times))...)
}

// site is a writer that logs and rotates, and a job that loads the newest logs.
type site struct {
	*story
	logs []*log
	kept int // So many logs are given to each run.
}

func (s *site) current() *log { return s.logs[len(s.logs)-1] }

func (s *site) run(t *rapid.T, steps int) {
	logs := slices.Clone(s.logs[max(len(s.logs)-s.kept, 0):])
	if rapid.Bool().Draw(t, "newest first") {
		slices.Reverse(logs)
	}
	var texts []string
	for _, l := range logs {
		texts = append(texts, l.text())
	}
	pause, records := rapid.IntRange(1, 40).Draw(t, "records between pauses"), 0
	s.steps, s.flushes = steps, func() bool { records++; return records%pause == 0 }
	err := s.load(texts...)
	if err != nil && (steps < 0 || !errors.Is(err, errInterrupted)) {
		t.Fatal(err)
	}
	for _, l := range logs {
		l.offered = extend(l.offered, len(l.lines()), s.now)
		if err == nil {
			l.stored = extend(l.stored, len(l.lines()), s.now)
		}
	}
	if err == nil {
		s.check(t)
	}
}

// check expects each line once, in order, at the time of a run that had it when it was not known to be stored.
func (s *site) check(t *rapid.T) {
	got := slices.DeleteFunc(s.replay(), func(e event) bool { return !isWhole(e.data) })
	count := 0
	for _, l := range s.logs {
		for i, line := range l.lines() {
			if count == len(got) || got[count].data != line {
				t.Fatalf("event %d is not line %d of %q; the story has %q", count, i, l.text(), s.payloads())
			}
			if at := time.Unix(0, got[count].time).Round(time.Minute); at.Before(l.offered[i]) || at.After(l.stored[i]) {
				t.Fatalf("line %d of %q has the time %v, outside %v to %v", i, l.text(), at, l.offered[i], l.stored[i])
			}
			count++
		}
	}
	if count < len(got) {
		t.Fatalf("the story has %d lines too many: %q", len(got)-count, s.payloads())
	}
}

func TestGrownRotatedAndInterruptedLoadsStoreEachLineOnce(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		s := &site{story: newStory(), logs: []*log{newLog(t, 0)}, kept: rapid.IntRange(1, 3).Draw(t, "files in a run")}
		t.Repeat(map[string]func(*rapid.T){
			"grow": func(t *rapid.T) {
				l := s.current()
				l.size = min(l.size+rapid.IntRange(1, 150).Draw(t, "bytes"), len(l.future))
			},
			"load":      func(t *rapid.T) { s.run(t, -1) },
			"interrupt": func(t *rapid.T) { s.run(t, rapid.IntRange(0, 100).Draw(t, "steps")) },
			"wait":      func(*rapid.T) { s.pass(time.Hour) },
			// A log that had only the shared lines could not be told from the beginning of the next.
			"rotate": func(t *rapid.T) {
				l := s.current()
				l.size = max(l.size, l.marked)
				s.run(t, -1)
				s.logs = append(s.logs, newLog(t, len(s.logs)))
			},
		})
		s.run(t, -1)
	})
}
