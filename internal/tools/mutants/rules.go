package mutants

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Guarding are the packages that decide what is acknowledged, kept, freed, removed and called complete.
var Guarding = []string{
	"core/archive", "core/archive/manifest", "core/archive/scan", "core/archive/table", "core/event", "core/grapher", "core/grapher/curator",
	"core/keeper", "core/keeper/wal", "core/player", "core/roster", "core/session", "core/stores", "core/stores/store", "core/visor",
}

// Site is a place at which a rule makes a mutant.
type Site struct {
	Rule, File string
	Line       int
	// Old is replaced with New.
	Old, New string

	source string
	offset int
}

func (s Site) String() string {
	old, _, _ := strings.Cut(s.Old, "\n")
	return fmt.Sprintf("%s:%d: %s: %s", s.File, s.Line, s.Rule, old)
}

// Mutant returns the site's.
func (s Site) Mutant() Mutant {
	return Mutant{s.String(), []Edit{{s.File, s.source, s.source[:s.offset] + s.New + s.source[s.offset+len(s.Old):]}}}
}

// Sites returns every site in some packages under root, in the order of the source.
func Sites(root string, packages []string) (sites []Site, err error) {
	for _, dir := range packages {
		files, _ := fs.Glob(os.DirFS(root), dir+"/*.go")
		if len(files) == 0 {
			return nil, fmt.Errorf("there is no package %s; run this in the root of the repository", dir)
		}
		for _, file := range files {
			if strings.HasSuffix(file, "_test.go") || strings.HasSuffix(file, ".pb.go") {
				continue
			}
			source, err := os.ReadFile(filepath.Join(root, file))
			if err != nil {
				return nil, err
			}
			found, err := sitesIn(file, string(source))
			if err != nil {
				return nil, err
			}
			sites = append(sites, found...)
		}
	}
	return sites, nil
}

// movedBounds has what each comparison becomes.
var movedBounds = map[token.Token]token.Token{token.LSS: token.LEQ, token.LEQ: token.LSS, token.GTR: token.GEQ, token.GEQ: token.GTR}

// noLogic matches what only talks to an operator or to the simulator.
var noLogic = regexp.MustCompile(`\.(Log\(\)|Probe\(|Unlucky\(|Dawdle\()|^panic\(`)

func sitesIn(file, source string) (sites []Site, err error) {
	positions := token.NewFileSet()
	tree, err := parser.ParseFile(positions, file, source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	add := func(rule string, from, to token.Pos, change func(old string) string) {
		at := positions.Position(from)
		// Any run at all would catch a mutant that takes each success for a failure.
		if old := source[at.Offset:positions.Position(to).Offset]; !noLogic.MatchString(old) && old != "err != nil" && old != "err == nil" {
			sites = append(sites, Site{rule, file, at.Line, old, change(old), source, at.Offset})
		}
	}
	for n := range ast.Preorder(tree) {
		switch n := n.(type) {
		case *ast.IfStmt:
			add("negated", n.Cond.Pos(), n.Cond.End(), func(old string) string { return "!(" + old + ")" })
		case *ast.ExprStmt:
			add("dropped", n.Pos(), n.End(), func(old string) string { return "if false { " + old + " }" })
		case *ast.BinaryExpr:
			if moved, ok := movedBounds[n.Op]; ok {
				split := int(n.OpPos - n.Pos())
				add("moved", n.Pos(), n.End(), func(old string) string { return old[:split] + moved.String() + old[split+len(n.Op.String()):] })
			}
		}
	}
	return sites, nil
}
