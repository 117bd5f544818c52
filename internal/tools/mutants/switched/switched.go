// Package switched has the switches behind which a build keeps its mutants. Only woven code makes any.
//
// This package is implementation and may change.
package switched

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

// Variable is the environment variable that names the mutants to switch on, with commas between them.
const Variable = "TIDEMARK_MUTANT"

// byDefault stands in for the variable. The linker may set it.
var byDefault string

// A Switch is one mutant's.
type Switch struct {
	name        string
	on, reached bool
}

var all []*Switch

// New is for a package's initialization.
func New(name string) *Switch {
	chosen := strings.Split(cmp.Or(os.Getenv(Variable), byDefault), ",")
	all = append(all, &Switch{name: name, on: slices.Contains(chosen, name)})
	return all[len(all)-1]
}

// On is asked wherever the mutant would act otherwise than the sound code.
func (s *Switch) On() bool {
	s.reached = true
	return s.on
}

// TakeReached returns the mutants that have been asked about since it was last called.
func TakeReached() (names []string) {
	for _, s := range all {
		if s.reached {
			names, s.reached = append(names, s.name), false
		}
	}
	return names
}

// Below is a < b, and for the mutant a <= b.
func Below[T cmp.Ordered](s *Switch, a, b T) bool { return a < b || a == b && s.On() }

// AtMost is a <= b, and for the mutant a < b.
func AtMost[T cmp.Ordered](s *Switch, a, b T) bool { return a < b || a == b && !s.On() }

// Above is a > b, and for the mutant a >= b.
func Above[T cmp.Ordered](s *Switch, a, b T) bool { return Below(s, b, a) }

// AtLeast is a >= b, and for the mutant a > b.
func AtLeast[T cmp.Ordered](s *Switch, a, b T) bool { return AtMost(s, b, a) }
