package query

import (
	"fmt"
	"regexp"
	"regexp/syntax"
)

const (
	// MaxPatternBytes bounds a filter's pattern.
	MaxPatternBytes = 4 << 10
	// MaxPatternSteps bounds a pattern with its repeats written out. A step takes about
	// 200 bytes, and a search may visit each step for each byte of a payload.
	MaxPatternSteps = 8 << 10
	// rangesPerStep is how many ranges of a character class take as much memory as a step.
	rangesPerStep = 16
	// maxLookups bounds the literals for which an index is asked. Beyond that it is quicker to search.
	maxLookups = 256
)

// Filter passes the events in whose payload a pattern is found. A nil one passes all.
// It never changes, so any number of Searches may share it.
type Filter struct {
	pattern *regexp.Regexp
	program *program // the same, or nil
	steps   int
	clues   clues
	need    *need // for an index
}

// NewFilter returns the filter for an RE2 pattern, or nil for the empty one.
func NewFilter(pattern string) (*Filter, error) {
	if pattern == "" {
		return nil, nil
	}
	if len(pattern) > MaxPatternBytes {
		return nil, fmt.Errorf("the pattern has %d bytes, and the limit is %d", len(pattern), MaxPatternBytes)
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	steps := stepsOf(tree)
	if steps > MaxPatternSteps {
		return nil, fmt.Errorf("the pattern has %d steps with its repeats written out, and the limit is %d; use * or + in place of large counts",
			steps, MaxPatternSteps)
	}
	if tree.MaxCap() > 0 {
		pattern = withoutCaptures(tree).String()
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	a := analyse(tree)
	f := &Filter{pattern: compiled, program: programOf(tree, steps), steps: steps, clues: cluesOf(a)}
	if n := a.needs(); n != nil && n.literals() <= maxLookups {
		f.need = n
	}
	return f, nil
}

// Indexed reports whether an index may spare the filter some blocks.
func (f *Filter) Indexed() bool { return f != nil && f.need != nil }

// Blocks returns those of some blocks that may have an event which passes. The filter must be Indexed.
func (f *Filter) Blocks(among uint64, index Index) (uint64, error) {
	return f.need.blocks(among, index)
}

// stepsOf returns about how many instructions the tree compiles to. The parser has bounded its depth and its counts.
func stepsOf(tree *syntax.Regexp) int {
	inner := 0
	for _, sub := range tree.Sub {
		inner += stepsOf(sub)
	}
	switch tree.Op {
	case syntax.OpLiteral:
		return len(tree.Rune)
	case syntax.OpCharClass:
		return 1 + len(tree.Rune)/2/rangesPerStep
	case syntax.OpConcat, syntax.OpCapture:
		return inner
	case syntax.OpAlternate:
		return inner + len(tree.Sub) - 1
	case syntax.OpRepeat:
		return max(tree.Min, tree.Max, 1)*inner + max(tree.Max-tree.Min, 1)
	default:
		return inner + 1
	}
}

// withoutCaptures makes plain groups of a tree's captures. Package regexp would keep
// room for every capture at every step, though nobody asks for them.
func withoutCaptures(tree *syntax.Regexp) *syntax.Regexp {
	for i, sub := range tree.Sub {
		tree.Sub[i] = withoutCaptures(sub)
	}
	if tree.Op == syntax.OpCapture {
		return tree.Sub[0]
	}
	return tree
}

// Find returns where the first n matches in a text begin and end. It cannot be stopped, so it finds
// none in a text that is more than one stride of work.
func (f *Filter) Find(text []byte, n int) [][]int {
	if f == nil || f.workFor(text) > searchStride {
		return nil
	}
	return f.pattern.FindAllIndex(text, n)
}

// workFor returns the most steps that it takes to search a text.
func (f *Filter) workFor(text []byte) int {
	if f.clues.proof && len(f.clues.texts) == 1 && !f.clues.folded {
		return len(text) + 1
	}
	return (len(text) + 1) * f.steps
}
