// Package released builds the simulator of the last release, so that a run can begin under that and end under the present code.
//
// This package is implementation and may change.
package released

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/tidemark-log/tidemark/scenarios"
)

// Commit is the last release.
const Commit = "08fffac"

var (
	//go:embed testdata/save.go
	saver []byte
	//go:embed testdata/main.go
	program []byte
)

// Simulator is the path of a built one.
type Simulator string

// Build unpacks the release from the git repository at root, into an empty directory.
func Build(ctx context.Context, root, dir string) (Simulator, error) {
	unpacked, built := filepath.Join(dir, "source.tar"), filepath.Join(dir, "halfway")
	run := func(name string, args ...string) error {
		if out, err := exec.CommandContext(ctx, name, args...).CombinedOutput(); err != nil {
			return fmt.Errorf("cannot build the simulator of commit %s: %s: %w\n%s", Commit, name, err, out)
		}
		return nil
	}
	if err := run("git", "-C", root, "archive", "--output", unpacked, Commit); err != nil {
		return "", err
	}
	if err := run("tar", "-xf", unpacked, "-C", dir); err != nil {
		return "", err
	}
	err := errors.Join(os.WriteFile(filepath.Join(dir, "scenarios", "save.go"), saver, 0o644), os.WriteFile(filepath.Join(dir, "main.go"), program, 0o644))
	if err != nil {
		return "", err
	}
	return Simulator(built), run("go", "build", "-C", dir, "-o", built, "main.go")
}

// Halfway runs the first part of a seed's case, and returns the case that goes on from there.
func (s Simulator) Halfway(ctx context.Context, seed uint64) (scenarios.Case, error) {
	out, err := exec.CommandContext(ctx, string(s), strconv.FormatUint(seed, 10)).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return scenarios.Case{}, fmt.Errorf("under commit %s: %w: %s", Commit, err, exit.Stderr)
	} else if err != nil {
		return scenarios.Case{}, err
	}
	return scenarios.ParseCase(out)
}
