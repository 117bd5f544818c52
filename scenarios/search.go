package scenarios

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-log/tidemark/core/ordered"
	"github.com/tidemark-log/tidemark/core/query"
)

// levels are what payloads say of their severity.
var levels = []string{"info", "error", "info", "warn", "ERR"}

// fieldsFor returns the pairs in a client's n-th payload.
func fieldsFor(n int) string {
	return fmt.Sprintf("job=%d level=%s", 10000+n%3*7, levels[n%len(levels)])
}

// naiveField reads a field of a workload's payload, which may have been cut off anywhere. It shares nothing with the core.
func naiveField(payload []byte, name string) string {
	if name == "__level__" {
		words := map[string]string{"crit": "critical", "err": "error", "warning": "warn", "notice": "info", "info": "info", "debug": "debug"}
		return words[naiveField(payload, "severity")]
	}
	if s := specimenOf(payload); s != nil {
		return s.fields[name]
	}
	if name == "severity" {
		return map[string]string{"info": "info", "err": "err", "error": "err", "ERR": "err", "warn": "warning"}[naiveField(payload, "level")]
	}
	for word := range strings.FieldsSeq(string(payload)) {
		if value, found := strings.CutPrefix(word, name+"="); found && value != "" {
			return value
		}
	}
	return ""
}

// condition is the meaning of a reader's, written by hand.
type condition struct {
	field string
	holds func(value string) bool
}

func isOneOf(values ...string) func(string) bool {
	return func(value string) bool { return slices.Contains(values, value) }
}

var conditions = map[string]condition{
	"job=10007":         {"job", isOneOf("10007")},
	"job!=10007":        {"job", func(v string) bool { return v != "10007" }},
	"job=":              {"job", isOneOf("")},
	"level=~^(w|E)":     {"level", func(v string) bool { return strings.IndexAny(v, "wE") == 0 }},
	"level!~info":       {"level", func(v string) bool { return v != "info" }},
	"severity>=warning": {"severity", isOneOf("crit", "err", "warning")},
	"severity=3":        {"severity", isOneOf("err")},
	"job<10014": {"job", func(v string) bool {
		job, err := strconv.Atoi(v)
		return err == nil && job < 10014
	}},
	"host=cn002":       {"host", isOneOf("cn002")},
	`host > "cn001"`:   {"host", isOneOf("cn002", "gpu1")},
	"took>=1.5s":       {"took", isOneOf("1m30s", "2.5s", "1500ms")},
	`req.user=~'^a\w'`: {"req.user", isOneOf("ad\u00e9\t\U0001f600")},
	"__level__=error":  {"__level__", isOneOf("error")},
	"story!=fans":      {"story", func(v string) bool { return v != "fans" }},
}

// exclusions are patterns that readers leave out.
var exclusions = []string{`Rack3`, `(?i)rack0`, `^1-`}

// search is a step's conditions, as the checks apply them.
type search struct {
	text          string
	grep, exclude *regexp.Regexp
	where         condition
}

// search returns nil if the step has no condition.
func (step Step) search() *search {
	if step.Grep+step.Exclude+step.Where == "" {
		return nil
	}
	s := &search{text: fmt.Sprintf("grep %q", step.Grep), grep: regexp.MustCompile(step.Grep), where: conditions[step.Where]}
	if step.Exclude != "" {
		s.text, s.exclude = s.text+fmt.Sprintf(" exclude %q", step.Exclude), regexp.MustCompile(step.Exclude)
	}
	if step.Where != "" {
		s.text += " where " + step.Where
	}
	return s
}

// Match reports whether a payload passes.
func (s *search) Match(payload []byte) bool { return s.matchWith(payload, naiveField) }

func (s *search) matchWith(payload []byte, field func(payload []byte, name string) string) bool {
	return s.grep.Match(payload) && (s.exclude == nil || !s.exclude.Match(payload)) && (s.where.holds == nil || s.where.holds(field(payload, s.where.field)))
}

// conditions returns what the step asks for beside its pattern.
func (step Step) conditions() (c query.Conditions) {
	if step.Exclude != "" {
		c.Excludes = []string{step.Exclude}
	}
	if step.Where != "" {
		c.Where = []string{step.Where}
	}
	return c
}

func (step Step) checkSearch() error {
	if step.Where != "" && conditions[step.Where].holds == nil {
		return fmt.Errorf("the condition %q is none of %q", step.Where, ordered.Keys(conditions))
	}
	_, badGrep := regexp.Compile(step.Grep)
	_, badExclude := regexp.Compile(step.Exclude)
	return cmp.Or(badGrep, badExclude)
}
