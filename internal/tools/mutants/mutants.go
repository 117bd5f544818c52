// Package mutants has the bugs that the simulator must be able to find. Each is
// a small edit to the core, which is made at build time only, so that the core
// has no switches for them.
//
// This package is implementation and may change.
package mutants

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Mutant is one bug.
type Mutant struct {
	Name  string
	Edits []Edit
}

func (m Mutant) String() string { return m.Name }

// Edit replaces text that occurs once in a file of the repository.
type Edit struct{ File, Old, New string }

// Apply returns the files that the mutant changes, by their paths under root.
func (m Mutant) Apply(root string) (map[string]string, error) {
	changed := map[string]string{}
	for _, e := range m.Edits {
		path := filepath.Join(root, e.File)
		if _, read := changed[path]; !read {
			source, err := os.ReadFile(path)
			if err != nil {
				return nil, fmt.Errorf("mutant %s no longer applies: %w", m.Name, err)
			}
			changed[path] = string(source)
		}
		if n := strings.Count(changed[path], e.Old); n != 1 {
			return nil, fmt.Errorf("mutant %s no longer applies: %s has %q %d times", m.Name, e.File, e.Old, n)
		}
		changed[path] = strings.Replace(changed[path], e.Old, e.New, 1)
	}
	return changed, nil
}

// Overlay writes the mutant's files into dir, and returns a file for the go
// command's -overlay flag. The root must be absolute.
func (m Mutant) Overlay(root, dir string) (string, error) {
	changed, err := m.Apply(root)
	if err != nil {
		return "", err
	}
	replace := map[string]string{}
	for path, source := range changed {
		replace[path] = filepath.Join(dir, fmt.Sprintf("%d.go.txt", len(replace)))
		if err := os.WriteFile(replace[path], []byte(source), 0o644); err != nil {
			return "", err
		}
	}
	overlay := filepath.Join(dir, "overlay.json")
	data, _ := json.Marshal(map[string]any{"Replace": replace})
	return overlay, os.WriteFile(overlay, data, 0o644)
}

// Build builds tidemark-sim with the bug in it, into dir, and returns its path.
func (m Mutant) Build(ctx context.Context, root, dir string) (string, error) {
	overlay, err := m.Overlay(root, dir)
	if err != nil {
		return "", err
	}
	program := filepath.Join(dir, "tidemark-sim")
	build := exec.CommandContext(ctx, "go", "build", "-C", root, "-overlay", overlay, "-ldflags", "-w", "-o", program, "./cmd/tidemark-sim")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("mutant %s no longer builds: %w\n%s", m.Name, err, out)
	}
	return program, nil
}
