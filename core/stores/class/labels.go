package class

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Labels is a set of the letters A to Z, with A in the lowest bit.
type Labels uint32

// ParseLabels reads letters in either case, with or without commas and spaces.
func ParseLabels(text string) (Labels, error) {
	var labels Labels
	for _, r := range text {
		switch {
		case 'A' <= r && r <= 'Z':
			labels |= 1 << (r - 'A')
		case 'a' <= r && r <= 'z':
			labels |= 1 << (r - 'a')
		case r != ',' && !unicode.IsSpace(r):
			return 0, fmt.Errorf("labels %q: %q is not a label: use the letters A to Z", text, r)
		}
	}
	return labels, nil
}

func (l Labels) String() string {
	var letters []byte
	for letter := byte('A'); letter <= 'Z'; letter++ {
		if l&(1<<(letter-'A')) != 0 {
			letters = append(letters, letter)
		}
	}
	return string(letters)
}

// operator is what a term does. The later one binds more tightly.
type operator uint8

const (
	or operator = iota
	and
	not
	has
)

// term is a condition on a store's labels.
type term struct {
	op       operator
	label    Labels // for has
	operands []*term
}

// anyStore is the only term that needs no label, so it can be told by address.
var anyStore = &term{op: has}

// join combines terms with and or with or, and leaves out what says nothing.
func join(op operator, terms []*term) *term {
	if op == or && slices.Contains(terms, anyStore) {
		return anyStore
	}
	terms = slices.DeleteFunc(terms, func(t *term) bool { return t == anyStore })
	switch len(terms) {
	case 0:
		return anyStore
	case 1:
		return terms[0]
	}
	return &term{op: op, operands: terms}
}

func (t *term) matches(labels Labels) bool {
	switch t.op {
	case has:
		return labels&t.label == t.label
	case not:
		return !t.operands[0].matches(labels)
	}
	decisive := t.op == or
	for _, operand := range t.operands {
		if operand.matches(labels) == decisive {
			return decisive
		}
	}
	return !decisive
}

func (t *term) String() string {
	texts := make([]string, len(t.operands))
	for i, operand := range t.operands {
		texts[i] = operand.String()
		if operand.op < t.op {
			texts[i] = "(" + texts[i] + ")"
		}
	}
	switch {
	case t == anyStore:
		return "*"
	case t.op == has:
		return t.label.String()
	case t.op == not:
		return "!" + texts[0]
	case t.op == and:
		return strings.Join(texts, "")
	}
	return strings.Join(texts, "+")
}
