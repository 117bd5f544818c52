package main

import (
	"context"
	"errors"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tidemark-log/tidemark/internal/testing/testtools"
)

// TestScripts runs testdata/script/*.txtar, with these commands beyond testscript's own:
//
//	exits STATUS ARG...  run tidemark, which must end with that status
//	serve ARG...         start a server on a free port, and point clients at it
//	stop-server          stop it, and give its output to stdout and stderr
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(e *testscript.Env) error {
			e.Vars = append(e.Vars, userVariables(e.WorkDir, noServer)...)
			e.Values[scriptKey{}] = &script{t: e.T().(testing.TB), vars: e.Vars}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": scriptExits, "serve": scriptServe, "stop-server": scriptStop,
		},
	})
}

type scriptKey struct{}

type script struct {
	t      testing.TB
	vars   []string
	server *child
}

func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec("tidemark", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("the exit status is %d", status)
	}
}

func scriptServe(ts *testscript.TestScript, _ bool, args []string) {
	s := ts.Value(scriptKey{}).(*script)
	ctx, cancel := context.WithTimeout(s.t.Context(), hangLimit)
	ts.Defer(cancel)
	cmd := exec.CommandContext(ctx, "tidemark", append([]string{"serve", "--listen", testtools.LastingAddr(s.t), "--http", anyPort}, args...)...)
	cmd.Dir, cmd.Env = ts.MkAbs("."), append(s.vars, "TIDEMARK_TOKEN="+ts.Getenv("TIDEMARK_TOKEN"))
	s.server = launch(s.t, cmd)
	ts.Defer(s.server.kill) // before the script's directory goes
	ts.Setenv("TIDEMARK_SERVER", s.server.address())
}

func scriptStop(ts *testscript.TestScript, _ bool, _ []string) {
	server := ts.Value(scriptKey{}).(*script).server.signal(syscall.SIGTERM).exits(exitDone)
	_, outErr := strings.NewReader(server.stdout.String()).WriteTo(ts.Stdout())
	_, errErr := strings.NewReader(server.stderr.String()).WriteTo(ts.Stderr())
	ts.Check(errors.Join(outErr, errErr))
}
