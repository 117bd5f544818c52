// Package testtools finds the outside programs and data that tests use, and
// reads archive files with libhdf5, as a judge of our own codec.
//
// A test whose program is missing is skipped with a message that starts
// "missing tool:". When CI is set it fails instead, so that a broken
// installation cannot pass for a green run.
//
// This package is implementation and may change.
package testtools

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Program returns the path of a program in $TIDEMARK_TOOLS/bin, which defaults
// to .tools/bin in the repository, or else on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	found := findAll(name)
	if len(found) == 0 {
		missing(t, "%s is neither in %s nor on PATH", name, toolsDir())
	}
	return found[0]
}

// H5Dumps returns each build of h5dump in the tools directory and on PATH.
// Releases of libhdf5 refuse different things, so CI must have two.
func H5Dumps(t testing.TB) []string {
	t.Helper()
	found := findAll("h5dump")
	if len(found) == 0 || len(found) == 1 && inCI() {
		missing(t, "want one h5dump in %s and another on PATH, found %q", toolsDir(), found)
	}
	return found
}

// Python returns a python3 that can import h5py and any other modules, which the
// first on PATH often cannot.
func Python(t testing.TB, others ...string) string {
	t.Helper()
	return PythonWith(t, append([]string{"h5py"}, others...)...)
}

// PluginPython returns a python3 that can import h5py and hdf5plugin.
func PluginPython(t testing.TB) string {
	t.Helper()
	if python, err := exec.LookPath(filepath.Join(toolsDir(), "..", "plugin", "bin", "python3")); err == nil {
		return python
	}
	return Python(t, "hdf5plugin")
}

// PythonWith returns a python3 that can import the modules.
func PythonWith(t testing.TB, names ...string) string {
	t.Helper()
	modules := strings.Join(names, ", ")
	for _, python := range findAll("python3") {
		works, known := canImport.Load([2]string{python, modules})
		if !known {
			works = exec.Command(python, "-c", "import "+modules).Run() == nil
			canImport.Store([2]string{python, modules}, works)
		}
		if works.(bool) {
			return python
		}
	}
	missing(t, "no python3 in %s or on PATH has %s", toolsDir(), modules)
	return ""
}

var canImport sync.Map // from an interpreter's path and a list of modules to a bool

// Data returns $TIDEMARK_TEST_DATA/subdir. That data is not ours to distribute,
// so without it the test is skipped, in CI too.
func Data(t testing.TB, subdir string) string {
	t.Helper()
	root := os.Getenv("TIDEMARK_TEST_DATA")
	if root == "" {
		t.Skip("no test data: TIDEMARK_TEST_DATA is not set")
	}
	dir := filepath.Join(root, subdir)
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("no test data: %v", err)
	}
	return dir
}

// Run runs a program and returns its standard output. The test fails if the
// program does, or if it hangs, as libhdf5 does on some malformed files.
func Run(t testing.TB, program string, args ...string) []byte {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %.200q: %v\n%s", program, args, err, &stderr)
	}
	return out
}

func inCI() bool { return os.Getenv("CI") != "" }

func missing(t testing.TB, format string, args ...any) {
	t.Helper()
	message := "missing tool: " + fmt.Sprintf(format, args...)
	if inCI() {
		t.Fatal(message)
	}
	t.Skip(message)
}

// findAll returns the distinct programs of a name, in order of preference.
func findAll(name string) []string {
	var paths, targets []string
	for _, dir := range append([]string{toolsDir()}, filepath.SplitList(os.Getenv("PATH"))...) {
		path, err := filepath.Abs(filepath.Join(dir, name))
		if err == nil {
			path, err = exec.LookPath(path)
		}
		if err != nil {
			continue
		}
		if target, err := filepath.EvalSymlinks(path); err == nil && !slices.Contains(targets, target) {
			paths, targets = append(paths, path), append(targets, target)
		}
	}
	return paths
}

func toolsDir() string {
	if dir := os.Getenv("TIDEMARK_TOOLS"); dir != "" {
		return filepath.Join(dir, "bin")
	}
	return filepath.Join(repository, ".tools", "bin")
}

// repository is found at start-up, before a test can change directory. The
// landmark is this package and not go.mod, as the repository has several modules.
var repository = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "internal", "testing", "testtools")); err == nil {
			return dir
		}
	}
	return "."
}()
