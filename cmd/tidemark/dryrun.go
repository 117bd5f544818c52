package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tidemark-log/tidemark/gateway/lines"
)

// maxBadLinesShown keeps a wrong flag from burying the summary.
const maxBadLinesShown = 20

// survey is what a dry run has found.
type survey struct {
	events, bad    uint64
	oldest, newest time.Time
	shown          []error
}

// dryRun reads all the input and prints what a load would find.
func dryRun(in *inputs, zone *time.Location) error {
	var s survey
	if err := in.each(func(note string) { warn("%s", note) }, s.read); err != nil {
		return err
	}
	_, err := stdout.Write(s.report(zone))
	if s.bad > 0 {
		return fmt.Errorf("the input has %s, and a load would stop at the first", counted(s.bad, "bad line"))
	}
	return err
}

func (s *survey) read(_ int, r *lines.Reader) error {
	for {
		rec, err := r.Next()
		if err == io.EOF {
			return nil
		} else if err == nil {
			s.add(rec.Time)
			continue
		}
		bad, ok := errors.AsType[*lines.Error](err)
		fatal := !ok || bad.Fatal
		if s.bad++; s.bad <= maxBadLinesShown || fatal {
			s.shown = append(s.shown, err)
		}
		if fatal {
			return nil
		}
	}
}

func (s *survey) add(t time.Time) {
	if s.events++; t.IsZero() {
		return
	}
	if s.oldest.IsZero() || t.Before(s.oldest) {
		s.oldest = t
	}
	if t.After(s.newest) {
		s.newest = t
	}
}

func (s *survey) report(zone *time.Location) []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "events: %d\n", s.events)
	if !s.oldest.IsZero() {
		fmt.Fprintf(&b, "oldest: %s\nnewest: %s\n", lines.FormatTime(s.oldest, zone), lines.FormatTime(s.newest, zone))
	} else if s.events > 0 {
		b.WriteString("times: that of the append, as none is taken from the input\n")
	}
	fmt.Fprintf(&b, "bad lines: %d\n", s.bad)
	for _, err := range s.shown {
		fmt.Fprintln(&b, shown(err.Error()))
	}
	if more := s.bad - uint64(len(s.shown)); more > 0 {
		fmt.Fprintf(&b, "and %d more\n", more)
	}
	return b.Bytes()
}
