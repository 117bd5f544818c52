package session

import (
	"time"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/wire"
)

// Limit changes a chronicle's rates, and returns them. A nil one stays as it is, and 0 is no limit.
func (s *Session) Limit(chronicle string, rate, storyRate *uint64) (*wire.Limits, error) {
	if err := name.Check(chronicle); err != nil {
		return nil, err
	}
	return change(s, wire.Limit, &wire.LimitRequest{Nonce: s.env.Random(), Chronicle: chronicle, Rate: rate, StoryRate: storyRate}, always)
}

// Limits returns a chronicle's rates.
func (s *Session) Limits(chronicle string) (*wire.Limits, error) {
	if err := name.Check(chronicle); err != nil {
		return nil, err
	}
	return ask(s, wire.GetLimits, &wire.LimitsRequest{Chronicle: chronicle})
}

type storyName struct{ chronicle, story string }

// RateLimited returns the keeper's refusal while a batch of a story waits for its rate, and otherwise nil. It does not block.
func (s *Session) RateLimited(chronicle, story string) error {
	return s.rateLimited[storyName{chronicle, story}]
}

// rateLimitMemory is how long after a refusal a session keeps room for its other stories. It outlasts a writer's pause.
const rateLimitMemory = 5 * time.Second

// noteRate takes the outcome of a try, which may be nil. A writer that is over its rate sends one batch at a time, and one
// more for each that is taken. Its retries would otherwise cost the keeper more than the flood that the limit is there to stop.
func (w *Writer) noteRate(err error) {
	s, story := w.session, storyName{w.story.Chronicle, w.story.Name}
	if err == nil || errs.CodeOf(err) != errs.RateLimited {
		w.window = min(w.window+1, maxInFlight)
		delete(s.rateLimited, story)
		return
	}
	s.env.Probe("client is pushed back by a rate limit")
	w.window, s.rateLimited[story], s.rateLimitedUntil = 1, err, s.env.Now().Add(rateLimitMemory)
}

// mustWait reports whether the writer has no room for another event. A story that is over its rate may
// have taken all the session's room, so there is then as much again for the writers that keep up.
func (w *Writer) mustWait() bool {
	s := w.session
	if len(w.flights) > w.window {
		return true
	}
	excess := s.unfinished - maxUnfinishedBytes - len(s.writers)*writerBytes
	if excess < 0 {
		return false
	}
	keepsUp := len(w.flights) <= 1 && s.env.Now() < s.rateLimitedUntil
	return !keepsUp || excess >= maxUnfinishedBytes
}
