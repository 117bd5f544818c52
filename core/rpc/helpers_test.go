package rpc_test

import (
	"errors"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

// ok and must panic, which Run reports, since t.Fatal has no place in a task.
func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	ok(err)
	return value
}

func errOf[T any](_ T, err error) error { return err }

func is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

const addr env.Addr = "server/role"

// pair is a world with a server at addr and a client.
type pair struct {
	*sim.World
	t              testing.TB
	server, client *sim.Process
	caller         *rpc.Caller
}

func newPair(t testing.TB, seed uint64, handle func(env.Env, *rpc.Server)) *pair {
	p := &pair{World: sim.New(seed, nil), t: t}
	t.Cleanup(p.Close)
	p.serve(p.NewHost("server"), handle)
	p.client = p.NewHost("client").Start("client", func(e *sim.Process) { p.caller = rpc.NewCaller(e) })
	ok(p.RunFor(time.Millisecond))
	return p
}

func (p *pair) serve(host *sim.Host, handle func(env.Env, *rpc.Server)) {
	p.server = host.Start("server", func(e *sim.Process) { handle(e, must(rpc.Listen(e, "role"))) })
}

// run runs the world until a new task of the client has returned.
func (p *pair) run(task func(e env.Env)) {
	p.t.Helper()
	done := false
	p.client.Go("test", func() {
		task(p.client)
		done = true
	})
	if err := p.Run(p.Now()+time.Hour, func() bool { return done }); err != nil {
		p.t.Fatal(err)
	}
}

// echo answers wire.Replay with its request's start, after that many milliseconds.
func echo(e env.Env, s *rpc.Server) {
	wire.Replay.Handle(s, func(request *wire.ReplayRequest) (*wire.Token, error) {
		e.Sleep(time.Duration(request.Start) * time.Millisecond)
		return &wire.Token{Token: request.Start}, nil
	})
}

func (p *pair) startEcho(millis uint64) *rpc.Call[wire.Token] {
	return wire.Replay.Start(p.caller, addr, &wire.ReplayRequest{Start: millis}, nil)
}

func (p *pair) soon() env.Instant { return p.client.Now().Add(rpc.CallTimeout) }
