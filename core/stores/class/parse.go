package class

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxExpression bounds the depth of the parser and the cost of matching a store.
const maxExpression = 256

// Parse reads an expression, such as "3", "2A,B+C" or "@4+2,X,Y", and a mode,
// which may be empty. Letter case and spaces do not matter.
func Parse(expression, mode string) (Class, error) {
	text := strings.ToUpper(strings.Join(strings.Fields(expression), ""))
	if len(text) > maxExpression {
		return Class{}, fmt.Errorf("a class has at most %d characters, and this one has %d", maxExpression, len(text))
	}
	parse := parseCopies
	if coded(text) {
		parse = parseCoded
	}
	c, err := parse(text)
	if err != nil {
		return Class{}, fmt.Errorf("class %q: %w", expression, err)
	}
	c.Mode, err = ParseMode(mode)
	if err != nil {
		return Class{}, err
	}
	return c, nil
}

func coded(text string) bool {
	digits, rest := cutDigits(text)
	return strings.HasPrefix(text, "@") || digits != "" && strings.HasPrefix(rest, "+")
}

func cutDigits(text string) (digits, rest string) {
	rest = strings.TrimLeft(text, "0123456789")
	return text[:len(text)-len(rest)], rest
}

func parseCopies(text string) (c Class, err error) {
	if text == "" {
		return c, errors.New("it is empty: write a number of copies such as 3, labels such as 2A,B, or parts such as @4+2")
	}
	for field := range strings.SplitSeq(text, ",") {
		count, t := 1, anyStore
		digits, rest := cutDigits(field)
		if digits != "" {
			count, _ = strconv.Atoi(digits) // too many digits give the largest int
		}
		if count < 1 || count > MaxCopies-len(c.slots) {
			return c, fmt.Errorf("a class has 1 to %d copies", MaxCopies)
		}
		if digits == "" || rest != "" {
			t, err = parseTerm(rest)
			if err != nil {
				return c, err
			}
		}
		c.slots = append(c.slots, slices.Repeat([]*term{t}, count)...)
	}
	return c, nil
}

func parseCoded(text string) (c Class, err error) {
	fields := strings.Split(strings.TrimPrefix(text, "@"), ",")
	k, n, _ := strings.Cut(fields[0], "+")
	c.width, _ = strconv.Atoi(k)
	parity, _ := strconv.Atoi(n)
	switch {
	case !slices.Contains(Widths[:], c.width):
		return c, errors.New("there are 4 or 8 data parts, as in @4+2 or @8+3")
	case parity < 1 || parity > MaxParity:
		return c, fmt.Errorf("there are 1 to %d parity parts, and labels follow a comma, as in @%d+2,A", MaxParity, c.width)
	case len(fields) > 3:
		return c, errors.New("parts take two terms at most: one for data and one for parity")
	}
	terms := []*term{anyStore, anyStore}
	for i, field := range fields[1:] {
		terms[i], err = parseTerm(field)
		if err != nil {
			return c, err
		}
		terms[1] = terms[i]
	}
	c.slots = append(slices.Repeat(terms[:1], c.width), slices.Repeat(terms[1:], parity)...)
	return c, nil
}

func parseTerm(text string) (*term, error) {
	p := parser{rest: text}
	t := p.sum()
	if p.rest != "" {
		p.expected("a label, + or a comma")
	}
	return t, p.err
}

// parser descends through a term. Its first error empties the input, which
// unwinds it.
type parser struct {
	rest string
	err  error
}

func (p *parser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) expected(what string) {
	switch {
	case p.err != nil:
	case p.rest == "":
		p.err = fmt.Errorf("a term ends where %s should follow", what)
	default:
		p.err = fmt.Errorf("expected %s at %q", what, p.rest)
	}
	p.rest = ""
}

func (p *parser) sum() *term {
	terms := []*term{p.product()}
	for p.take("+") {
		terms = append(terms, p.product())
	}
	return join(or, terms)
}

func (p *parser) product() *term {
	terms := []*term{p.factor()}
	for p.rest != "" && !strings.ContainsAny(p.rest[:1], "+)]") {
		terms = append(terms, p.factor())
	}
	return join(and, terms)
}

func (p *parser) factor() *term {
	switch {
	case p.take("*"):
		return anyStore
	case p.take("!"):
		return &term{op: not, operands: []*term{p.factor()}}
	case p.take("("):
		return p.bracketed(")")
	case p.take("["):
		return p.bracketed("]")
	case p.rest != "" && 'A' <= p.rest[0] && p.rest[0] <= 'Z':
		label := Labels(1) << (p.rest[0] - 'A')
		p.rest = p.rest[1:]
		return &term{op: has, label: label}
	}
	p.expected("a label (A to Z, or * for any)")
	return anyStore
}

func (p *parser) bracketed(closing string) *term {
	t := p.sum()
	if !p.take(closing) {
		p.expected(closing)
	}
	return t
}
