// Package mutants has the bugs that the simulator must be able to find. Each is a small change
// to the core. A build weaves any number of them into a copy of the source, each behind a switch,
// so the core itself has no trace of them and one build serves for all.
//
// This package is implementation and may change.
package mutants

import (
	"fmt"
	"go/ast"
	"slices"
	"strings"
)

// A Bug is a Mutant or a Site.
type Bug interface {
	// String returns the name by which it is switched on.
	String() string
	// weave puts the bug into the source, behind the switch that the loom has at hand.
	weave(*loom) error
}

// Mutant is a bug that somebody has thought up.
type Mutant struct {
	Name  string
	Edits []Edit
}

func (m Mutant) String() string { return m.Name }

// Edit replaces text that occurs once in a file of the repository. Outside the body of a function
// there is no switch, so there it may only add something that does nothing, such as an import.
type Edit struct{ File, Old, New string }

// Named returns the mutant of the cluster that has a name.
func Named(name string) (Mutant, error) {
	i := slices.IndexFunc(All, func(m Mutant) bool { return m.Name == name })
	if i < 0 {
		return Mutant{}, fmt.Errorf("there is no mutant %q; choose from %v", name, All)
	}
	return All[i], nil
}

// weave has each function that the mutant changes begin with a changed copy of its body.
func (m Mutant) weave(l *loom) error {
	type body struct {
		file     *file
		function *ast.FuncDecl
		text     string
	}
	var bodies []*body
	for _, e := range m.Edits {
		f, err := l.open(e.File)
		if err != nil {
			return err
		}
		if n := strings.Count(f.source, e.Old); n != 1 {
			return fmt.Errorf("%s has %q %d times", e.File, e.Old, n)
		}
		at := strings.Index(f.source, e.Old)
		function := f.functionAround(at, at+len(e.Old))
		if added, adds := strings.CutPrefix(e.New, e.Old); function == nil && adds {
			f.insert(at+len(e.Old), 0, added)
			continue
		} else if function == nil {
			return fmt.Errorf("in %s, %q is not within the body of one function", e.File, e.Old)
		}
		i := slices.IndexFunc(bodies, func(b *body) bool { return b.function == function })
		if i < 0 {
			i, bodies = len(bodies), append(bodies, &body{f, function, f.text(function.Body)})
		}
		bodies[i].text = strings.Replace(bodies[i].text, e.Old, e.New, 1)
	}
	for _, b := range bodies {
		call := "func() " + b.text + "(); return"
		if results := b.function.Type.Results; results != nil {
			call = "return func() " + b.file.text(results) + " " + b.text + "()"
		}
		b.file.insert(b.file.offset(b.function.Body.Lbrace)+1, 0, " if "+l.switchIn(b.file)+".On() { "+call+" };")
	}
	return nil
}
