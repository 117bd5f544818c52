package mutants

import (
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
