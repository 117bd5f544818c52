package mutants

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEveryMutantStillApplies(t *testing.T) {
	if _, err := Weave("../../..", slices.Concat(All, OfTheShipper)); err != nil {
		t.Error(err)
	}
}

func TestAnEditMustMatchOnceWithinAFunction(t *testing.T) {
	for old, want := range map[string]string{"no such text": "0 times", "func ": " times", "package keeper": "not within"} {
		_, err := Weave("../../..", []Mutant{{"stale", []Edit{{"core/keeper/chunk.go", old, ""}}}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("replacing %q: %v", old, err)
		}
	}
}

func TestBugsAreWovenIntoOneAnother(t *testing.T) {
	root := t.TempDir()
	const source = `package p
func f() (n int) {
	if err != nil { return }
	if a<b { e.Probe("rare"); sync() }
}
`
	if err := os.WriteFile(filepath.Join(root, "p.go"), []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	sites, _ := Sites(root, []string{"."})
	bugs := []Bug{Mutant{"mine", []Edit{{"p.go", "sync()", ""}}}}
	for _, s := range slices.Backward(sites) {
		bugs = append(bugs, s)
	}
	woven, err := Weave(root, bugs)
	want := `package p; import "` + switchedPath + `"
func f() (n int) { if mutant1.On() { return func() (n int) {
	if err != nil { return }
	if a<b { e.Probe("rare");  }
}() };
	if err != nil { return }
	if (switched.Below(mutant3, a,b)) != mutant4.On() { e.Probe("rare"); if !mutant2.On() { sync() } }
}
var mutant1 = switched.New("mine")
var mutant2 = switched.New("p.go:4:28:dropped")
var mutant3 = switched.New("p.go:4:5:moved")
var mutant4 = switched.New("p.go:4:5:negated")
`
	if got := woven["p.go"]; err != nil || got != want {
		t.Errorf("%v\n%s", err, got)
	}
}
