package node

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/tidemark-log/tidemark/core/env"
	"github.com/tidemark-log/tidemark/core/errs"
	"github.com/tidemark-log/tidemark/core/rpc"
	"github.com/tidemark-log/tidemark/core/wire"
	"github.com/tidemark-log/tidemark/runtime/catalog"
	"github.com/tidemark-log/tidemark/runtime/host"
)

// Each visor has a second endpoint, for listing and changing the members of etcd, of which
// the core knows nothing. A connection carries one request and its reply,
// each a frame of JSON, and needs the cluster's own token.
const membershipEndpoint = "membership"

// A caller waits so long for each visor. A visor also waits changePatience for a caller's request.
const (
	lookPatience   = 2 * time.Second
	changePatience = 20 * time.Second
)

// membershipRequest with nothing set asks for the members.
type membershipRequest struct {
	Admit  *catalog.Application
	Remove string
}

type membershipReply struct {
	Members   []catalog.Member
	Admission catalog.Admission
	Code      errs.Code
	Error     string
}

// serveMembership is called by a task of p.
func serveMembership(p *host.Process, answer func(membershipRequest) (membershipReply, error)) error {
	listener, err := p.Listen(membershipEndpoint)
	if err != nil {
		return err
	}
	p.Go("membership", func() {
		for {
			conn := listener.Accept()
			p.Go("membership-call", func() { serveRequest(p, conn, answer) })
		}
	})
	return nil
}

func serveRequest(p *host.Process, conn env.Conn, answer func(membershipRequest) (membershipReply, error)) {
	defer conn.Close()
	closeAfter(p, conn, changePatience)
	var request membershipRequest
	var reply membershipReply
	err := receive(conn, &request)
	if conn.Bearer() != 0 {
		err = errs.New(errs.NotAuthorized, "this takes the cluster's own token")
	}
	if err == nil {
		reply, err = env.Get(p, func() (membershipReply, error) { return answer(request) })
	}
	if err != nil {
		reply.Code, reply.Error = errs.CodeOf(err), err.Error()
	}
	if send(conn, reply) == nil {
		_, _ = conn.Recv() // Closing first could lose the reply.
	}
}

func closeAfter(p *host.Process, conn env.Conn, patience time.Duration) {
	p.Go("membership-timeout", func() {
		p.Sleep(patience)
		conn.Close()
	})
}

func send(conn env.Conn, message any) error {
	head, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return conn.Send(env.Frame{Head: head})
}

func receive(conn env.Conn, message any) error {
	frame, err := conn.Recv()
	if err != nil {
		return err
	}
	return json.Unmarshal(frame.Head, message)
}

// ask gives each visor a turn, until one has answered or refused for good.
func ask(ctx context.Context, network *host.Network, visors []string, r membershipRequest, patience time.Duration) (reply membershipReply, err error) {
	p := host.NewProcess(host.Options{Network: network})
	defer p.Stop()
	defer context.AfterFunc(ctx, p.Stop)()
	for _, addr := range visors {
		err = run(ctx, p, func() (err error) {
			reply, err = exchange(p, addr, r, patience)
			return err
		})
		if ctx.Err() != nil {
			return membershipReply{}, context.Cause(ctx)
		}
		if !errs.Transient(err) {
			break
		}
	}
	return reply, err
}

func exchange(p *host.Process, addr string, r membershipRequest, patience time.Duration) (reply membershipReply, err error) {
	conn, err := p.Dial(env.Addr(addr+"/"+membershipEndpoint), lookPatience)
	if err == nil {
		defer conn.Close()
		closeAfter(p, conn, patience)
		err = send(conn, r)
		if err == nil {
			err = receive(conn, &reply)
		}
	}
	switch {
	case errors.Is(err, env.ErrDenied):
		return reply, errs.New(errs.NotAuthorized, "cannot connect to %s: %w", addr, err)
	case errors.Is(err, env.ErrProtocol):
		return reply, errs.New(errs.ProtocolMismatch, "cannot connect to %s: %w", addr, err)
	case err != nil:
		return reply, errs.New(errs.NoConnection, "no answer from %s: %w", addr, err)
	case reply.Code != 0:
		return reply, errs.New(reply.Code, "the visor at %s refuses: %s", addr, reply.Error)
	default:
		return reply, nil
	}
}

// Visors returns the members of the catalog, as the first of the given visors
// that answers knows them. There are none if it is in an outside etcd.
func Visors(ctx context.Context, network *host.Network, visors []string) ([]catalog.Member, error) {
	reply, err := ask(ctx, network, visors, membershipRequest{}, lookPatience)
	return reply.Members, err
}

// RemoveVisor has one of the given visors remove the member with a peer address.
func RemoveVisor(ctx context.Context, network *host.Network, visors []string, peer string) error {
	_, err := ask(ctx, network, visors, membershipRequest{Remove: peer}, changePatience)
	return err
}

// ClusterID returns the number by which an archive's manifest names the visors' cluster.
func ClusterID(ctx context.Context, network *host.Network, visors []string) (id uint64, err error) {
	p := host.NewProcess(host.Options{Network: network})
	defer p.Stop()
	err = run(ctx, p, func() error {
		reply, err := wire.Members.AskSoon(rpc.NewVisors(rpc.NewCaller(p), visorAddrs(visors)), &wire.Empty{})
		id = reply.GetCluster()
		return err
	})
	return id, err
}
