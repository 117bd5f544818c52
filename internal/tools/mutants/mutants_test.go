package mutants

import (
	"slices"
	"strings"
	"testing"
)

func TestEveryMutantStillApplies(t *testing.T) {
	for _, m := range All {
		if _, err := m.Apply("../../.."); err != nil {
			t.Error(err)
		}
	}
}

func TestAnEditMustMatchOnce(t *testing.T) {
	for _, old := range []string{"no such text", "func "} {
		m := Mutant{"stale", []Edit{{"core/keeper/chunk.go", old, ""}}}
		if _, err := m.Apply("../../.."); err == nil || !strings.Contains(err.Error(), "no longer applies") {
			t.Errorf("replacing %q: %v", old, err)
		}
	}
}

func TestEachRuleChangesOnePlace(t *testing.T) {
	const source = `package p
func f() {
	if err != nil { return }
	if a<b { e.Probe("rare"); sync() }
}`
	sites, err := sitesIn("p.go", source)
	var got []string
	for _, s := range sites {
		got = append(got, strings.Split(s.Mutant().Edits[0].New, "\n")[3])
	}
	want := []string{
		`	if !(a<b) { e.Probe("rare"); sync() }`,
		`	if a<=b { e.Probe("rare"); sync() }`,
		`	if a<b { e.Probe("rare"); if false { sync() } }`,
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}
