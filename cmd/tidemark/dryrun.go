package main

import (
	"bytes"
	"fmt"
	"time"

	"github.com/tidemark-log/tidemark/internal/ingest/lines"
	"github.com/tidemark-log/tidemark/internal/ingest/upload"
)

// dryRun reads all the input and prints what a load would find.
func dryRun(in *inputs, zone *time.Location) error {
	var s upload.Survey
	if err := in.each(func(note string) { warn("%s", note) }, s.Read); err != nil {
		return err
	}
	_, err := stdout.Write(surveyText(s, zone))
	if s.Bad > 0 {
		return fmt.Errorf("the input has %s, and a load would stop at the first", counted(s.Bad, "bad line"))
	}
	return err
}

func surveyText(s upload.Survey, zone *time.Location) []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "events: %d\n", s.Events)
	if !s.Oldest.IsZero() {
		fmt.Fprintf(&b, "oldest: %s\nnewest: %s\n", lines.FormatTime(s.Oldest, zone), lines.FormatTime(s.Newest, zone))
	} else if s.Events > 0 {
		b.WriteString("times: that of the append, as none is taken from the input\n")
	}
	fmt.Fprintf(&b, "bad lines: %d\n", s.Bad)
	for _, err := range s.Faults {
		fmt.Fprintln(&b, shown(err.Error()))
	}
	if more := s.Bad - uint64(len(s.Faults)); more > 0 {
		fmt.Fprintf(&b, "and %d more\n", more)
	}
	return b.Bytes()
}
