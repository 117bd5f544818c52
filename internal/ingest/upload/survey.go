package upload

import (
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/internal/ingest/lines"
)

// maxFaults keeps a wrong flag from burying the summary.
const maxFaults = 20

// Survey is what a dry run has found.
type Survey struct {
	// Times are those that the story takes as the survey begins.
	Times client.Times
	// Name returns what messages call a part.
	Name func(part int) string
	// Skipped is that of an Upload.
	Skipped int64

	// Events counts the lines that a load would store, and Bad the others. Of those, Expired
	// are too old for the story. A load goes on past them, and stops at any other bad line.
	Events, Bad, Expired uint64
	// Oldest and Newest are zero if no time is taken from the input.
	Oldest, Newest time.Time
	// Faults are the errors of the first bad lines, and any error that ended a part.
	Faults []error

	began time.Time
}

// Read takes in one part of an [Input].
func (s *Survey) Read(part int, r *lines.Reader) error {
	if s.began.IsZero() {
		s.began = time.Now()
	}
	for {
		rec, err := r.Next()
		switch bad, _ := errors.AsType[*lines.Error](err); {
		case err == nil:
			s.add(part, rec)
		case err == io.EOF:
			return nil
		case bad != nil && !bad.Fatal:
			s.addFault(err)
		default:
			s.Bad, s.Faults = s.Bad+1, append(s.Faults, err)
			return nil
		}
	}
}

func (s *Survey) addFault(err error) {
	s.Bad++
	if s.Bad <= maxFaults {
		s.Faults = append(s.Faults, err)
	}
}

// check returns the error with which a load would refuse the record, or nil.
func (s *Survey) check(rec lines.Record) error {
	times := s.Times
	switch {
	case s.Skipped > 0 && s.Skipped+rec.Line > math.MaxUint32:
		return fmt.Errorf("a part of a load has at most %d lines", uint32(math.MaxUint32))
	case rec.Time.IsZero():
		return nil
	case !times.Horizon.IsZero() && !rec.Time.Before(times.Horizon):
		times.Horizon = times.Horizon.Add(time.Since(s.began)) // It moves on while a slow input is read.
	}
	return times.Check(rec.Time)
}

func (s *Survey) add(part int, rec lines.Record) {
	if err := s.check(rec); err != nil {
		if errors.Is(err, client.ErrExpired) {
			s.Expired++
		}
		s.addFault(&Refusal{s.Name(part), rec.Line, err})
		return
	}
	s.Events++
	t := rec.Time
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
