package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

const outsideModule = `module example.com/outside

go 1.26.0

require github.com/tidemark-log/tidemark v0.0.0

replace github.com/tidemark-log/tidemark => %q
`

const outsideProgram = `package main

import (
	"context"
	"fmt"

	"github.com/tidemark-log/tidemark/client"
)

func main() {
	ctx := context.Background()
	c, err := client.Connect(ctx, client.Options{})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	story, err := c.Acquire(ctx, "c", "s")
	if err == nil {
		err = story.Append(ctx, []byte("from the library"))
	}
	if err != nil {
		panic(err)
	}
	for e := range c.Replay(ctx, client.Query{Chronicle: "c"}).All() {
		fmt.Printf("%s\n", e.Data)
	}
}
`

// placeForClone returns a free path that is the same in every run, since Go's cache
// keeps a compiled package under the path of its source.
func placeForClone(t *testing.T) string {
	cache, err := os.UserCacheDir()
	check(t, err)
	check(t, os.MkdirAll(cache, 0o700))
	clone := filepath.Join(cache, "tidemark-test-clone")
	lock := flock.New(clone + ".lock")
	check(t, lock.Lock())
	t.Cleanup(func() { check(t, lock.Close()) })
	check(t, os.RemoveAll(clone)) // A run that failed may have left it.
	return clone
}

// TestInstallFromAClone sees only what has been committed, as a user does.
func TestInstallFromAClone(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("../../.git"); err != nil {
		t.Skip("this is not a git checkout")
	}
	build, goTool := newSandbox(t), testtools.Program(t, "go")
	inDir := func(dir string, args ...string) {
		cmd := exec.CommandContext(t.Context(), goTool, args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOBIN="+build.path("bin"), "GOWORK=off")
		launch(t, cmd).exits(0)
	}
	clone := placeForClone(t)
	testtools.Run(t, testtools.Program(t, "git"), "clone", "--quiet", "../..", clone)
	inDir(clone, "install", "./cmd/tidemark")

	sums, err := os.ReadFile(filepath.Join(clone, "go.sum"))
	check(t, err)
	check(t, os.Mkdir(build.path("outside"), 0o700))
	build.write("outside/go.mod", fmt.Sprintf(outsideModule, clone))
	build.write("outside/go.sum", string(sums))
	build.write("outside/main.go", outsideProgram)
	inDir(build.path("outside"), "install", "-mod=mod", ".")
	check(t, os.RemoveAll(clone))

	s := newSandbox(t)
	s.program = filepath.Join(build.path("bin"), "tidemark")
	s.serve()
	s.write("input", "from the command\n")
	s.run("append", "c", "s", "input")
	s.program = build.path("bin/outside")
	sameLines(t, "the program's replay", s.run(), "from the command\nfrom the library\n")
}
