package syslog

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tidemark-log/tidemark/client"
)

// Overflow is the story of the messages whose own cannot be made. No host has this name.
const Overflow = "_overflow"

// rosterLife is how long a list of stories decides about new names. Other gateways
// add stories, and operators destroy them.
const rosterLife = 10 * time.Second

var errRosterFull = errors.New("the chronicle has syslog.max_stories")

// A roster is the chronicle's stories, by which senders cannot make any number of them.
type roster struct {
	mu     sync.Mutex
	names  map[string]bool
	listed time.Time
}

func (r *roster) forget(story string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.names, story)
}

// sort groups events by the story that will take them, keeping their order.
func (s *Server) sort(ctx context.Context, events []event) (map[string][]event, error) {
	s.roster.mu.Lock()
	defer s.roster.mu.Unlock()
	isNew := func(e event) bool { return e.story != Overflow && !s.roster.names[e.story] }
	if time.Since(s.roster.listed) > rosterLife && slices.ContainsFunc(events, isNew) {
		if err := s.list(ctx); err != nil {
			return nil, err
		}
	}
	byStory := map[string][]event{}
	for _, e := range events {
		switch {
		case !isNew(e):
		case len(s.roster.names) < s.MaxStories:
			s.roster.names[e.story] = true
		default:
			s.divert(&e, errRosterFull)
		}
		byStory[e.story] = append(byStory[e.story], e)
	}
	return byStory, nil
}

func (s *Server) list(ctx context.Context) error {
	stories, err := s.Client.Stories(ctx, s.Chronicle)
	if err != nil && !errors.Is(err, client.ErrNotExist) {
		return err
	}
	s.roster.names, s.roster.listed = make(map[string]bool, len(stories)), time.Now()
	for _, story := range stories {
		s.roster.names[story] = true
	}
	delete(s.roster.names, Overflow)
	return nil
}

func (s *Server) divert(e *event, cause error) {
	s.warnings.overflow.Do(func() { s.Log.Warn("syslog messages go to the story "+Overflow, "instead_of", e.story, "cause", cause) })
	s.metrics.overflow.Inc()
	e.story = Overflow
}
