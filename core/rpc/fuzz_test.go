package rpc_test

import (
	"testing"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
)

// FuzzRequest wants a server to answer any frame or hang up, and to go on serving others.
func FuzzRequest(f *testing.F) {
	for number := range uint32(200) {
		f.Add((&rpc.Envelope{Call: 1, Method: number, Message: wire.Marshal(&wire.Token{Token: 5})}).Append(nil))
	}
	f.Add((&rpc.Envelope{Method: wire.Renew.Number, Message: []byte{0xff}}).Append(nil))
	f.Add([]byte("\x1a\xff\xff\xff\xff\x0f"))
	f.Fuzz(func(t *testing.T, head []byte) {
		_ = wire.Describe(env.Frame{Head: head}) // which decodes the messages of every method
		request, malformed := open(head)
		p := newPair(t, 1, func(_ env.Env, s *rpc.Server) { wire.HandleLeases(s) })
		p.run(func(e env.Env) {
			conn := must(e.Dial(addr, rpc.CallTimeout))
			ok(conn.Send(env.Frame{Head: head}))
			frame, err := conn.Recv()
			if (err == nil) != (malformed == nil) {
				t.Errorf("got %v for a head with the error %v", err, malformed)
			} else if err == nil {
				if reply := must(open(frame.Head)); reply.Call != request.Call || reply.Method != request.Method|rpc.ReplyBit {
					t.Errorf("got %v for %v", reply, request)
				}
			}
			must(wire.Forget.Call(p.caller, addr, &wire.Token{}))
		})
	})
}

// FuzzReply wants a call to end, with a result or an error of some kind, whatever comes back.
func FuzzReply(f *testing.F) {
	lookup := wire.Marshal(&wire.LookupReply{Entries: []*wire.LookupReply_Entry{{Story: &wire.Story{Name: "s"}}, {}}})
	f.Add((&rpc.Envelope{Call: 1, Message: lookup}).Append(nil))
	f.Add((&rpc.Envelope{Call: 1, Message: lookup[:5]}).Append(nil))
	f.Add((&rpc.Envelope{Call: 1, ErrorCode: -999, Error: "%s"}).Append(nil))
	f.Add((&rpc.Envelope{Call: 2}).Append(nil))
	f.Add([]byte{0xff})
	f.Fuzz(func(t *testing.T, head []byte) {
		p := newPair(t, 1, func(e env.Env, _ *rpc.Server) {
			ok(must(e.Listen("raw")).Accept().Send(env.Frame{Head: head}))
		})
		sent, malformed := open(head)
		p.run(func(env.Env) {
			reply, err := wire.Lookup.Call(p.caller, "server/raw", &wire.LookupRequest{})
			switch {
			case malformed != nil:
				is(t, err, errs.NoConnection)
			case sent.Call != 1:
				is(t, err, errs.TimedOut)
			case sent.ErrorCode != 0:
				is(t, err, errs.Code(sent.ErrorCode))
			case err != nil:
				is(t, err, errs.ProtocolMismatch)
			default:
				is(t, reply.Expect(reply.Incarnations()), nil)
			}
		})
	})
}

func open(head []byte) (*rpc.Envelope, error) {
	e := &rpc.Envelope{}
	return e, e.Open(head)
}
