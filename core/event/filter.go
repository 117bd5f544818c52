package event

import (
	"fmt"
	"regexp"
)

// MaxPatternBytes bounds a filter's pattern.
const MaxPatternBytes = 4 << 10

// Filter passes the events in whose payload a pattern is found. A nil one passes all.
type Filter struct{ pattern *regexp.Regexp }

// NewFilter returns the filter for an RE2 pattern, or nil for the empty one.
func NewFilter(pattern string) (*Filter, error) {
	if pattern == "" {
		return nil, nil
	}
	if len(pattern) > MaxPatternBytes {
		return nil, fmt.Errorf("the pattern has %d bytes, and the limit is %d", len(pattern), MaxPatternBytes)
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	return &Filter{compiled}, nil
}

// Passes reports whether the event is wanted.
func (f *Filter) Passes(r Record) bool { return f == nil || f.pattern.Match(r.Payload()) }

// Of returns the block's events that pass.
func (f *Filter) Of(b Block) Block {
	if f == nil {
		return b
	}
	return b.Where(func(r Record, _ uint32) bool { return f.Passes(r) })
}
