package mutants

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const switchedPath = "github.com/tidemark-log/tidemark/internal/tools/mutants/switched"

// A loom weaves bugs into the files under a root.
type loom struct {
	root  string
	files map[string]*file
	// name is that of the bug in hand, and switches counts the variables that all bugs have so far.
	name     string
	switches int
}

// A file is a source with the changes that are to be made to it.
type file struct {
	source  string
	tree    *ast.File
	splices []splice
	// switches has the declarations that go at its end.
	switches string
}

// A splice replaces a stretch of the source. Of those at one offset, the lowest rank comes first.
type splice struct {
	from, to, rank int
	text           string
}

func (l *loom) open(name string) (*file, error) {
	if l.files[name] == nil {
		f, err := parse(filepath.Join(l.root, name))
		if err != nil {
			return nil, err
		}
		l.files[name] = f
	}
	return l.files[name], nil
}

func parse(path string) (*file, error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	tree, err := parser.ParseFile(token.NewFileSet(), path, source, parser.SkipObjectResolution)
	return &file{source: string(source), tree: tree}, err
}

// switchIn gives a file a variable with a switch for the bug in hand, and returns its name.
func (l *loom) switchIn(f *file) string {
	l.switches++
	variable := fmt.Sprint("mutant", l.switches)
	f.switches += fmt.Sprintf("var %s = switched.New(%q)\n", variable, l.name)
	return variable
}

func (f *file) offset(p token.Pos) int { return int(p - f.tree.FileStart) }

func (f *file) text(n ast.Node) string { return f.source[f.offset(n.Pos()):f.offset(n.End())] }

func (f *file) insert(at, rank int, text string) {
	f.splices = append(f.splices, splice{at, at, rank, text})
}

// functionAround returns the function whose body has a stretch of the source, or nil.
func (f *file) functionAround(from, to int) *ast.FuncDecl {
	for _, d := range f.tree.Decls {
		if d, ok := d.(*ast.FuncDecl); ok && d.Body != nil && f.offset(d.Body.Pos()) <= from && to <= f.offset(d.Body.End()) {
			return d
		}
	}
	return nil
}

func (f *file) woven() string {
	if f.switches != "" {
		f.insert(f.offset(f.tree.Name.End()), 0, fmt.Sprintf("; import %q", switchedPath))
	}
	slices.SortStableFunc(f.splices, func(a, b splice) int { return cmp.Or(a.from-b.from, a.to-b.to, a.rank-b.rank) })
	var text strings.Builder
	done := 0
	for _, s := range f.splices {
		text.WriteString(f.source[done:s.from] + s.text)
		done = s.to
	}
	return text.String() + f.source[done:] + f.switches
}

// Weave returns the files under root that some bugs change, by their names.
func Weave[B Bug](root string, bugs []B) (map[string]string, error) {
	l := &loom{root: root, files: map[string]*file{}}
	for _, bug := range bugs {
		l.name = bug.String()
		if err := bug.weave(l); err != nil {
			return nil, fmt.Errorf("mutant %s does not apply: %w", bug, err)
		}
	}
	woven := map[string]string{}
	for name, f := range l.files {
		woven[name] = f.woven()
	}
	return woven, nil
}

// Overlay writes the woven files into dir, and returns a file for the go command's -overlay flag. Both paths must be absolute.
func Overlay[B Bug](root, dir string, bugs []B) (string, error) {
	woven, err := Weave(root, bugs)
	if err != nil {
		return "", err
	}
	replace := map[string]string{}
	for name, source := range woven {
		path := filepath.Join(dir, strings.ReplaceAll(name, "/", "-")+".txt")
		if err := os.WriteFile(path, []byte(source), 0o644); err != nil {
			return "", err
		}
		replace[filepath.Join(root, name)] = path
	}
	overlay := filepath.Join(dir, "overlay.json")
	data, _ := json.Marshal(map[string]any{"Replace": replace})
	return overlay, os.WriteFile(overlay, data, 0o644)
}

// LinkerFlag returns the flag with which a program has the mutant switched on, whatever its environment.
func (m Mutant) LinkerFlag() string { return "-X " + switchedPath + ".byDefault=" + m.Name }

// Build builds a program that has the bugs, into dir, and returns its path. Command is that of the go tool, without a package.
func Build[B Bug](ctx context.Context, root, dir string, bugs []B, pkg string, command ...string) (string, error) {
	overlay, err := Overlay(root, dir, bugs)
	if err != nil {
		return "", err
	}
	program := filepath.Join(dir, filepath.Base(pkg))
	build := exec.CommandContext(ctx, "go", append(command, "-overlay", overlay, "-ldflags", "-w", "-o", program, pkg)...)
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("the mutants do not build: %w\n%s", err, out)
	}
	return program, nil
}
