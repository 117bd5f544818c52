package wire

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/ordered"
)

func TestMethodsKeepTheirNumbers(t *testing.T) {
	var all strings.Builder
	for _, number := range ordered.Keys(methods) {
		fmt.Fprintf(&all, "%d %s ", number, methods[number].name)
	}
	// A later method may come between these lines.
	for _, want := range []string{
		"1 GetStatus 2 Sync 3 Renew 4 Forget",
		"10 Members 11 Heartbeat 12 Create 13 Destroy 14 List 15 Lease 16 Acquire 17 Release 18 NewClient 19 BeginLoad 20 Lookup 21 OpenLog 22 CloseLog",
		"30 Append 31 Cut 32 Unhold 33 Page 34 Subscribe 35 Poll 36 Flush 37 Report",
		"50 Deliver 51 Hasten 52 CheckDestroy",
		"60 Replay 61 NextPage 62 Files",
	} {
		if !strings.Contains(all.String(), want) {
			t.Errorf("%s lacks %s", &all, want)
		}
	}
}

func TestAnEnvelopeKeepsItsLayout(t *testing.T) {
	envelope := &Envelope{Call: 7, Method: Renew.number | replyBit, Message: []byte("m")}
	envelope.SetErr(errs.New(errs.NotExist, "no"))
	if got, want := Marshal(envelope), "\x08\x07\x10\x83\x40\x1a\x01m\x20\x05\x2a\x02no"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAMapIsAlwaysEncodedAlike(t *testing.T) {
	checkpoint := &Checkpoint{Positions: map[string]uint64{}}
	for n := range uint64(50) {
		checkpoint.Positions[fmt.Sprint(n)] = n
	}
	first := Marshal(checkpoint)
	if again := Marshal(must(Unmarshal[Checkpoint](first))); !bytes.Equal(first, again) {
		t.Errorf("got %q and %q", first, again)
	}
}

func TestDescribeNamesTheMethodAndTheCall(t *testing.T) {
	token := Marshal(&Token{Token: 42})
	for want, envelope := range map[string]*Envelope{
		"Renew #7 {token:42} +2B":        {Method: Renew.number, Message: token},
		"Replay reply #7 {token:42} +2B": {Method: Replay.number | replyBit, Message: token},
		"Renew reply #7: gone":           {Method: Renew.number | replyBit, ErrorCode: -3, Error: "gone"},
		"unknown method 999":             {Method: 999},
	} {
		envelope.Call = 7
		if got := Describe(env.Frame{Head: Marshal(envelope), Body: []byte("ab")}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// FuzzRequest wants a server to answer any frame or hang up, and to go on serving others.
func FuzzRequest(f *testing.F) {
	for _, number := range ordered.Keys(methods) {
		f.Add(Marshal(&Envelope{Call: 1, Method: number, Message: Marshal(&Token{Token: 5})}))
	}
	f.Add(Marshal(&Envelope{Method: Renew.number, Message: []byte{0xff}}))
	f.Add([]byte("\x1a\xff\xff\xff\xff\x0f"))
	f.Fuzz(func(t *testing.T, head []byte) {
		_ = Describe(env.Frame{Head: head}) // which decodes the messages of every method
		request, malformed := Unmarshal[Envelope](head)
		p := newPair(t, 1, func(_ env.Env, s *Server) { NewLeases(s) })
		p.run(func(e env.Env) {
			conn := must(e.Dial(addr, CallTimeout))
			ok(conn.Send(env.Frame{Head: head}))
			frame, err := conn.Recv()
			if (err == nil) != (malformed == nil) {
				t.Errorf("got %v for a head with the error %v", err, malformed)
			} else if err == nil {
				if reply := must(Unmarshal[Envelope](frame.Head)); reply.Call != request.Call || reply.Method != request.Method|replyBit {
					t.Errorf("got %v for %v", reply, request)
				}
			}
			must(Forget.Call(p.caller, addr, &Token{}))
		})
	})
}

// FuzzReply wants a call to end, with a result or an error of some kind, whatever comes back.
func FuzzReply(f *testing.F) {
	lookup := Marshal(&LookupReply{Entries: []*LookupReply_Entry{{Story: &Story{Name: "s"}}, {}}})
	f.Add(Marshal(&Envelope{Call: 1, Message: lookup}))
	f.Add(Marshal(&Envelope{Call: 1, Message: lookup[:5]}))
	f.Add(Marshal(&Envelope{Call: 1, ErrorCode: -999, Error: "%s"}))
	f.Add(Marshal(&Envelope{Call: 2}))
	f.Add([]byte{0xff})
	f.Fuzz(func(t *testing.T, head []byte) {
		p := newPair(t, 1, func(e env.Env, _ *Server) {
			ok(must(e.Listen("raw")).Accept().Send(env.Frame{Head: head}))
		})
		sent, malformed := Unmarshal[Envelope](head)
		p.run(func(env.Env) {
			reply, err := Lookup.Call(p.caller, "server/raw", &LookupRequest{})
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
