package rpc_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/sim"
)

func TestEachCallGetsItsOwnReplyOnABadNetwork(t *testing.T) {
	answered, failed := 0, 0
	for seed := range uint64(30) {
		p := newPair(t, seed, echo)
		p.SetNetFaults(sim.NetFaults{Loss: 0.05, Repeat: 0.2, Reorder: 0.2, Reset: 0.01})
		p.run(func(env.Env) {
			calls := make([]*rpc.Call[wire.Token], 20)
			for i := range calls {
				calls[i] = p.startEcho(uint64(100 - i))
			}
			for i, call := range calls {
				switch reply, err := call.Wait(p.soon()); {
				case err == nil && reply.Token == uint64(100-i):
					answered++
				case err != nil && errs.Transient(err):
					failed++
				default:
					t.Errorf("seed %d, call %d: got %v and %v", seed, i, reply, err)
				}
			}
		})
	}
	if answered == 0 || failed == 0 {
		t.Errorf("%d calls were answered and %d failed", answered, failed)
	}
}

func TestBodiesAndErrorsCrossTheWire(t *testing.T) {
	p := newPair(t, 1, func(_ env.Env, s *rpc.Server) {
		wire.Append.HandleInOrder(s, func(_ *wire.AppendRequest, body []byte, reply func(*wire.AppendReply, []byte, error)) {
			reply(&wire.AppendReply{}, append([]byte("got "), body...), nil)
		})
		wire.Sync.Handle(s, func(*wire.Empty) (*wire.Empty, error) { return nil, errs.New(errs.Busy, "100%% of %s", "\xff") })
		wire.GetStatus.Handle(s, func(*wire.Empty) (*wire.Status, error) { return nil, io.EOF })
	})
	p.run(func(env.Env) {
		call := wire.Append.Start(p.caller, addr, &wire.AppendRequest{}, []byte("events"))
		if must(call.Wait(p.soon())); string(call.Body()) != "got events" {
			t.Errorf("got the body %q", call.Body())
		}
		if _, err := wire.Sync.Call(p.caller, addr, &wire.Empty{}); errs.CodeOf(err) != errs.Busy || err.Error() != "100% of \uFFFD" {
			t.Errorf("got %v", err)
		}
		is(t, errOf(wire.GetStatus.Call(p.caller, addr, &wire.Empty{})), errs.Unknown)
		is(t, errOf(wire.Members.Call(p.caller, addr, &wire.Empty{})), errs.ProtocolMismatch)
	})
}

func TestAServerReadsInOrderAndStopsAtItsBound(t *testing.T) {
	var taken []uint64
	var replies []func(*wire.Token, []byte, error)
	p := newPair(t, 1, func(_ env.Env, s *rpc.Server) {
		wire.Replay.HandleInOrder(s, func(request *wire.ReplayRequest, _ []byte, reply func(*wire.Token, []byte, error)) {
			taken, replies = append(taken, request.Start), append(replies, reply)
		})
	})
	p.run(func(e env.Env) {
		for n := range uint64(rpc.MaxOpenRequests + 10) {
			wire.Replay.Tell(p.caller, addr, &wire.ReplayRequest{Start: n})
		}
		for answered := range 3 {
			if e.Sleep(time.Second); len(taken) != rpc.MaxOpenRequests+answered || !slices.IsSorted(taken) {
				t.Errorf("after %d replies, %d requests are taken", answered, len(taken))
			}
			p.server.Go("answer", func() { replies[answered](&wire.Token{}, nil, nil) })
		}
	})
}

func TestACallerThatStopsReadingHoldsFewReplies(t *testing.T) {
	const pageBytes, requests = 1 << 20, 100
	answered := 0
	p := newPair(t, 1, func(_ env.Env, s *rpc.Server) {
		wire.NextPage.HandleWithBody(s, func(*wire.PageRequest) (*wire.ReplayPage, []byte, error) {
			answered++
			return &wire.ReplayPage{}, make([]byte, pageBytes), nil
		})
	})
	p.run(func(e env.Env) {
		conn := must(e.Dial(addr, rpc.CallTimeout))
		for call := range uint64(requests) {
			ok(conn.Send(env.Frame{Head: (&rpc.Envelope{Call: call, Method: wire.NextPage.Number}).Append(nil)}))
			e.Sleep(10 * time.Millisecond)
		}
		// The network holds a page too, and one request was being waited for.
		if answered > rpc.MaxUnsentBytes/pageBytes+2 {
			t.Errorf("%d pages are held for it", answered)
		}
		for range requests {
			must(conn.Recv())
		}
	})
}

