package session

import (
	"slices"
	"time"
)

// While keepers acknowledge its batches, a writer has no task and no timer: whichever task reads
// an answer finishes the batch. Only when one fails or is late does the writer get a task of its own.

// watchInterval is how often a session looks for answers that are late. It is well within a call's timeout.
const watchInterval = time.Second

// takeAnswers finishes the oldest batches, as far as all their keepers have answered. It does not block.
func (w *Writer) takeAnswers() {
	for !w.attended && len(w.flights) > 0 {
		f := w.flights[0]
		switch {
		case !f.sent || slices.ContainsFunc(f.calls, copyCall.Failed):
			w.attend()
		case slices.ContainsFunc(f.calls, func(c copyCall) bool { return !c.Ended() }):
			return
		default:
			w.hearOut(f, 0, func(uint64, error) {}) // A batch that this does not finish is sent again.
			w.noteRate(nil)
			w.retire()
			if len(w.flights) > 0 {
				w.waitingSince = w.session.env.Now()
				w.transmit()
			}
		}
	}
}

// attend starts the writer's own task, unless that runs.
func (w *Writer) attend() {
	if !w.attended {
		w.attended = true
		w.session.env.Go("writer", w.run)
	}
}

// watch sees to it that a batch which has just been sealed is not left waiting for ever.
func (w *Writer) watch() {
	s := w.session
	if !w.flights[0].sent {
		w.attend()
	}
	if w.watched {
		return
	}
	w.watched, s.watched = true, append(s.watched, w)
	if len(s.watched) == 1 {
		s.env.Go("watch", s.runWatch)
	}
}

func (s *Session) runWatch() {
	for len(s.watched) > 0 {
		s.env.Sleep(watchInterval)
		late := s.env.Now().Add(-watchInterval)
		s.watched = slices.DeleteFunc(s.watched, func(w *Writer) bool {
			if len(w.flights) > 0 && w.waitingSince <= late {
				w.attend()
			}
			w.watched = len(w.flights) > 0
			return !w.watched
		})
	}
}
