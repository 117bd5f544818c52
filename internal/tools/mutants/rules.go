package mutants

import (
	"fmt"
	"go/ast"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Guarding are the packages that decide what is acknowledged, kept, freed, removed and called complete.
var Guarding = []string{
	"core/archive", "core/archive/manifest", "core/archive/scan", "core/archive/table", "core/event", "core/grapher", "core/grapher/curator",
	"core/keeper", "core/keeper/wal", "core/player", "core/roster", "core/session", "core/stores", "core/stores/store", "core/visor",
}

// Site is a bug that a rule makes.
type Site struct {
	Rule, File   string
	Line, Column int
	// Code is the first line of what the rule changes.
	Code string

	from, to int
	// operator is where that of a moved bound is, and order says which of two sites is around the other.
	operator, order int
	comparison      token.Token
}

// The rules.
const (
	negated = "negated"
	dropped = "dropped"
	moved   = "moved"
)

func (s Site) String() string { return fmt.Sprintf("%s:%d:%d:%s", s.File, s.Line, s.Column, s.Rule) }

// movedBounds has the function of package switched that stands in for each comparison.
var movedBounds = map[token.Token]string{token.LSS: "Below", token.LEQ: "AtMost", token.GTR: "Above", token.GEQ: "AtLeast"}

func (s Site) weave(l *loom) error {
	f, err := l.open(s.File)
	if err != nil {
		return err
	}
	variable := l.switchIn(f)
	before, after := "(", ") != "+variable+".On()"
	switch s.Rule {
	case dropped:
		before, after = "if !"+variable+".On() { ", " }"
	case moved:
		before, after = "switched."+movedBounds[s.comparison]+"("+variable+", ", ")"
		f.splices = append(f.splices, splice{from: s.operator, to: s.operator + len(s.comparison.String()), text: ","})
	}
	f.insert(s.from, s.order, before)
	f.insert(s.to, -s.order, after)
	return nil
}

// Sites returns every site in some packages under root, in the order of the source.
func Sites(root string, packages []string) (sites []Site, err error) {
	for _, dir := range packages {
		names, _ := fs.Glob(os.DirFS(root), path.Join(dir, "*.go"))
		if len(names) == 0 {
			return nil, fmt.Errorf("there is no package %s; run this in the root of the repository", dir)
		}
		for _, name := range names {
			if strings.HasSuffix(name, "_test.go") || strings.HasSuffix(name, ".pb.go") {
				continue
			}
			f, err := parse(filepath.Join(root, name))
			if err != nil {
				return nil, err
			}
			sites = append(sites, f.sites(name)...)
		}
	}
	return sites, nil
}

// noLogic matches what only talks to an operator or to the simulator.
var noLogic = regexp.MustCompile(`^[\w.]+\.(Log\(\)|Probe\(|Unlucky\(|Dawdle\()|^panic\(`)

func (f *file) sites(name string) (sites []Site) {
	add := func(n ast.Node, s Site) {
		// Any run at all would catch a mutant that takes each success for a failure.
		if code := f.text(n); !noLogic.MatchString(code) && code != "err != nil" && code != "err == nil" {
			s.File, s.from, s.to, s.order = name, f.offset(n.Pos()), f.offset(n.End()), len(sites)+1
			s.Line, s.Column = 1+strings.Count(f.source[:s.from], "\n"), s.from-strings.LastIndexByte(f.source[:s.from], '\n')
			s.Code, _, _ = strings.Cut(code, "\n")
			sites = append(sites, s)
		}
	}
	hasLogic := func(s ast.Stmt) bool { return !noLogic.MatchString(f.text(s)) }
	ast.PreorderStack(f.tree, nil, func(n ast.Node, around []ast.Node) bool {
		switch n := n.(type) {
		case *ast.IfStmt:
			if n.Else == nil && len(n.Body.List) > 0 && !slices.ContainsFunc(n.Body.List, hasLogic) {
				return false
			}
			add(n.Cond, Site{Rule: negated})
		case *ast.ExprStmt:
			switch around[len(around)-1].(type) {
			case *ast.BlockStmt, *ast.CaseClause: // Elsewhere it is in the head of a statement.
				add(n, Site{Rule: dropped})
			}
		case *ast.BinaryExpr:
			if movedBounds[n.Op] != "" {
				add(n, Site{Rule: moved, operator: f.offset(n.OpPos), comparison: n.Op})
			}
		}
		return true
	})
	return sites
}
