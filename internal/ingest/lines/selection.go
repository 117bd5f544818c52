package lines

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/client"
)

// Selection describes a replay as a user does, on a command line or in a query.
type Selection struct {
	Match, Grep, Since, Until string
	Newest                    int
	Follow                    bool
	// Given reports whether the user has set a parameter. Whoever parses the parameters supplies it.
	Given func(name string) bool
}

// Parameters returns a parameter for each field, other than the named exceptions.
func (s *Selection) Parameters(except ...string) []Parameter {
	return slices.DeleteFunc([]Parameter{
		{"match", "", &s.Match, "take the stories whose names fit `GLOB`"},
		{"since", "", &s.Since, "begin at `TIME`"},
		{"until", "", &s.Until, "end just before `TIME`"},
		{"grep", "", &s.Grep, "take only the events in which the RE2 `PATTERN` is found"},
		{"newest", "n", &s.Newest, "print only the newest `N` events of the range"},
		{"follow", "f", &s.Follow, "go on to print new events as they come"},
	}, func(p Parameter) bool { return slices.Contains(except, p.Name) })
}

// Limited reports whether Newest counts.
func (s *Selection) Limited() bool { return s.Given("newest") }

// Query checks the flags, and returns errors fit for a usage message. Times
// without a zone are in the given zone.
func (s *Selection) Query(chronicle string, stories []string, now time.Time, zone *time.Location) (_ client.Query, err error) {
	parse := func(flag, text string) (t time.Time) {
		if s.Given(flag) && err == nil {
			t, err = ParseTime(text, now, zone)
			if err != nil {
				err = fmt.Errorf("--%s: %w", flag, err)
			}
		}
		return t
	}
	q := client.Query{
		Chronicle: chronicle, Stories: stories, Match: s.Match, Grep: s.Grep, Since: parse("since", s.Since), Until: parse("until", s.Until),
	}
	switch {
	case err != nil:
	case !q.Until.IsZero() && q.Since.After(q.Until):
		err = fmt.Errorf("--since (%s) is after --until (%s); swap them", FormatTime(q.Since, zone), FormatTime(q.Until, zone))
	case s.Newest < 0:
		err = errors.New("-n is negative; give the number of events to print")
	}
	return q, err
}

// Replay returns the kind of replay that the flags ask for. It is for printing: an event's
// Data lasts only until the next is read.
func (s *Selection) Replay(ctx context.Context, c *client.Client, q client.Query) *client.Replay {
	q.ReuseData = true
	switch {
	case s.Follow && s.Limited():
		return c.Tail(ctx, q, s.Newest)
	case s.Follow:
		return c.Follow(ctx, q)
	case s.Limited():
		return c.Playback(ctx, q, s.Newest)
	default:
		return c.Replay(ctx, q)
	}
}
