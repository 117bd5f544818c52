package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

const outsideModule = `module example.com/outside

go 1.26.0

require github.com/tidemark-log/tidemark v0.0.0

replace github.com/tidemark-log/tidemark => ../clone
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

// TestInstallFromAClone sees only what has been committed, as a user does.
func TestInstallFromAClone(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("../../.git"); err != nil {
		t.Skip("this is not a git checkout")
	}
	build, goTool := newSandbox(t), testtools.Program(t, "go")
	inDir := func(dir string, args ...string) {
		cmd := exec.CommandContext(t.Context(), goTool, args...)
		cmd.Dir, cmd.Env = build.path(dir), append(os.Environ(), "GOBIN="+build.path("bin"), "GOWORK=off")
		launch(t, cmd).exits(0)
	}
	testtools.Run(t, testtools.Program(t, "git"), "clone", "--quiet", "../..", build.path("clone"))
	inDir("clone", "install", "./cmd/tidemark")

	sums, err := os.ReadFile(build.path("clone/go.sum"))
	check(t, err)
	check(t, os.Mkdir(build.path("outside"), 0o700))
	build.write("outside/go.mod", outsideModule)
	build.write("outside/go.sum", string(sums))
	build.write("outside/main.go", outsideProgram)
	inDir("outside", "install", "-mod=mod", ".")
	check(t, os.RemoveAll(build.path("clone")))

	s := newSandbox(t)
	s.program = filepath.Join(build.path("bin"), "tidemark")
	s.serve()
	s.write("input", "from the command\n")
	s.run("append", "c", "s", "input")
	s.program = build.path("bin/outside")
	sameLines(t, "the program's replay", s.run(), "from the command\nfrom the library\n")
}
