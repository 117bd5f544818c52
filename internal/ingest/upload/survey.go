package upload

import (
	"errors"
	"io"
	"time"

	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// maxFaults keeps a wrong flag from burying the summary.
const maxFaults = 20

// Survey is what a dry run has found.
type Survey struct {
	Events, Bad uint64
	// Oldest and Newest are zero if no time is taken from the input.
	Oldest, Newest time.Time
	// Faults are the errors of the first bad lines, and any error that ended a part.
	Faults []error
}

// Read takes in one part of an [Input].
func (s *Survey) Read(_ int, r *lines.Reader) error {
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
		s.Bad++
		if s.Bad <= maxFaults || fatal {
			s.Faults = append(s.Faults, err)
		}
		if fatal {
			return nil
		}
	}
}

func (s *Survey) add(t time.Time) {
	s.Events++
	if t.IsZero() {
		return
	}
	if s.Oldest.IsZero() || t.Before(s.Oldest) {
		s.Oldest = t
	}
	if t.After(s.Newest) {
		s.Newest = t
	}
}
