package query

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// Literal is some bytes that a match has.
type Literal struct {
	Text []byte
	// StartsWord is true if the literal comes just after \b or ^, and EndsWord if it comes just before \b or $.
	StartsWord, EndsWord bool

	folds bool // Some of its ASCII letters may be in either case.
	cased bool // Some must be in the case that they have.
}

// need is what a text must contain for a pattern to match: a literal, or all or any of some other needs. Nil is no need.
//
// Two characters beyond ASCII are k and s in another case. Needs overlook that, so they say nothing of a text that has either.
type need struct {
	literal *Literal
	any     bool
	of      []*need
}

// maxSpellings bounds the texts that a part of a pattern is spelled out into.
const maxSpellings = 16

// analysis is what is known of a part of a pattern: all the texts that it can match if those are few, and otherwise a need.
type analysis struct {
	spellings []Literal
	need      *need
	asserts   bool // It matches a spelling only in some places.
}

func spelled(spellings ...Literal) analysis { return analysis{spellings: spellings} }

func analyse(tree *syntax.Regexp) analysis {
	parts := func() (all []analysis) {
		for _, sub := range tree.Sub {
			all = append(all, analyse(sub))
		}
		return all
	}
	switch tree.Op {
	case syntax.OpEmptyMatch:
		return spelled(Literal{})
	case syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText, syntax.OpWordBoundary:
		return analysis{spellings: []Literal{{StartsWord: true, EndsWord: true}}, asserts: true}
	case syntax.OpLiteral:
		runes := make([]analysis, len(tree.Rune))
		for i, r := range tree.Rune {
			runes[i] = analyseRune(r, tree.Flags&syntax.FoldCase != 0)
		}
		return sequence(runes)
	case syntax.OpCharClass:
		return analyseClass(tree.Rune)
	case syntax.OpConcat, syntax.OpCapture:
		return sequence(parts())
	case syntax.OpAlternate:
		return choice(parts())
	case syntax.OpQuest:
		return choice(append(parts(), spelled(Literal{})))
	case syntax.OpPlus, syntax.OpRepeat:
		if tree.Op == syntax.OpPlus || tree.Min > 0 {
			return analysis{need: parts()[0].needs()}
		}
	}
	return analysis{}
}

func analyseRune(r rune, fold bool) analysis {
	if r == utf8.RuneError || !utf8.ValidRune(r) { // The first matches any byte that is not UTF-8.
		return analysis{}
	}
	cases := []rune{r}
	for other := unicode.SimpleFold(r); fold && other != r; other = unicode.SimpleFold(other) {
		cases = append(cases, other)
	}
	if least := slices.Min(cases); least < utf8.RuneSelf {
		letter := unicode.IsLetter(least)
		return spelled(Literal{Text: []byte{byte(least)}, folds: letter && fold, cased: letter && !fold})
	}
	var a analysis
	for _, each := range cases {
		a.spellings = append(a.spellings, Literal{Text: utf8.AppendRune(nil, each)})
	}
	return a
}

// analyseClass takes pairs of a first and a last character.
func analyseClass(ranges []rune) analysis {
	const most = 4
	var members []analysis
	for pair := range slices.Chunk(ranges, 2) {
		for r := pair[0]; r <= pair[1]; r++ {
			if len(members) == most {
				return analysis{}
			}
			members = append(members, analyseRune(r, false))
		}
	}
	return choice(members)
}

// sequence joins neighbours for as long as their spellings stay few.
func sequence(parts []analysis) analysis {
	run, all := spelled(Literal{}), &need{}
	whole := true
	for _, part := range parts {
		if part.spellings != nil && len(run.spellings)*len(part.spellings) <= maxSpellings {
			run.spellings, run.asserts = joinAll(run.spellings, part.spellings), run.asserts || part.asserts
			continue
		}
		whole, all.of, run = false, append(all.of, run.needs()), part
		if part.spellings == nil {
			all.of, run = append(all.of, part.need), spelled(Literal{})
		}
	}
	if whole {
		return run
	}
	all.of = slices.DeleteFunc(append(all.of, run.needs()), func(n *need) bool { return n == nil })
	if len(all.of) == 0 {
		return analysis{}
	}
	return analysis{need: all}
}

func joinAll(firsts, seconds []Literal) (joined []Literal) {
	for _, a := range firsts {
		for _, b := range seconds {
			joined = append(joined, Literal{
				Text:       slices.Concat(a.Text, b.Text),
				StartsWord: a.StartsWord || len(a.Text) == 0 && b.StartsWord, EndsWord: b.EndsWord || len(b.Text) == 0 && a.EndsWord,
				folds: a.folds || b.folds, cased: a.cased || b.cased,
			})
		}
	}
	return joined
}

func choice(parts []analysis) (a analysis) {
	either, few := &need{any: true}, true
	for _, part := range parts {
		few = few && part.spellings != nil && len(a.spellings)+len(part.spellings) <= maxSpellings
		if few {
			a.spellings, a.asserts = append(a.spellings, part.spellings...), a.asserts || part.asserts
		}
		either.of = append(either.of, part.needs())
	}
	switch {
	case few:
		return a
	case slices.Contains(either.of, nil):
		return analysis{}
	default:
		return analysis{need: either}
	}
}

func (a analysis) needs() *need {
	if a.spellings == nil {
		return a.need
	}
	either := &need{any: true}
	for _, each := range a.spellings {
		if len(each.Text) == 0 {
			return nil
		}
		either.of = append(either.of, &need{literal: &each})
	}
	return either
}

// literals counts those of a need.
func (n *need) literals() (count int) {
	if n.literal != nil {
		return 1
	}
	for _, each := range n.of {
		count += each.literals()
	}
	return count
}

// clues returns some literals of which a text must have one. Where there is a choice, it takes few and long ones.
func (n *need) clues() (best []Literal) {
	if n.literal != nil {
		return []Literal{*n.literal}
	}
	worth := func(clues []Literal) int {
		shortest := 16 // A longer one is hardly rarer.
		for _, each := range clues {
			shortest = min(shortest, len(each.Text))
		}
		return shortest*shortest - len(clues)
	}
	for _, each := range n.of {
		if clues := each.clues(); n.any {
			best = append(best, clues...)
		} else if best == nil || worth(clues) > worth(best) {
			best = clues
		}
	}
	return best
}

// Index says which blocks of events, among some, may have a literal in any case of its ASCII letters. A set of blocks has a bit for each.
// It must name every block that has U+017F or U+212A.
type Index func(among uint64, literal Literal) (uint64, error)

func (n *need) blocks(among uint64, index Index) (found uint64, _ error) {
	if n.literal != nil {
		return index(among, *n.literal)
	}
	for _, each := range n.of {
		if among == 0 {
			break
		}
		blocks, err := each.blocks(among, index)
		switch {
		case err != nil:
			return 0, err
		case n.any:
			found, among = found|blocks, among&^blocks
		default:
			found, among = blocks, blocks
		}
	}
	return found, nil
}
