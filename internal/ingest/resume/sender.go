package resume

import (
	"context"
	"errors"
	"slices"
)

const (
	// queueBytes is how much gathers before it is sent, unless the file is flushed.
	queueBytes = 8 << 20
	// lineBytes is what a line takes beside its data.
	lineBytes = 96
	// An instalment has at most growth times the lines before it, or growth lines at the start. A later
	// file is compared only where an instalment ends, so that bounds how long its lines are held back.
	growth = 16
)

// ErrChanged ends a run that finds other lines than it has found before.
var ErrChanged = errors.New("the input changed while it was read, or another run is loading it under the same name")

// A sender sends a file's lines along a chain of instalments, which it extends when it comes to the end.
type sender struct {
	run  *Run
	part int
	put  Put

	name  string // It is that of the next instalment.
	sent  int
	queue []line
	bytes int
}

// add keeps the line's data.
func (s *sender) add(ctx context.Context, l line) error {
	s.queue, s.bytes = append(s.queue, l), s.bytes+lineBytes+len(l.Data)
	if s.bytes < queueBytes {
		return nil
	}
	return s.send(ctx, queueBytes/2) // A small rest joins the next instalment.
}

// send goes on until no more than so many bytes are left, or until the next instalment has more lines than have come.
func (s *sender) send(ctx context.Context, leaveBytes int) error {
	for s.bytes > leaveBytes {
		in, found, err := s.run.find(ctx, s.name)
		if err == nil && !found {
			in, err = s.run.enter(ctx, s.name, s.part, s.queue[:min(len(s.queue), growth*max(s.sent, 1))])
		}
		if err != nil || in.count() > len(s.queue) {
			return err
		}
		switch in.match(s.queue[in.count()-1]) {
		case differs:
			return ErrChanged
		case same:
			if err := s.sendInstalment(ctx, in); err != nil {
				return err
			}
		case outgrown:
		}
		s.name, s.run.latest = s.run.nameAfter(in), max(s.run.latest, in.time)
	}
	return nil
}

func (s *sender) sendInstalment(ctx context.Context, in instalment) error {
	count := in.count()
	for _, l := range s.queue[:count] {
		key := in.key
		if !l.Time.IsZero() {
			key = Key{s.run.name, s.part}
		}
		if err := s.put(ctx, key, l.Record); err != nil {
			return err
		}
		s.bytes -= lineBytes + len(l.Data)
	}
	s.queue, s.sent = slices.Delete(s.queue, 0, count), s.sent+count
	return nil
}
