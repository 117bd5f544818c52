package ship

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/session"
	"github.com/tidemark-log/tidemark/core/ship"
)

const (
	// A story that has had no append for one to two idleTimes is released.
	idleTime = time.Minute
	// maxWriters keeps well within the stories that a client may hold.
	maxWriters = 4096
)

// store is a chronicle as a ship.Store. Only tasks of the session's process may call it.
type store struct {
	env       env.Env
	session   *session.Session
	chronicle string
	// recent and older have, by story, the writers that no append is using. Logs that share a story each take their own.
	recent, older map[string][]*session.Writer
}

func newStore(e env.Env, s *session.Session, chronicle string) *store {
	return &store{env: e, session: s, chronicle: chronicle, recent: map[string][]*session.Writer{}}
}

func (s *store) Append(story string, events []ship.Event) (int, error) {
	w, err := s.writer(story)
	if err != nil {
		return 0, err
	}
	expired, err := w.AppendWhole(func(yield func(event.Key, []byte) bool) {
		for _, e := range events {
			if !yield(e.Key, e.Data) {
				return
			}
		}
	})
	if err != nil || len(s.recent)+len(s.older) >= maxWriters {
		s.release(w) // The story may have been destroyed, and is then made again.
	} else {
		s.recent[story] = append(s.recent[story], w)
	}
	return int(expired), err
}

func (s *store) writer(story string) (*session.Writer, error) {
	for _, idle := range []map[string][]*session.Writer{s.recent, s.older} {
		if writers := idle[story]; len(writers) > 0 {
			idle[story] = writers[1:]
			if len(writers) == 1 {
				delete(idle, story)
			}
			return writers[0], nil
		}
	}
	return s.session.Acquire(s.chronicle, story)
}

func (s *store) release(w *session.Writer) {
	s.env.Go("release", func() { _ = w.Release() }) // Append has reported any failure, and a hold lapses by itself.
}

// releaseIdle runs for ever. A story that is held cannot be destroyed without force.
func (s *store) releaseIdle() {
	for {
		s.env.Sleep(idleTime)
		idle := s.older
		s.older, s.recent = s.recent, map[string][]*session.Writer{}
		for _, writers := range idle {
			for _, w := range writers {
				_ = w.Release() // As in release.
			}
		}
	}
}

func (s *store) Newest(story string, n int, visit func(ship.Event)) error {
	replay := s.session.Replay(query.New(s.chronicle, []string{story}, time.Time{}, time.Time{}, new(uint64(n)), ""))
	defer replay.Close()
	for {
		block, err := replay.Next()
		switch {
		case errors.Is(err, errs.NotExist):
			return nil
		case errors.Is(err, errs.NotAuthorized):
			return s.checkAbsent(story)
		case err != nil:
			return err
		case len(block.Records) == 0:
			return replay.Outcome.Err() // A partial replay may lack the last step.
		}
		for record := range block.Records.All() {
			visit(ship.Event{Key: record.Key(), Data: record.Payload()})
		}
	}
}

// checkAbsent is for a token that may only write. That may still list stories, and so tell a new log from a lost one.
func (s *store) checkAbsent(story string) error {
	stories, err := s.session.List(&s.chronicle)
	switch {
	case errors.Is(err, errs.NotExist):
		return nil
	case err == nil && slices.Contains(stories, story):
		return fmt.Errorf("%w (story %q)", ship.ErrMayNotRead, story)
	}
	return err
}
