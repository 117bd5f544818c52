package envtest

import (
	"testing"

	"github.com/tidemark-log/tidemark/core/env"
)

// EnvHarness runs a case in two new processes. First it runs server as a task
// of one; server does not block, and returns the address of a listener. Then it
// runs client as a task of the other, with that address as it must be dialled
// from there. When client has returned, it ends both processes, which unwinds
// the tasks that are left, and returns.
type EnvHarness func(t *testing.T, server func(env.Env) env.Addr, client func(env.Env, env.Addr))

// TestEnv checks an implementation of env.Env: its tasks, clock and connections.
func TestEnv(t *testing.T, run EnvHarness) {
	runCases(t, run, taskCases)
	runCases(t, run, networkCases)
	t.Run("EndUnwindsEveryBlockingCall", func(t *testing.T) { endUnwinds(t, run) })
}

// TestRegions checks Expose, Pull and Revoke between the harness's processes.
func TestRegions(t *testing.T, run EnvHarness) { runCases(t, run, regionCases) }

// envCase is one task's part in a case.
type envCase struct {
	*checker
	env.Env
	server env.Addr
}

// script is a case: what the client does, and what the server does with each connection.
type script struct {
	name   string
	client func(envCase)
	serve  func(env.Env, env.Conn)
}

func runCases(t *testing.T, run EnvHarness, scripts []script) {
	for _, s := range scripts {
		t.Run(s.name, func(t *testing.T) { s.play(t, run) })
	}
}

func (s script) play(t *testing.T, run EnvHarness) {
	ended := expectEnd(t)
	run(t, func(e env.Env) env.Addr { return s.listen(t, e) }, func(e env.Env, server env.Addr) {
		check(t, func(c *checker) { s.client(envCase{c, e, server}) })
		ended()
	})
}

func (s script) listen(t *testing.T, e env.Env) env.Addr {
	listener, err := e.Listen("server")
	if err != nil {
		t.Errorf("cannot listen: %v", err)
		return ""
	}
	e.Go("accept", func() {
		for {
			conn := listener.Accept()
			e.Go("serve", func() { s.serve(e, conn) })
		}
	})
	return listener.Addr()
}

// start runs a task, and returns a function that waits for it to return.
func (c envCase) start(task func()) (join func()) {
	done, changed := false, c.NewCond()
	c.Go("helper", func() {
		task()
		done = true
		changed.Broadcast()
	})
	return func() {
		c.t.Helper()
		c.that(env.Await(changed, c.Now().Add(patience), func() bool { return done }), "a task is stuck")
	}
}

// startBlocked is start, but returns only once the task has first given way.
func (c envCase) startBlocked(task func()) (join func()) {
	begun, changed := false, c.NewCond()
	join = c.start(func() {
		begun = true
		changed.Broadcast()
		task()
	})
	for !begun {
		changed.Wait()
	}
	return join
}
