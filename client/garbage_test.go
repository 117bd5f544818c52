package client_test

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tidemark-log/tidemark/client"
	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/runtime/host"
)

// nonsense returns a message that parses, more often than not, as any request.
func nonsense(r *rand.Rand, depth int) (message []byte) {
	for range r.IntN(5) {
		field := protowire.Number(1 + r.IntN(7))
		switch r.IntN(3) {
		case 0:
			message = protowire.AppendVarint(protowire.AppendTag(message, field, protowire.VarintType), r.Uint64()>>(r.IntN(4)*21))
		case 1:
			message = protowire.AppendString(protowire.AppendTag(message, field, protowire.BytesType), []string{"", "c", "s"}[r.IntN(3)])
		case 2:
			if depth > 0 {
				message = protowire.AppendBytes(protowire.AppendTag(message, field, protowire.BytesType), nonsense(r, depth-1))
			}
		}
	}
	return message
}

// babble calls every method with nonsense, and then sends what is no call at all.
func babble(p *host.Process, addr env.Addr) error {
	const methods, rounds = 64, 30
	conn, err := p.Dial(addr, time.Minute)
	if err != nil {
		return err
	}
	r := rand.New(rand.NewPCG(1, 2))
	for call := range uint64(methods * rounds) {
		head := (&rpc.Envelope{Call: call, Method: uint32(call % methods), Message: nonsense(r, 2)}).Append(nil)
		if err := conn.Send(env.Frame{Head: head, Body: nonsense(r, 2)}); err != nil {
			return err
		}
		if _, err := conn.Recv(); err != nil {
			return err
		}
	}
	if err := conn.Send(env.Frame{Head: []byte("\xff garbage")}); err != nil {
		return err
	}
	if _, err := conn.Recv(); err == nil {
		return errors.New("garbage was answered")
	}
	return nil
}

func TestEveryRoleRefusesStrangersAndOutlivesNonsense(t *testing.T) {
	s := serve(t)
	owner := s.connect(t)
	story := acquire(t, owner, "c", "s")
	check(t, story.Append(t.Context(), []byte("before")))
	minted, _, err := owner.CreateToken(t.Context(), client.Grant{Rights: client.Read | client.Write})
	check(t, err)
	for shown, want := range map[string]error{"": client.ErrTokenRefused, "wrong": client.ErrTokenRefused, minted: nil} {
		network := host.NewNetwork(host.NetworkOptions{Token: shown})
		p := host.NewProcess(host.Options{Network: network})
		for _, endpoint := range []string{"visor", "keeper-0", "grapher", "player"} {
			check(t, p.Run(t.Context(), func() { wantError(t, babble(p, env.Addr(s.addr+"/"+endpoint)), want) }))
		}
		p.Stop()
		network.Close()
	}
	check(t, story.Append(t.Context(), []byte("after")))
	wantStrings(t, payloads(t, owner.Replay(t.Context(), client.Query{Chronicle: "c", Stories: []string{"s"}})), "before", "after")
}
