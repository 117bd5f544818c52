package scenarios

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/event"
	"github.com/tidemark-log/tidemark/core/name"
	"github.com/tidemark-log/tidemark/core/query"
	"github.com/tidemark-log/tidemark/core/wire"
)

// CheckRefused fails when a request that makes no sense is not refused as such.
const CheckRefused Check = "nonsense is refused"

// blunders returns requests that make no sense, with what each is given. One that took effect would upset the other checks too.
func (c *client) blunders(story StoryName) (what []string, tries []func() error) {
	add := func(call string, try func(string) error, texts ...string) {
		for _, text := range texts {
			what, tries = append(what, fmt.Sprintf("%s %.40q", call, text)), append(tries, func() error { return try(text) })
		}
	}
	s, scope, badNames := c.session, &wire.Scope{Chronicle: story.Chronicle}, []string{"\xff", strings.Repeat("/", 86)}
	issue := func(g *wire.Grant) error { return failureOf(s.Issue(g)) }
	const read = uint32(wire.Grant_READ)
	add("create", func(n string) error { return s.Create(&wire.Scope{Chronicle: n}, nil) }, badNames...)
	add("destroy", func(n string) error { return s.Destroy(&wire.Scope{Chronicle: n}, true) }, badNames...)
	add("acquire", func(n string) error { return failureOf(s.Acquire(story.Chronicle, n)) }, badNames...)
	add("limit", func(n string) error { return failureOf(s.Limit(n, nil, nil)) }, badNames...)
	add("retain", func(string) error { return s.Retain(scope, &wire.Retention{AgeNs: -1}) }, "a negative age")
	add("set the class", func(expression string) error { return s.SetClass(&wire.Class{Expression: expression}) },
		"0", "99", "2A,", "A+", "(A", "[A)", "A)", "2?", "@5+1", "@4+0", "@4+1,A,B,C", "@4+1,+", strings.Repeat("A", 300))
	add("set the mode", func(mode string) error { return s.SetClass(&wire.Class{Expression: "2", Mode: mode}) }, "lax")
	add("issue a token for", func(p string) error { return issue(&wire.Grant{Rights: read, Patterns: []string{p}}) }, "", "[", "[z-a]", "[[:alpha:]]")
	add("issue a token", func(string) error { return issue(&wire.Grant{}) }, "without rights")
	add("issue a token", func(string) error { return issue(&wire.Grant{Rights: read, LifetimeNs: math.MaxInt64}) }, "for centuries")
	add("issue a token with the note", func(n string) error { return issue(&wire.Grant{Rights: read, Note: n}) }, strings.Repeat("n", 5000))
	count := func(c query.Conditions, g *query.Grouping) error {
		r := s.Replay(query.Query{Chronicle: story.Chronicle, Stories: []string{story.Story}, Span: event.Always, Conditions: c})
		defer r.Close()
		return failureOf(r.Count(g))
	}
	tooLong := strings.Repeat("a", query.MaxPatternBytes+1)
	add("search", func(pattern string) error { return count(query.Conditions{Greps: []string{pattern}}, nil) }, "(", tooLong, strings.Repeat("a{1000}", 9))
	add("filter by", func(where string) error { return count(query.Conditions{Where: []string{where}}, nil) },
		"job", "job=>7", "job<", "job=~(", tooLong, tooLong[:300]+"=1")
	add("filter by the severity", func(word string) error { return count(query.NewConditions(nil, nil, false, false, nil, word), nil) }, "9", "dire")
	add("count by", func(by string) error { return count(query.Conditions{}, &query.Grouping{By: strings.Split(by, ",")}) }, "", strings.Repeat("a,", 20)+"a")
	add("label", func(label string) error {
		return s.Label(story.Chronicle, story.Story, wire.LabelsOf(map[string]string{label: "\xff"}))
	}, "9", "a")
	add("choose stories by", func(pattern string) error { return failureOf(name.Match(pattern, nil)) }, "cn[4-1]", "[")
	return what, tries
}

// blunder makes some of those requests.
func (c *client) blunder(step Step) error {
	what, tries := c.blunders(Stories[step.Story])
	for _, i := range c.world.Rand().Perm(len(tries))[:10] {
		began, err := c.world.Now(), tries[i]()
		hindered := errs.Transient(err) && c.troubled(began, c.world.Now(), clientHost(c.number), "visor", "player")
		if !errors.Is(err, errs.InvalidArgument) && !hindered {
			return violation(CheckRefused, "%s ends with: %v", what[i], err)
		}
	}
	return nil
}