func TestOneSlowCallDoesNotCostTheOthersTheirConnection(t *testing.T) {
	p := newPair(t, 1, echo)
	p.run(func(env.Env) {
		slow, slower, quick := p.startEcho(6000), p.startEcho(8000), p.startEcho(1)
		must(quick.Wait(p.soon()))
		if is(t, errOf(slow.Wait(p.soon())), errs.TimedOut); !slow.MaybeSent() {
			t.Error("a call that timed out is said to be unsent")
		}
		is(t, errOf(slower.Wait(p.soon())), nil)
	})
}

func TestACallerFindsItsWayBackToARestartedServer(t *testing.T) {
	for want, end := range map[errs.Code]func(*sim.Process){
		errs.NoConnection: (*sim.Process).Crash,
		errs.TimedOut:     func(p *sim.Process) { p.Host().PowerCut() },
	} {
		p := newPair(t, 1, echo)
		p.run(func(e env.Env) {
			first, second := p.startEcho(1000), p.startEcho(1000)
			e.Sleep(500 * time.Millisecond)
			end(p.server)
			is(t, errOf(first.Wait(p.soon())), want)
			// It has failed with the connection, and needs no time of its own.
			if is(t, errOf(second.Wait(e.Now())), errs.NoConnection); !second.MaybeSent() {
				t.Error("a call that arrived is said to be unsent")
			}
			p.serve(p.server.Host(), echo)
			e.Sleep(time.Second)
			is(t, errOf(p.startEcho(1).Wait(p.soon())), nil)
		})
	}
}

func TestACallThatIsSaidToBeUnsentNeverArrives(t *testing.T) {
	arrived := false
	p := newPair(t, 1, func(_ env.Env, s *rpc.Server) {
		wire.Sync.Handle(s, func(*wire.Empty) (*wire.Empty, error) {
			arrived = true
			return &wire.Empty{}, nil
		})
	})
	p.Clog(p.client.Host(), p.server.Host(), 2*time.Second)
	p.run(func(e env.Env) {
		for to, want := range map[env.Addr]error{addr: errs.TimedOut, "client/nobody": errs.NoConnection} {
			call := wire.Sync.Start(p.caller, to, &wire.Empty{}, nil)
			if is(t, errOf(call.Wait(e.Now().Add(time.Second))), want); call.MaybeSent() {
				t.Errorf("a call to %s may have been sent without a connection", to)
			}
		}
		if e.Sleep(time.Minute); arrived {
			t.Error("it has arrived")
		}
	})
}

func TestARefusedTokenOrVersionIsNotWorthARetry(t *testing.T) {
	for cause, want := range map[error]errs.Code{env.ErrDenied: errs.NotAuthorized, env.ErrProtocol: errs.ProtocolMismatch} {
		if err := rpc.DialError(addr, fmt.Errorf("dial: %w", cause)); errs.CodeOf(err) != want || errs.Transient(err) {
			t.Errorf("%v: got the code %d", cause, errs.CodeOf(err))
		}
	}
}

func TestMessagesOfAnySizeCrossInTurn(t *testing.T) {
	p := newPair(t, 1, func(_ env.Env, s *rpc.Server) {
		wire.Deliver.Handle(s, func(r *wire.DeliverRequest) (*wire.Receipt, error) {
			return &wire.Receipt{Number: uint64(bytes.Count(r.Region, []byte{byte(len(r.Region))}))}, nil
		})
	})
	p.run(func(env.Env) {
		sizes := []int{0, 1, 125, 126, 900, 20_000, 3}
		var calls []*rpc.Call[wire.Receipt]
		for _, size := range sizes {
			calls = append(calls, wire.Deliver.Start(p.caller, addr, &wire.DeliverRequest{Region: bytes.Repeat([]byte{byte(size)}, size)}, nil))
		}
		for i, call := range calls {
			if got := must(call.Wait(p.soon())).Number; got != uint64(sizes[i]) {
				t.Errorf("%d bytes of %d have arrived", got, sizes[i])
			}
		}
	})
}
