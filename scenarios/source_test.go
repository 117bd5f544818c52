package scenarios

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the lists of probes and of sites of bad luck")

// inspectCore shows visit every node of the code that runs in both worlds.
func inspectCore(t *testing.T, visit func(n ast.Node, where token.Position)) {
	t.Helper()
	files := token.NewFileSet()
	err := filepath.WalkDir("../core", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "envtest") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err == nil {
			for n := range ast.Preorder(file) {
				visit(n, files.Position(n.Pos()))
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// The linter bans the packages that would take the core out of the simulator's
// hands. These are parts of the language.
func TestTheCoreHasNoGoroutinesOrChannels(t *testing.T) {
	inspectCore(t, func(n ast.Node, where token.Position) {
		switch n.(type) {
		case *ast.GoStmt, *ast.ChanType, *ast.SelectStmt, *ast.SendStmt:
			t.Errorf("%v: use env.Tasks instead", where)
		}
	})
}

func TestListsMatchTheCore(t *testing.T) {
	lists := map[string][]string{}
	inspectCore(t, func(n ast.Node, where token.Position) {
		list, name := namedIn(n)
		if name == nil || strings.HasSuffix(where.Filename, "env/luck.go") {
			return
		}
		literal, ok := name.(*ast.BasicLit)
		if !ok {
			t.Fatalf("%v: the name must be a string literal", where)
		}
		text, _ := strconv.Unquote(literal.Value)
		if slices.Contains(slices.Concat(lists["probes.txt"], lists["badluck.txt"], lists["knobs.txt"]), text) {
			t.Errorf("%v: the name is taken, so either place could hide that the other is never reached", where)
		}
		lists[list] = append(lists[list], text)
	})
	for file, have := range map[string][]string{"probes.txt": probes, "badluck.txt": badLuckSites, "knobs.txt": knobs} {
		switch want := slices.Sorted(slices.Values(lists[file])); {
		case *update:
			if err := os.WriteFile(file, []byte(strings.Join(want, "\n")+"\n"), 0o644); err != nil {
				t.Fatal(err)
			}
		case !slices.Equal(have, want):
			t.Errorf("%s is out of date; run: go generate ./scenarios", file)
		}
	}
}

// namedIn returns the name that a call gives a probe or a site, and its list.
func namedIn(n ast.Node) (list string, name ast.Expr) {
	if call, ok := n.(*ast.CallExpr); ok {
		if method, ok := call.Fun.(*ast.SelectorExpr); ok {
			switch method.Sel.Name {
			case "Probe":
				return "probes.txt", call.Args[0]
			case "Unlucky":
				return "badluck.txt", call.Args[0]
			case "Knob":
				return "knobs.txt", call.Args[0]
			case "Dawdle":
				return "badluck.txt", call.Args[1]
			}
		}
	}
	return "", nil
}
