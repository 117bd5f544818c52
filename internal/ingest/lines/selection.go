package lines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/query/plan"
)

// Selection describes a replay as a user does, on a command line or in a query.
type Selection struct {
	Match, Grep, Exclude, Where []string
	Since, Until, Severity      string
	IgnoreCase, Words           bool
	Before, After, Context      int
	Fields                      []string
	Newest                      int
	Follow                      bool
	// Given reports whether the user has set a parameter. Whoever parses the parameters supplies it.
	Given func(name string) bool
	// Dashes stand before a parameter's name in a message.
	Dashes string
}

// Filters returns the parameters that say which events are wanted, whether to print or to count them.
func (s *Selection) Filters() []Parameter {
	return []Parameter{
		{"match", "", &s.Match, "take the stories that fit `GLOB`, or a host list such as cn[001-004,017]; may be repeated"},
		{"since", "", &s.Since, "begin at `TIME`"},
		{"until", "", &s.Until, "end just before `TIME`"},
		{"grep", "", &s.Grep, "take only the events in which the RE2 `PATTERN` is found; may be repeated"},
		{"exclude", "", &s.Exclude, "leave out the events in which `PATTERN` is found; may be repeated"},
		{"ignore-case", "i", &s.IgnoreCase, "let patterns match in any case"},
		{"word-regexp", "w", &s.Words, "let patterns match only whole words"},
		{"where", "", &s.Where, "take only the events that meet a `CONDITION` such as job=7, with = != =~ !~ < <= > >=; may be repeated"},
		{"severity", "", &s.Severity, "take only the events of `LEVEL` or worse, such as warning or err"},
	}
}

// Parameters returns a parameter for each field, other than the named exceptions.
func (s *Selection) Parameters(except ...string) []Parameter {
	return slices.DeleteFunc(append(s.Filters(), []Parameter{
		{"after-context", "A", &s.After, "also print `N` events of its story after each match"},
		{"before-context", "B", &s.Before, "also print `N` events of its story before each match"},
		{"context", "C", &s.Context, "also print `N` events of its story on each side of a match"},
		{"fields", "", &s.Fields, "print only the fields `NAME,NAME` of each event"},
		{"newest", "n", &s.Newest, "print only the newest `N` events of the range"},
		{"follow", "f", &s.Follow, "go on to print new events as they come"},
	}...), func(p Parameter) bool { return slices.Contains(except, p.Name) })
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
				err = fmt.Errorf("%s%s: %w", s.Dashes, flag, err)
			}
		}
		return t
	}
	q := client.Query{
		Chronicle: chronicle, Stories: stories, Matches: slices.DeleteFunc(slices.Clone(s.Match), func(m string) bool { return m == "" }),
		Since: parse("since", s.Since), Until: parse("until", s.Until),
		Greps: s.Grep, Excludes: s.Exclude, IgnoreCase: s.IgnoreCase, Words: s.Words, Where: s.Where, Severity: s.Severity,
		Before: s.Context, After: s.Context, Labels: len(s.Fields) > 0,
	}
	if s.Given("before-context") {
		q.Before = s.Before
	}
	if s.Given("after-context") {
		q.After = s.After
	}
	switch {
	case err != nil:
	case !q.Until.IsZero() && q.Since.After(q.Until):
		err = fmt.Errorf("%ssince (%s) is after %[1]suntil (%[3]s); swap them", s.Dashes, FormatTime(q.Since, zone), FormatTime(q.Until, zone))
	case s.Newest < 0:
		err = fmt.Errorf("%.1sn is negative; give the number of events to print", s.Dashes)
	default:
		err = cmp.Or(s.checkConditions(), plan.Around{Before: q.Before, After: q.After}.Check())
	}
	return q, err
}

// checkConditions names the parameter that is at fault.
func (s *Selection) checkConditions() error {
	for _, each := range []struct {
		name string
		query.Conditions
	}{
		{"grep", query.Conditions{Greps: s.Grep}}, {"exclude", query.Conditions{Excludes: s.Exclude}}, {"where", query.Conditions{Where: s.Where}},
		{"severity", query.NewConditions(nil, nil, false, false, nil, s.Severity)},
	} {
		if _, err := each.Compile(); err != nil {
			return fmt.Errorf("%s%s: %w", s.Dashes, each.name, err)
		}
	}
	for _, name := range SplitFields(s.Fields) {
		if err := query.CheckField(name); err != nil {
			return fmt.Errorf("%sfields: %w", s.Dashes, err)
		}
	}
	return nil
}

// Output returns out with the fields that are to be printed of a chronicle's events.
func (s *Selection) Output(ctx context.Context, c *client.Client, chronicle string, out Output) Output {
	out.Fields, out.Chronicle = SplitFields(s.Fields), chronicle
	out.StoryOf = func(story string) (plan.Story, error) {
		labels, err := c.Labels(ctx, chronicle, story)
		if errors.Is(err, client.ErrNotExist) {
			err = nil
		}
		return plan.NewStory(chronicle, story, labels[story]), err
	}
	return out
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

// Changes returns the options that the flags ask for, to read on from a cursor.
func (s *Selection) Changes(after client.Cursor) client.ChangeOptions {
	o := client.ChangeOptions{After: after, Follow: s.Follow}
	if s.Limited() {
		o.Newest = &s.Newest
	}
	return o
}

// MayHaveSeveral reports whether events of more than one story may come to a reader who also gets those that are made later.
func MayHaveSeveral(q client.Query) bool { return len(q.Stories) != 1 || len(q.Matches) > 0 }
